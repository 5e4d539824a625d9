/* SPDX-License-Identifier: BSD-3-Clause */
/* Hints, as in MPI_Alloc_mem's info key "mpool_hints": KEY=VALUE items with commas between. */
#ifndef FERRY_MPOOL_HINTS_H
#define FERRY_MPOOL_HINTS_H

#include "opal/base/log.h"
#include "opal/base/text.h"

struct ferry_hints {
    size_t page_size;       /* 0 if none was given */
    struct ferry_text pool; /* points into the text; empty if none was named */
};

/* Fills `hints` from the items that are well formed. Returns false, and names one in `why`, if some are not.
 */
bool ferry_hints_parse(const char *text, struct ferry_hints *hints, char *why);

/* The pool's priority, or 0 if it does not bid. Open MPI's default pool has 50, and its hugepage pool 70 when
 * given a page size. */
int ferry_hints_bid(const struct ferry_hints *hints, bool bids_unasked);

#endif
