/* SPDX-License-Identifier: BSD-3-Clause */
/* mpi_suite: byte-checking MPI cases for any transport. Rank 0 prints `ok CASE` or `skip CASE (why)`. */
#include "test/mpi/suite/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum trait {
    STANDARD = 1 << 0, /* runs when nothing is named */
    THREADED = 1 << 1, /* needs MPI_THREAD_MULTIPLE */
    SOLITARY = 1 << 2, /* makes sense with one rank */
    CLOSING = 1 << 3,  /* nothing may come between it and MPI_Finalize */
};

struct test_case {
    const char *name;
    const char *group;
    void (*run)(void);
    unsigned traits;
};

/* Cases run in this order. Those that test first contact lead, and no message precedes the first case. */
static const struct test_case cases[] = {
    {"late_peer", "late", case_late_peer, 0},
    {"thread_contact", "threads", case_thread_contact, THREADED},
    {"first_alltoall", "contact", case_first_alltoall, STANDARD},
    {"small_sizes", "messages", case_small_sizes, STANDARD},
    {"powers_of_two", "messages", case_powers_of_two, STANDARD},
    {"boundaries", "limits", case_boundaries, STANDARD},
    {"alignments", "messages", case_alignments, STANDARD},
    {"ping_pong", "messages", case_ping_pong, STANDARD},
    {"send_modes", "messages", case_send_modes, STANDARD},
    {"self", "messages", case_self, STANDARD | SOLITARY},
    {"strided", "datatypes", case_strided, STANDARD},
    {"structs", "datatypes", case_structs, STANDARD},
    {"read_only", "buffers", case_read_only, STANDARD},
    {"alloc_mem", "buffers", case_alloc_mem, STANDARD},
    {"reused_buffer", "buffers", case_reused_buffer, STANDARD},
    {"flood", "floods", case_flood, STANDARD},
    {"flood_empty", "floods", case_flood_empty, STANDARD},
    {"flood_sleeper", "floods", case_flood_sleeper, STANDARD},
    {"order", "floods", case_order, STANDARD},
    {"many_to_one", "floods", case_many_to_one, STANDARD},
    {"broadcast", "collectives", case_broadcast, STANDARD},
    {"allreduce", "collectives", case_allreduce, STANDARD},
    {"allgather", "collectives", case_allgather, STANDARD},
    {"alltoall", "collectives", case_alltoall, STANDARD},
    {"window_create", "windows", case_window_create, STANDARD},
    {"window_alloc_mem", "windows", case_window_alloc_mem, STANDARD},
    {"window_allocate", "windows", case_window_allocate, STANDARD},
    {"window_dynamic", "windows", case_window_dynamic, STANDARD},
    {"atomics_32", "atomics", case_atomics_32, STANDARD},
    {"atomics_64", "atomics", case_atomics_64, STANDARD},
    {"counter", "atomics", case_counter, STANDARD},
    {"counter_intrinsic", "atomics", case_counter_intrinsic, STANDARD},
    {"lock_excludes", "atomics", case_lock_excludes, STANDARD},
    {"outside_receive", "outside", case_outside_receive, 0},
    {"outside_lock", "outside", case_outside_lock, 0},
    {"over_4gib", "huge", case_over_4gib, 0},
    {"thread_traffic", "threads", case_thread_traffic, THREADED},
    {"thread_windows", "threads", case_thread_windows, THREADED},
    {"fork", "children", case_fork, 0},
    {"system_popen", "children", case_system_popen, 0},
    {"spawn", "dynamic", case_spawn, SOLITARY},
    {"connect_accept", "dynamic", case_connect_accept, SOLITARY},
    {"last_words", "finalize", case_last_words, STANDARD | CLOSING},
};

struct job job = {.running = "start-up"};

static bool selected[COUNT_OF(cases)];
static bool show_times;

static bool select_cases(const char *word)
{
    bool known = false;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool standard = strcmp(word, "standard") == 0 && (cases[i].traits & STANDARD);

        if (standard || strcmp(word, cases[i].name) == 0 || strcmp(word, cases[i].group) == 0)
            known = selected[i] = true;
    }
    return known;
}

static void print_usage(FILE *stream)
{
    fputs("usage: mpi_suite [--quick] [--times] [CASE|GROUP|standard]...\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stream, "  %-20s%-14s%s\n", cases[i].name, cases[i].group,
                cases[i].traits & STANDARD ? "standard" : "");
}

static void parse_arguments(int argc, char **argv)
{
    bool named = false;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--quick") == 0) {
            job.quick = true;
        } else if (strcmp(argv[i], "--times") == 0) {
            show_times = true;
        } else if (strcmp(argv[i], "--help") == 0) {
            print_usage(stdout);
            exit(0);
        } else if (select_cases(argv[i])) {
            named = true;
        } else {
            fprintf(stderr, "mpi_suite: \"%s\" is no option, case or group\n", argv[i]);
            print_usage(stderr);
            exit(2);
        }
    }
    if (!named)
        select_cases("standard");
}

static void start_mpi(void)
{
    int wanted = MPI_THREAD_SINGLE;
    int provided;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (selected[i] && (cases[i].traits & THREADED))
            wanted = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    if (provided < wanted)
        fail("MPI_THREAD_MULTIPLE is not provided");
}

static void run_case(const struct test_case *test)
{
    double start = MPI_Wtime();

    job.running = test->name;
    job.skipped = NULL;
    if (job.size > 1 || (test->traits & SOLITARY))
        test->run();
    else
        job.skipped = "needs two ranks";
    if (!(test->traits & CLOSING))
        MPI_Barrier(MPI_COMM_WORLD);
    if (job.rank != 0)
        return;
    if (job.skipped)
        printf("skip %s (%s)\n", test->name, job.skipped);
    else if (show_times)
        printf("ok %s %.2f s\n", test->name, MPI_Wtime() - start);
    else
        printf("ok %s\n", test->name);
    fflush(stdout);
}

static int run_as_spawned(const char *role)
{
    MPI_Comm parent;

    job.quick = true;
    job.running = role;
    start_mpi();
    MPI_Comm_get_parent(&parent);
    spawned_main(parent, role);
    MPI_Finalize();
    return 0;
}

int main(int argc, char **argv)
{
    job.program = argv[0];
    if (argc == 3 && strcmp(argv[1], "--spawned") == 0)
        return run_as_spawned(argv[2]);
    parse_arguments(argc, argv);
    start_mpi();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (selected[i])
            run_case(&cases[i]);
    MPI_Finalize();
    if (job.rank == 0)
        puts("mpi_suite: done");
    return 0;
}
