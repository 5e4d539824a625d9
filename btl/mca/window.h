/* SPDX-License-Identifier: BSD-3-Clause */
/* The module that osc/rdma picks. A window uses one module for all its ranks, so this one reaches every rank
 * that ferry does, itself included, and hands each operation to shared memory or to the RDMA engine. It sends
 * no messages, and ob1 leaves it alone because its endpoints are its own. */
#ifndef FERRY_BTL_MCA_WINDOW_H
#define FERRY_BTL_MCA_WINDOW_H

#include "btl/mca/handle.h"

struct ferry_window_peer {
    uint64_t id;
    struct ferry_shm_peer *shm; /* NULL unless shared memory reaches it */
    struct ferry_peer *rdma;    /* where it does, NULL until an atomic needs the adapter */
};

mca_btl_base_module_t *ferry_window_open(void);

/* This rank. NULL if nothing reaches it. */
struct ferry_window_peer *ferry_window_self(void);

/* The handle of the application's own window that holds the address, or NULL. */
struct ferry_handle *ferry_window_holding(uint64_t address);

#endif
