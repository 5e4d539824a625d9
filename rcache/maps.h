/* SPDX-License-Identifier: BSD-3-Clause */
/* This process's mappings, from /proc/self/maps, and what may replace their pages. */
#ifndef FERRY_RCACHE_MAPS_H
#define FERRY_RCACHE_MAPS_H

#include "opal/base/compiler.h"

#include <stdio.h>

enum ferry_mapping_kind {
    FERRY_MAPPING_ANONYMOUS, /* private, so only this process's own calls replace its pages */
    FERRY_MAPPING_HEAP,      /* the same, and brk is one of those calls */
    FERRY_MAPPING_POOL,      /* a shared block of ferry's mpool, whose pages stay until it is unmapped */
    FERRY_MAPPING_OTHER,     /* a file, a device or shared memory, which can lose pages with no sign here */
};

struct ferry_mapping {
    uintptr_t start, end;
    enum ferry_mapping_kind kind;
};

struct ferry_maps {
    FILE *file;
    bool reads_text; /* the kernel cannot be asked about one address, as before Linux 6.11 */
    char *line;
    size_t line_size;
};

bool ferry_maps_open(struct ferry_maps *maps);
void ferry_maps_close(struct ferry_maps *maps);

/* Finds the first mapping that ends above `address`, which must be at least the end of the last one found. */
bool ferry_maps_next(struct ferry_maps *maps, uintptr_t address, struct ferry_mapping *mapping);

/* The page in which the program's data ends and its zeroed data begins, or 0. It is mapped from the program's
 * file, but nobody can replace it and go on running. */
uintptr_t ferry_maps_program_seam(void);

#endif
