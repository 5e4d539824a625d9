/* SPDX-License-Identifier: BSD-3-Clause */
/* The rcache's options and counters, and the limit that follows from them. */
#ifndef FERRY_RCACHE_SETTINGS_H
#define FERRY_RCACHE_SETTINGS_H

#include "opal/base/counter.h"
#include "opal/base/option.h"
#include "rcache/ferry.h"

enum ferry_watch_mode {
    FERRY_WATCH_ALL,
    FERRY_WATCH_HOOKS,
    FERRY_WATCH_BLIND,
    FERRY_WATCH_KEEP_NOTHING, /* not a choice of the option: it follows from mpi_leave_pinned */
};

enum ferry_other_threads { FERRY_OTHER_THREADS_AUTO, FERRY_OTHER_THREADS_YES, FERRY_OTHER_THREADS_NO };

struct ferry_rcache_settings {
    int64_t size_limit;
    int watch;         /* enum ferry_watch_mode */
    int other_threads; /* enum ferry_other_threads */
};

extern const struct ferry_options ferry_rcache_options;
extern const struct ferry_counters ferry_rcache_counter_table;

/* The most bytes that one cache may pin. That, and `memlock`, may be FERRY_UNLIMITED. */
uint64_t ferry_rcache_byte_limit(const struct ferry_rcache_settings *settings,
                                 const struct ferry_rcache_limits *limits, uint64_t memlock);

#endif
