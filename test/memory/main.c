/* SPDX-License-Identifier: BSD-3-Clause */
/* memory_suite: MPI cases for the mpool and the rcache. Rank 0 prints `ok CASE` or `skip CASE (why)`. */
#include "test/memory/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct test_case {
    const char *name;
    void (*run)(void);
    const char *help;
} cases[] = {
    {"routes", case_routes, "replace pages in every way, between transfers"},
    {"kept_pages", case_kept_pages, "change pages in ways that release nothing"},
    {"above_limit", case_above_limit, "a message, a window, a put and a get above RLIMIT_MEMLOCK"},
    {"one_side_fails", case_one_side_fails, "registration fails at the sender, the receiver and both"},
    {"eviction", case_eviction, "more buffers than RLIMIT_MEMLOCK holds"},
    {"shared_blocks", case_shared_blocks, "MPI_Alloc_mem while shared memory is in use"},
    {"private_blocks", case_private_blocks, "MPI_Alloc_mem while it is not"},
    {"hints", case_hints, "good, unknown and malformed hints"},
    {"exhaustion", case_exhaustion, "a block above an mpool_ferry_size_limit of 16 MiB"},
    {"hugetlb", case_hugetlb, "needs reserved 2 MiB pages"},
    {"stock_pool", case_stock_pool, "the buffers come from Open MPI's hugepage pool"},
    {"module", case_module, "the rcache's interface, with no device"},
    {"module_routes", case_module_routes, "the routes, with no device"},
    {"module_unpinned", case_module_unpinned, "needs mpi_leave_pinned 0"},
    {"instructions", case_instructions, "count the instructions of a hit and a lookup"},
    {"timings", case_timings, "time them, and munmap; name it first"},
};

struct job job = {.running = "start-up"};
enum watching watching;

static const struct test_case *find_case(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(name, cases[i].name) == 0)
            return &cases[i];
    fputs("usage: memory_suite [--deny-userfaultfd|--blind] CASE...\n\n"
          "--blind expects stale bytes, as with rcache_ferry_watch blind.\n\n",
          stderr);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stderr, "  %-18s%s\n", cases[i].name, cases[i].help);
    exit(2);
}

static void run_case(const struct test_case *test)
{
    job.running = test->name;
    job.skipped = NULL;
    test->run();
    MPI_Barrier(MPI_COMM_WORLD);
    if (job.rank == 0 && job.skipped)
        printf("skip %s (%s)\n", test->name, job.skipped);
    else if (job.rank == 0)
        printf("ok %s\n", test->name);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--deny-userfaultfd") == 0)
        watching = WATCHING_HOOKS;
    else if (argc > 1 && strcmp(argv[1], "--blind") == 0)
        watching = WATCHING_BLIND;
    int first = watching == WATCHING_ALL ? 1 : 2;
    find_case(first < argc ? argv[first] : "");
    if (watching == WATCHING_HOOKS)
        deny_userfaultfd();

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    open_counters();
    for (int i = first; i < argc; i++)
        run_case(find_case(argv[i]));
    close_counters();
    MPI_Finalize();
    if (job.rank == 0)
        puts("memory_suite: done");
    return 0;
}
