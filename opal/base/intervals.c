/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/intervals.h"

static int height_of(const struct ferry_interval *node)
{
    return node ? node->height : 0;
}

static uintptr_t furthest_end_of(const struct ferry_interval *node)
{
    return node ? node->furthest_end : 0;
}

static struct ferry_interval *refresh(struct ferry_interval *node)
{
    uintptr_t below = FERRY_MAX(furthest_end_of(node->child[0]), furthest_end_of(node->child[1]));
    node->furthest_end = FERRY_MAX(node->end, below);
    node->height = 1 + FERRY_MAX(height_of(node->child[0]), height_of(node->child[1]));
    return node;
}

/* The child on that side takes the node's place. */
static struct ferry_interval *lift(struct ferry_interval *node, bool side)
{
    struct ferry_interval *child = node->child[side];
    node->child[side] = child->child[!side];
    child->child[!side] = refresh(node);
    return refresh(child);
}

static struct ferry_interval *rebalance(struct ferry_interval *node)
{
    bool tall = height_of(node->child[1]) > height_of(node->child[0]);
    struct ferry_interval *child = node->child[tall];
    if (!child || child->height - height_of(node->child[!tall]) < 2)
        return refresh(node);
    if (height_of(child->child[!tall]) > height_of(child->child[tall]))
        node->child[tall] = lift(child, !tall);
    return lift(node, tall);
}

/* Equal starts are ordered by the nodes' addresses, so that each node has one place. */
static bool side_for(const struct ferry_interval *interval, const struct ferry_interval *node)
{
    if (interval->start != node->start)
        return interval->start > node->start;
    return (uintptr_t)interval > (uintptr_t)node;
}

static struct ferry_interval *with(struct ferry_interval *node, struct ferry_interval *interval)
{
    if (!node)
        return refresh(interval);
    bool side = side_for(interval, node);
    node->child[side] = with(node->child[side], interval);
    return rebalance(node);
}

static struct ferry_interval *without_first(struct ferry_interval *node, struct ferry_interval **first)
{
    if (!node->child[0]) {
        *first = node;
        return node->child[1];
    }
    node->child[0] = without_first(node->child[0], first);
    return rebalance(node);
}

static struct ferry_interval *without(struct ferry_interval *node, struct ferry_interval *interval)
{
    if (node != interval) {
        bool side = side_for(interval, node);
        node->child[side] = without(node->child[side], interval);
        return rebalance(node);
    }
    if (!node->child[1])
        return node->child[0];
    struct ferry_interval *heir, *rest = without_first(node->child[1], &heir);
    heir->child[0] = node->child[0];
    heir->child[1] = rest;
    return rebalance(heir);
}

void ferry_intervals_add(struct ferry_intervals *tree, struct ferry_interval *interval)
{
    interval->child[0] = interval->child[1] = NULL;
    tree->root = with(tree->root, interval);
}

void ferry_intervals_remove(struct ferry_intervals *tree, struct ferry_interval *interval)
{
    tree->root = without(tree->root, interval);
}

static struct ferry_interval *search(struct ferry_interval *node, uintptr_t latest_start,
                                     uintptr_t earliest_end, ferry_interval_test *test, void *context)
{
    while (node && node->furthest_end >= earliest_end) {
        if (node->start > latest_start) {
            node = node->child[0];
            continue;
        }
        if (node->end >= earliest_end && (!test || test(node, context)))
            return node;
        struct ferry_interval *found = search(node->child[0], latest_start, earliest_end, test, context);
        if (found)
            return found;
        node = node->child[1];
    }
    return NULL;
}

struct ferry_interval *ferry_intervals_covering(const struct ferry_intervals *tree, uintptr_t start,
                                                uintptr_t end, ferry_interval_test *test, void *context)
{
    return search(tree->root, start, end, test, context);
}

struct ferry_interval *ferry_intervals_overlapping(const struct ferry_intervals *tree, uintptr_t start,
                                                   uintptr_t end, ferry_interval_test *test, void *context)
{
    return search(tree->root, end - 1, start + 1, test, context);
}
