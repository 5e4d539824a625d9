/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that cannot be registered. These need an RDMA device, and a user to whom RLIMIT_MEMLOCK applies. */
#include "test/memory/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { SMALL = 128 * 1024 };

static size_t memlock(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    expect(limit.rlim_cur == limit.rlim_max, "the soft limit on locked memory to have been raised");
    expect(limit.rlim_max <= 64 * MIB, "a small limit on locked memory");
    return limit.rlim_max;
}

/* Rank 0 puts into rank 1's window, updates its first word, and gets `got` bytes of the end back. */
static void access_window(MPI_Win window, char *local, size_t size, size_t got)
{
    const uint64_t seed = seed_of(0, 1, size), one = 1;
    uint64_t before, after;
    pattern_fill(local, size, seed);
    uint64_t first_word = *(uint64_t *)(void *)local;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(local, (int)size, MPI_BYTE, 1, 0, (int)size, MPI_BYTE, window);
    MPI_Win_flush(1, window);
    MPI_Fetch_and_op(&one, &before, MPI_UINT64_T, 1, 0, MPI_SUM, window);
    MPI_Win_flush(1, window);
    MPI_Compare_and_swap(&first_word, &(uint64_t){first_word + 1}, &after, MPI_UINT64_T, 1, 0, window);
    MPI_Get(local, (int)got, MPI_BYTE, 1, (MPI_Aint)(size - got), (int)got, MPI_BYTE, window);
    MPI_Win_unlock(1, window);
    expect(before == first_word && after == first_word + 1, "atomics to see each other");
    pattern_check(local, got, seed + size - got);
}

static void use_window(size_t size, size_t got)
{
    MPI_Win window;
    char *exposed = map_private(size), *local = map_private(size);
    MPI_Win_create(exposed, (MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (job.rank == 0)
        access_window(window, local, size, got);
    MPI_Win_free(&window);
    if (job.rank == 1)
        pattern_check(exposed, size, seed_of(0, 1, size));
    munmap(exposed, size);
    munmap(local, size);
}

void case_above_limit(void)
{
    size_t size = memlock() + SMALL;
    uint64_t failures = read_counter("rcache_ferry_failures");
    char *buffer = map_private(size);
    expect(transfer(0, buffer, size), "a message above the limit to be right");
    munmap(buffer, size);
    use_window(size, size - SMALL / 2);
    expect(read_counter("rcache_ferry_failures") > failures, "registration to have failed");
}

/* The kernel refuses while the soft limit is one page, since ferry's queues already take more. */
static void transfer_while_failing(bool fails_here)
{
    struct rlimit limit = {fails_here ? 4 * KIB : memlock(), memlock()};
    uint64_t failures = read_counter("rcache_ferry_failures");
    char *buffer = map_private(SMALL);
    setrlimit(RLIMIT_MEMLOCK, &limit);
    expect(transfer(0, buffer, SMALL), "a message to be right");
    expect(!fails_here || read_counter("rcache_ferry_failures") > failures, "registration to have failed");
    use_window(SMALL, SMALL / 2);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    munmap(buffer, SMALL);
}

void case_one_side_fails(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* connecting needs locked memory */
    transfer_while_failing(job.rank == 0);
    transfer_while_failing(job.rank == 1);
    transfer_while_failing(true);
}

/* The buffers overlap, which the kernel charges each time, but none lies inside another. */
void case_eviction(void)
{
    size_t size = memlock() / 16;
    uint64_t evictions = read_counter("rcache_ferry_evictions"),
             failures = read_counter("rcache_ferry_failures");
    char *area = map_private(size + MIB);
    for (size_t i = 0; i < 16; i++) {
        expect(transfer(0, area + i * 64 * KIB, size), "each message to be right");
        expect(read_counter("rcache_ferry_pinned_bytes") <= memlock() / 4 * 3, "room to be left for queues");
    }
    expect(read_counter("rcache_ferry_evictions") > evictions, "evictions");
    expect(read_counter("rcache_ferry_failures") == failures, "every buffer to be registered");
    munmap(area, size + MIB);
    while (read_counter("rcache_ferry_pinned_bytes") >= size) {
        int has_message;
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
    }
}
