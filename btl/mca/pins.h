/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins the user's memory through a registration cache, one for each protection domain. Any thread may call
 * these between open and close. */
#ifndef FERRY_BTL_MCA_PINS_H
#define FERRY_BTL_MCA_PINS_H

#include "btl/rdma/engine.h"

struct ferry_registration;

struct ferry_pinned {
    struct ferry_region region;
    struct ferry_registration *registrations[FERRY_MAX_RAILS];
};

void ferry_pins_open(const struct ferry_rdma *engine);
void ferry_pins_close(void);

/* Tells the caches how much of the memlock limit the engine's buffers take in each domain. */
void ferry_pins_reserve(size_t bytes);
/* Unpins something idle, and says whether there was anything. */
bool ferry_pins_evict(void);

/* Pins the region's range with its rights, in every domain or in none, and sets `is_pinned` and the keys. */
void ferry_pin(struct ferry_pinned *pinned);
/* Harmless if it is not pinned. */
void ferry_unpin(struct ferry_pinned *pinned);

/* Spent in the device, pinning and unpinning. */
uint64_t ferry_pins_nanoseconds(void);
/* False unless ferry's own cache is in use. */
bool ferry_pins_describe(char *text, size_t size);

#endif
