/* SPDX-License-Identifier: BSD-3-Clause */
/* Registration handles, for ob1 and for windows. Any thread may call these. */
#ifndef FERRY_BTL_MCA_HANDLE_H
#define FERRY_BTL_MCA_HANDLE_H

#include "btl/mca/pins.h"
#include "btl/shm/layout.h"
#include "opal/host/btl.h"

/* The part that Open MPI copies to peers. ob1 is told only of the first field. */
struct ferry_handle_keys {
    struct ferry_remote_key rdma;
    struct ferry_shm_key shm;
};

struct ferry_handle {
    struct ferry_handle_keys keys;
    struct ferry_pinned pinned;
    struct ferry_list node; /* for the window module */
    enum { FERRY_USER_UNKNOWN, FERRY_USER_APPLICATION, FERRY_USER_OSC } user;
};

_Static_assert(sizeof(struct ferry_handle_keys) % 8 == 0 &&
                   sizeof(struct ferry_handle_keys) <= MCA_BTL_REG_HANDLE_MAX_SIZE,
               "osc/rdma keeps the keys between aligned words");

enum ferry_exposure {
    FERRY_EXPOSE_UNPINNED, /* messages serve it */
    FERRY_EXPOSE_PINNED,   /* if it can be pinned */
    FERRY_EXPOSE_ATOMIC,   /* and then the adapter does its atomics, if it can */
};

/* Memory that cannot be pinned gets a handle too. NULL only when malloc fails. */
struct ferry_handle *ferry_handle_make(void *start, size_t length, unsigned access,
                                       enum ferry_exposure exposure);
void ferry_handle_destroy(struct ferry_handle *handle);

void ferry_handles_close(void);

#endif
