/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the device under the RDMA engine: verbs or uDAPL, whichever btl_ferry_transports names first and is
 * there. */
#ifndef FERRY_BTL_MCA_DEVICES_H
#define FERRY_BTL_MCA_DEVICES_H

#include "btl/rdma/device.h"

/* These numbers travel between ranks. */
enum ferry_device_kind { FERRY_DEVICE_NONE, FERRY_DEVICE_VERBS, FERRY_DEVICE_DAT, FERRY_DEVICE_KINDS };

struct ferry_devices {
    struct ferry_rail *rails[FERRY_MAX_RAILS];
    unsigned rail_count;
    bool has_told; /* why there is none */
};

/* False comes with `why`. `seed` is random. */
bool ferry_devices_open(struct ferry_devices *devices, uint64_t seed, char *why);
/* After everything has been unpinned. */
void ferry_devices_close(void);

/* The one that was opened last. */
enum ferry_device_kind ferry_devices_kind(void);
const char *ferry_device_name(enum ferry_device_kind kind);

#endif
