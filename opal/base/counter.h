/* SPDX-License-Identifier: BSD-3-Clause */
/* A table of counters feeds the performance variables and the manual. */
#ifndef FERRY_OPAL_BASE_COUNTER_H
#define FERRY_OPAL_BASE_COUNTER_H

#include <stddef.h>

struct ferry_counter {
    const char *name;
    size_t offset; /* of a uint64_t in the owner's struct of counters */
    const char *help;
};

struct ferry_counters {
    const struct ferry_counter *rows;
    size_t count;
};

#endif
