/* SPDX-License-Identifier: BSD-3-Clause */
/* The results of --pairs: who meets whom when, which links are slow, and how they are shown. No MPI here. */
#ifndef FERRY_TOOLS_PERF_MATRIX_H
#define FERRY_TOOLS_PERF_MATRIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum format { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON };
enum { HOST_NAME_SIZE = 80, PATH_NAME_SIZE = 8 };

#define NOT_FERRY "other"

enum link_state { LINK_UNTRIED, LINK_OK, LINK_SLOW, LINK_UNREACHABLE, LINK_SILENT, LINK_CORRUPT };

struct link {
    enum link_state state;
    double latency_us;
    double megabytes_per_second;
    char path[PATH_NAME_SIZE];
};

struct matrix {
    size_t hosts;
    char (*names)[HOST_NAME_SIZE];
    struct link *links; /* hosts x hosts, of which the upper triangle is used */
};

static inline bool link_is_broken(const struct link *link)
{
    return link->state >= LINK_UNREACHABLE;
}

const char *link_state_name(enum link_state state);

/* Over `hosts` rounds every host meets every host once, itself included, and one at a time. */
static inline size_t matrix_partner(size_t hosts, size_t host, size_t round)
{
    return (round + hosts - host) % hosts;
}

static inline struct link *matrix_link(const struct matrix *matrix, size_t one, size_t other)
{
    return one < other ? &matrix->links[one * matrix->hosts + other]
                       : &matrix->links[other * matrix->hosts + one];
}

/*
 * A link is slow if it has twice the latency or half the bandwidth of the median of its kind: within a host,
 * or between two. Returns false if memory runs out.
 */
bool matrix_mark_slow(struct matrix *matrix);

void matrix_print(const struct matrix *matrix, enum format format, FILE *stream);

#endif
