/* SPDX-License-Identifier: BSD-3-Clause */
/* Time, in nanoseconds from an arbitrary start. */
#ifndef FERRY_OPAL_BASE_CLOCK_H
#define FERRY_OPAL_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define FERRY_MICROSECOND UINT64_C(1000)
#define FERRY_MILLISECOND UINT64_C(1000000)
#define FERRY_SECOND UINT64_C(1000000000)

static inline uint64_t ferry_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * FERRY_SECOND + (uint64_t)now.tv_nsec;
}

#endif
