/* SPDX-License-Identifier: BSD-3-Clause */
/* openib's device parameter files. */
#ifndef FERRY_BTL_VERBS_DEVICE_FILE_H
#define FERRY_BTL_VERBS_DEVICE_FILE_H

#include "opal/base/log.h"

/* A number that no section gave is -1, and a text is empty. */
struct ferry_device_params {
    int mtu; /* enum ibv_mtu */
    int max_inline_data, use_eager_rdma, ignore_device;
    char receive_queues[FERRY_WHY_SIZE];
};

/* A device, and what the files have said so far. */
struct ferry_device_entry {
    uint32_t vendor, part;
    struct ferry_device_params own, fallback; /* the latter from sections for vendor 0, part 0 */
};

void ferry_device_entry_init(struct ferry_device_entry *entry, uint32_t vendor, uint32_t part);
struct ferry_device_params ferry_device_entry_params(const struct ferry_device_entry *entry);

/* Overwrites the comments in `text`. Lines that make no sense are passed over, and the first is logged. */
void ferry_device_file_parse(char *text, const char *path, struct ferry_device_entry *entries, size_t count,
                             const struct ferry_log *log);
/* The paths are separated by colons. A file that cannot be read is logged. */
void ferry_device_files_read(const char *paths, struct ferry_device_entry *entries, size_t count,
                             const struct ferry_log *log);

#endif
