/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the cases of mpi_suite share. A case is a function that every rank calls. It returns if all is
 * well and ends the job through fail() if not. MPI's own errors are fatal, so return codes go unchecked.
 */
#ifndef FERRY_TEST_MPI_SUITE_SUITE_H
#define FERRY_TEST_MPI_SUITE_SUITE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct job {
    int rank;
    int size;
    bool quick;          /* fewer and smaller messages, for emulated guests */
    char *program;       /* this executable, for spawning */
    const char *running; /* the current case */
    const char *skipped; /* set by a case that cannot run here, on every rank: the reason */
};

extern struct job job;

/* harness.c */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void expect_equal(int64_t found, int64_t expected, const char *what);
void *allocate(size_t size);
void sleep_ms(long milliseconds);
size_t scaled(size_t quick, size_t full);
int rank_after(int distance);
int rank_before(int distance);
bool job_spans_hosts(void);

/* pattern.c: bytes that depend on their position and on a seed, so that no other message passes for them. */
uint64_t seed_of(int from, int to, size_t serial);
void pattern_fill(void *buffer, size_t size, uint64_t seed);
void pattern_check(const void *buffer, size_t size, uint64_t seed);

/* A buffer at a chosen offset from a cache line, between guard bytes that must survive. */
struct guarded {
    unsigned char *block;
    unsigned char *data;
    size_t size;
};

struct guarded guarded_new(size_t size, size_t misalignment);
void guarded_check_and_free(struct guarded *buffer, uint64_t seed);

/* sizes.c */
struct sizes {
    size_t *values;
    size_t count;
};

struct sizes sizes_small(void);
struct sizes sizes_powers(void);
struct sizes sizes_around_limits(void); /* collective */
struct sizes sizes_one_per_protocol(void);

/* exchange.c: sends one message of each size to `to` while receiving the same from `from`. */
enum arrival { ARRIVE_EXPECTED, ARRIVE_UNEXPECTED };

struct route {
    MPI_Comm comm;
    int to;
    int from;
    int tag;
    enum arrival arrival;
    size_t send_misalignment;
    size_t receive_misalignment;
};

struct route route_in_ring(int distance);
void exchange(const struct route *route, struct sizes sizes);
void exchange_each_protocol(const struct route *route);

/* The cases, by file. */
void case_small_sizes(void);
void case_powers_of_two(void);
void case_boundaries(void);
void case_alignments(void);
void case_ping_pong(void);
void case_send_modes(void);
void case_self(void);

void case_strided(void);
void case_structs(void);

void case_read_only(void);
void case_alloc_mem(void);
void case_reused_buffer(void);
void case_over_4gib(void);

void case_flood(void);
void case_flood_empty(void);
void case_flood_sleeper(void);
void case_order(void);
void case_many_to_one(void);

void case_broadcast(void);
void case_allreduce(void);
void case_allgather(void);
void case_alltoall(void);

void case_window_create(void);
void case_window_alloc_mem(void);
void case_window_allocate(void);
void case_window_dynamic(void);

void case_atomics_32(void);
void case_atomics_64(void);
void case_counter(void);
void case_counter_intrinsic(void);
void case_lock_excludes(void);

void case_outside_receive(void);
void case_outside_lock(void);

void case_first_alltoall(void);
void case_late_peer(void);
void case_last_words(void);

void case_thread_contact(void);
void case_thread_traffic(void);
void case_thread_windows(void);

void case_fork(void);
void case_system_popen(void);

void case_spawn(void);
void case_connect_accept(void);
void spawned_main(MPI_Comm parent, const char *role);

#endif
