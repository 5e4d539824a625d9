/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned slots for a window's small puts and gets, which are cheaper to copy than to register. For any
 * thread. */
#ifndef FERRY_BTL_MCA_SLOTS_H
#define FERRY_BTL_MCA_SLOTS_H

#include "btl/rdma/engine.h"

enum { FERRY_SLOT_SIZE = 512 };

/* Returns a slot and sets the region that holds it. NULL while all are in use, or if they could not be
 * pinned. */
void *ferry_slot_take(const struct ferry_region **region);
void ferry_slot_give(void *slot);

void ferry_slots_close(void);

#endif
