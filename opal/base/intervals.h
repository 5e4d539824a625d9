/* SPDX-License-Identifier: BSD-3-Clause */
/* An intrusive interval tree: an AVL tree ordered by start, in which each node knows the furthest end below
 * it. Intervals may overlap or be equal. */
#ifndef FERRY_OPAL_BASE_INTERVALS_H
#define FERRY_OPAL_BASE_INTERVALS_H

#include "opal/base/compiler.h"

struct ferry_interval {
    uintptr_t start, end; /* half open, and fixed while the node is in a tree */
    uintptr_t furthest_end;
    struct ferry_interval *child[2];
    int height;
};

struct ferry_intervals {
    struct ferry_interval *root;
};

/* Returns true to end the search. It must not change the tree. NULL takes the first. */
typedef bool ferry_interval_test(struct ferry_interval *interval, void *context);

void ferry_intervals_add(struct ferry_intervals *tree, struct ferry_interval *interval);
void ferry_intervals_remove(struct ferry_intervals *tree, struct ferry_interval *interval);

/* These offer each interval that holds all, or any, of a range that is not empty to `test`, and return the
 * one that it took, or NULL. */
struct ferry_interval *ferry_intervals_covering(const struct ferry_intervals *tree, uintptr_t start,
                                                uintptr_t end, ferry_interval_test *test, void *context);
struct ferry_interval *ferry_intervals_overlapping(const struct ferry_intervals *tree, uintptr_t start,
                                                   uintptr_t end, ferry_interval_test *test, void *context);

#endif
