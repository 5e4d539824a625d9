/* SPDX-License-Identifier: BSD-3-Clause */
/* What each rank publishes in the modex: one record, whichever of its transports opened. */
#ifndef FERRY_BTL_MCA_RECORD_H
#define FERRY_BTL_MCA_RECORD_H

#include "btl/mca/devices.h"
#include "btl/rdma/wire.h"
#include "btl/shm/layout.h"

enum { FERRY_RECORD_HOST_SIZE = 45 };

/* It is cut off after the last part in use. */
struct ferry_record {
    uint8_t version;
    uint8_t has_shm;
    uint8_t device; /* enum ferry_device_kind */
    char host[FERRY_RECORD_HOST_SIZE];
    struct ferry_shm_card shm;
    union {
        struct ferry_card rdma;
        char why[FERRY_WHY_SIZE]; /* there is no device */
    };
};

/* After the modules have opened. */
void ferry_record_publish(void);

/* Returns the record's size, or 0 if that rank has no ferry or another release's. Its strings are terminated.
 */
size_t ferry_record_fetch(uint64_t id, struct ferry_record *record);

bool ferry_record_shm_card(uint64_t id, struct ferry_shm_card *card);
/* Returns the card's size; 0 unless that rank uses the same kind of device. */
size_t ferry_record_rdma_card(uint64_t id, struct ferry_card *card);
/* Writes, for example, "rank 3 on node7". */
void ferry_record_name_peer(uint64_t id, char *name, size_t size);

/* Prints those of this rank's start-up notices that the job's first rank has not printed. */
void ferry_record_settle_notices(void);

#endif
