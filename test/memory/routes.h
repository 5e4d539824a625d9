/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a program can put other pages behind an address. */
#ifndef FERRY_TEST_MEMORY_ROUTES_H
#define FERRY_TEST_MEMORY_ROUTES_H

#include "test/memory/memory.h"

enum { ROUTE_SIZE = 128 * 1024, ROUTE_ATTEMPTS = 20 };

enum route_trait {
    ROUTE_RAW = 1 << 0,        /* by system calls that bypass libc */
    ROUTE_PAST_HOOKS = 1 << 1, /* only userfaultfd sees it */
    ROUTE_NEVER_KEPT = 1 << 2, /* the memory is of a kind that is not cached */
    ROUTE_IN_HEAP = 1 << 3,    /* whether it is cached without userfaultfd depends on the hooks */
};

/* Nothing is given back afterwards, so that routes do not meet each other's addresses. */
struct release_route {
    const char *name;
    char *(*obtain)(void); /* ROUTE_SIZE bytes */
    /* False if someone else's allocation got in the way: the buffer is then lost, and the caller starts
     * again. */
    bool (*replace)(char *buffer, bool is_raw);
    unsigned traits;
};

extern const struct release_route release_routes[];
extern const size_t release_route_count;

static inline bool route_is_tried(const struct release_route *route, enum watching how)
{
    return how != WATCHING_HOOKS || !(route->traits & ROUTE_PAST_HOOKS);
}

/* Fails unless a second use of an unchanged buffer hit the cache, or missed it, as it should. */
void route_check_reuse(const struct release_route *route, enum watching how, bool was_hit);

#endif
