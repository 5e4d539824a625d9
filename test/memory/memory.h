/* SPDX-License-Identifier: BSD-3-Clause */
/* What the cases of memory_suite share. They use mpi_suite's harness, and transfers are between ranks 0
 * and 1. */
#ifndef FERRY_TEST_MEMORY_MEMORY_H
#define FERRY_TEST_MEMORY_MEMORY_H

#include "test/mpi/suite/suite.h"

/* How the job was told to watch memory, and so what a release must do. */
enum watching { WATCHING_ALL, WATCHING_HOOKS, WATCHING_BLIND };

extern enum watching watching;

/* support.c */
void open_counters(void);
void close_counters(void);
uint64_t read_counter(const char *name);
void expect(bool holds, const char *what);
char *map_private(size_t size);
/* Both ranks call it. Sends a new pattern, and tells both whether it arrived. */
bool transfer(int sender, char *buffer, size_t size);
/* Before MPI_Init: fails that system call, as a container's seccomp profile does. */
void deny_userfaultfd(void);

void case_routes(void);
void case_kept_pages(void);
void case_above_limit(void);
void case_one_side_fails(void);
void case_eviction(void);
void case_shared_blocks(void);
void case_private_blocks(void);
void case_hints(void);
void case_exhaustion(void);
void case_hugetlb(void);
void case_stock_pool(void);
void case_module(void);
void case_module_routes(void);
void case_module_unpinned(void);
void case_instructions(void);
void case_timings(void);

#endif
