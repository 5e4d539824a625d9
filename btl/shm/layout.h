/* SPDX-License-Identifier: BSD-3-Clause */
/* What ranks on one host see of each other. It includes nothing that a freestanding compiler lacks. */
#ifndef FERRY_BTL_SHM_LAYOUT_H
#define FERRY_BTL_SHM_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

/* What a rank publishes. */
struct ferry_shm_card {
    uint8_t bytes[96];
};

/* Describes a range of memory to the ranks on its host. It holds no resource. */
struct ferry_shm_key {
    uint8_t bytes[48];
};

#endif
