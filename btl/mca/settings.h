/* SPDX-License-Identifier: BSD-3-Clause */
/* The component's own options, and the list of all the BTL's tables. None of this needs Open MPI. */
#ifndef FERRY_BTL_MCA_SETTINGS_H
#define FERRY_BTL_MCA_SETTINGS_H

#include "opal/base/option.h"

enum ferry_wait_mode { FERRY_WAIT_AUTO, FERRY_WAIT_SPIN, FERRY_WAIT_SLEEP };

struct ferry_btl_settings {
    char *transports;
    bool report, profile, verbose;
    int64_t report_ranks;
    int wait;
    int64_t wait_nap; /* microseconds */
    bool progress_thread;
    char *mpool_hints, *rcache;
    char *flags;
    int64_t exclusivity, latency, bandwidth;
    int64_t rndv_eager_limit, rdma_pipeline_send_length, rdma_pipeline_frag_size, min_rdma_pipeline_size;
};

extern const struct ferry_options ferry_btl_options;

/* Every table whose options begin with btl_ferry_. */
extern const struct ferry_options *const ferry_btl_tables[];
extern const size_t ferry_btl_table_count;

/* The bits that Open MPI gives them. */
enum { FERRY_FLAG_PUT = 2, FERRY_FLAG_GET = 4 };

/* Reads a value of the option `flags`, and keeps only those two. */
bool ferry_btl_parse_flags(const char *text, unsigned *flags, char *expected);

#endif
