/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads any text as one of openib's device parameter files. */
#include <assert.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "btl/verbs/device_file.h"
#include "test/fuzz/fuzz.h"

static void count_line(void *lines, enum ferry_level level, const char *line)
{
    assert(level <= FERRY_DETAIL && line[0]);
    ++*(unsigned *)lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    char *text = strndup((const char *)input, size);
    struct ferry_device_entry entry;
    unsigned lines = 0;

    ferry_device_entry_init(&entry, 1, 1);
    ferry_device_file_parse(text, "fuzz.ini", &entry, 1, &(struct ferry_log){count_line, &lines});
    struct ferry_device_params params = ferry_device_entry_params(&entry);

    assert(lines <= 1 && params.mtu >= -1 && params.mtu <= IBV_MTU_4096 && params.max_inline_data >= -1);
    assert(memchr(params.receive_queues, 0, sizeof params.receive_queues));
    free(text);
    return 0;
}
