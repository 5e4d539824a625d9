/* SPDX-License-Identifier: BSD-3-Clause */
/* Put, get and accumulate under each kind of synchronisation, on each kind of window. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>

#define WINDOW_SIZE (320 * KIB)

/* Each rank works on the window of the next, and checks what the one before did to its own. */
struct window {
    MPI_Win handle;
    unsigned char *memory;
    MPI_Aint target_start; /* the displacement of the next rank's first byte */
    unsigned char *scratch;
    size_t serial;
};

static uint64_t seed_sent(const struct window *window)
{
    return seed_of(job.rank, rank_after(1), window->serial);
}

static uint64_t seed_received(const struct window *window)
{
    return seed_of(rank_before(1), job.rank, window->serial);
}

static void put(struct window *window, size_t offset, size_t size)
{
    pattern_fill(window->scratch, size, seed_sent(window));
    MPI_Put(window->scratch, (int)size, MPI_BYTE, rank_after(1), window->target_start + (MPI_Aint)offset,
            (int)size, MPI_BYTE, window->handle);
}

static void get(struct window *window, void *into, size_t offset, size_t size)
{
    MPI_Get(into, (int)size, MPI_BYTE, rank_after(1), window->target_start + (MPI_Aint)offset, (int)size,
            MPI_BYTE, window->handle);
}

static void with_fences(struct window *window, size_t offset, size_t size)
{
    struct guarded fetched = guarded_new(size, offset % 8);

    window->memory[offset - 1] = window->memory[offset + size] = 0x5a;
    MPI_Win_fence(0, window->handle);
    put(window, offset, size);
    MPI_Win_fence(0, window->handle);
    pattern_check(window->memory + offset, size, seed_received(window));
    expect_equal(window->memory[offset - 1], 0x5a, "the byte before a put");
    expect_equal(window->memory[offset + size], 0x5a, "the byte after a put");
    get(window, fetched.data, offset, size);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    guarded_check_and_free(&fetched, seed_sent(window));
}

/* Once a flush has returned, the bytes are there for a target that hears of it by any route. */
static void with_flush(struct window *window, size_t offset, size_t size)
{
    struct guarded fetched = guarded_new(size, 0);

    MPI_Win_lock_all(0, window->handle);
    put(window, offset, size);
    MPI_Win_flush(rank_after(1), window->handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window->handle);
    pattern_check(window->memory + offset, size, seed_received(window));
    get(window, fetched.data, offset, size);
    MPI_Win_flush_local(rank_after(1), window->handle);
    guarded_check_and_free(&fetched, seed_sent(window));
    MPI_Win_unlock_all(window->handle);
}

static MPI_Group group_of(int rank)
{
    MPI_Group world;
    MPI_Group group;

    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

static void with_post_and_start(struct window *window, size_t offset, size_t size)
{
    MPI_Group origin = group_of(rank_before(1));
    MPI_Group target = group_of(rank_after(1));

    MPI_Win_post(origin, 0, window->handle);
    MPI_Win_start(target, 0, window->handle);
    put(window, offset, size);
    MPI_Win_complete(window->handle);
    MPI_Win_wait(window->handle);
    pattern_check(window->memory + offset, size, seed_received(window));
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

/* Many small puts in flight at once. */
static void put_strided(struct window *window)
{
    enum { LENGTH = 24, STRIDE = 40 };
    size_t blocks = scaled(100, 4000);
    MPI_Datatype type;

    MPI_Type_vector((int)blocks, LENGTH, STRIDE, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    pattern_fill(window->scratch, blocks * LENGTH, seed_sent(window));
    MPI_Win_fence(0, window->handle);
    MPI_Put(window->scratch, (int)blocks * LENGTH, MPI_BYTE, rank_after(1), window->target_start, 1, type,
            window->handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    for (size_t i = 0; i < blocks; i++)
        memcpy(window->scratch + i * LENGTH, window->memory + i * STRIDE, LENGTH);
    pattern_check(window->scratch, blocks * LENGTH, seed_received(window));
    MPI_Type_free(&type);
}

/* Too long for the transport's atomics: osc/rdma locks, gets, adds, puts and unlocks. */
static void accumulate_array(struct window *window)
{
    enum { COUNT = 700, ROUNDS = 3 };
    int64_t *sums = (int64_t *)(void *)window->memory;
    int64_t terms[COUNT];

    for (int i = 0; i < COUNT; i++) {
        sums[i] = i;
        terms[i] = (int64_t)(job.rank + 1) * i;
    }
    MPI_Win_fence(0, window->handle);
    for (int round = 0; round < ROUNDS; round++)
        MPI_Accumulate(terms, COUNT, MPI_INT64_T, rank_after(1), window->target_start, COUNT, MPI_INT64_T,
                       MPI_SUM, window->handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    for (int i = 0; i < COUNT; i++)
        expect_equal(sums[i], i + (int64_t)ROUNDS * (rank_before(1) + 1) * i, "an accumulated element");
}

static void exercise(struct window *window)
{
    static void (*const styles[])(struct window *, size_t, size_t) = {with_fences, with_flush,
                                                                      with_post_and_start};
    static const size_t sizes[] = {8, 3001, 200003, 1, 63, 513, 4096, 20011, 65537, 300007};

    window->scratch = allocate(WINDOW_SIZE);
    for (size_t i = 0; i < COUNT_OF(styles) * scaled(3, COUNT_OF(sizes)); i++) {
        window->serial++;
        styles[i % COUNT_OF(styles)](window, 8 + i * 5, sizes[i / COUNT_OF(styles)]);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    put_strided(window);
    accumulate_array(window);
    free(window->scratch);
}

static void exercise_over(void *memory)
{
    struct window window = {.memory = memory};

    MPI_Win_create(memory, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
    exercise(&window);
    MPI_Win_free(&window.handle);
}

void case_window_create(void)
{
    void *memory = allocate(WINDOW_SIZE);

    exercise_over(memory);
    free(memory);
}

void case_window_alloc_mem(void)
{
    void *memory;

    MPI_Alloc_mem(WINDOW_SIZE, MPI_INFO_NULL, (void *)&memory);
    exercise_over(memory);
    MPI_Free_mem(memory);
}

void case_window_allocate(void)
{
    struct window window = {0};

    MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&window.memory, &window.handle);
    exercise(&window);
    MPI_Win_free(&window.handle);
}

void case_window_dynamic(void)
{
    struct window window = {0};
    MPI_Aint start;

    if (OMPI_MAJOR_VERSION * 10000 + OMPI_MINOR_VERSION * 100 + OMPI_RELEASE_VERSION < 40105 &&
        job_spans_hosts()) {
        job.skipped = "before Open MPI 4.1.5, osc/rdma deadlocks on a dynamic window that spans hosts";
        return;
    }
    window.memory = allocate(WINDOW_SIZE);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
    MPI_Win_attach(window.handle, window.memory, WINDOW_SIZE);
    MPI_Get_address(window.memory, &start);
    MPI_Sendrecv(&start, 1, MPI_AINT, rank_before(1), 0, &window.target_start, 1, MPI_AINT, rank_after(1), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    exercise(&window);
    MPI_Win_detach(window.handle, window.memory);
    MPI_Win_free(&window.handle);
    free(window.memory);
}
