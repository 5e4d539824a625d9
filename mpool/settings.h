/* SPDX-License-Identifier: BSD-3-Clause */
/* The mpool's options and counters. */
#ifndef FERRY_MPOOL_SETTINGS_H
#define FERRY_MPOOL_SETTINGS_H

#include "mpool/ferry.h"
#include "opal/base/counter.h"
#include "opal/base/option.h"

struct ferry_mpool_settings {
    bool share;
    int64_t size_limit;
};

extern const struct ferry_options ferry_mpool_options;
extern const struct ferry_counters ferry_mpool_counter_table;

/* One line for the report. */
void ferry_mpool_describe(const struct ferry_mpool_counters *counters, char *text, size_t size);

#endif
