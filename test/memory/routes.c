/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/memory/routes.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SIZE = ROUTE_SIZE,
    HALF = SIZE / 2,
    READ_WRITE = PROT_READ | PROT_WRITE,
    PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS,
};

/* Makes a call through libc or behind its back. */
#define CALL(is_raw, name, ...) ((is_raw) ? syscall(SYS_##name, __VA_ARGS__) : (long)name(__VA_ARGS__))

static int file;            /* behind the last shared buffer */
static char *heap_break;    /* just after the last buffer from sbrk */
static void *volatile kept; /* stops the compiler from dropping an allocation */

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

static bool must(long result)
{
    if (result == -1)
        fail("a call that releases memory failed: %m");
    return true;
}

/* Unlike MAP_FIXED, this tells neither the hooks nor userfaultfd anything. */
static bool map_again(char *start, size_t length)
{
    size_t before = (uintptr_t)start % page_size();
    return mmap(start - before, length + before, READ_WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0) ==
           start - before;
}

static char *from_mmap(void)
{
    return map_private(SIZE);
}

static bool by_munmap(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, munmap, buffer, SIZE)) && map_again(buffer, SIZE);
}

static bool by_munmap_of_one_page(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, munmap, buffer + HALF, page_size())) && map_again(buffer + HALF, page_size());
}

struct errand {
    char *buffer;
    bool is_raw, is_done;
};

static void *run_errand(void *context)
{
    struct errand *errand = context;
    errand->is_done = by_munmap(errand->buffer, errand->is_raw);
    return NULL;
}

static bool by_munmap_in_thread(char *buffer, bool is_raw)
{
    struct errand errand = {buffer, is_raw, false};
    pthread_t thread;
    expect(pthread_create(&thread, NULL, run_errand, &errand) == 0, "a thread to start");
    pthread_join(thread, NULL);
    return errand.is_done;
}

static bool by_madvise(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, madvise, buffer, SIZE, MADV_DONTNEED));
}

static bool by_madvise_of_last_page(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, madvise, buffer + SIZE - page_size(), page_size(), MADV_DONTNEED));
}

static bool by_map_fixed(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, mmap, buffer, SIZE, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0L));
}

static bool by_mremap_away(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, mremap, buffer, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, from_mmap())) &&
           map_again(buffer, SIZE);
}

static bool by_mremap_leaving_mapping(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, mremap, buffer, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
}

static bool by_mremap_shrinking(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, mremap, buffer, SIZE, HALF, 0)) && map_again(buffer + HALF, HALF);
}

static bool by_mremap_onto(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, mremap, from_mmap(), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer));
}

static char *attach(char *place, int flags)
{
    int segment = shmget(IPC_PRIVATE, SIZE, 0600);
    char *start = shmat(segment, place, flags);
    shmctl(segment, IPC_RMID, NULL);
    must((long)start);
    return start;
}

static char *from_shmat(void)
{
    return attach(NULL, 0);
}

static bool by_shmdt(char *buffer, bool is_raw)
{
    return must(CALL(is_raw, shmdt, buffer)) && map_again(buffer, SIZE);
}

static bool by_shmat_over(char *buffer, bool is_raw)
{
    return !is_raw && attach(buffer, SHM_REMAP) == buffer;
}

static char *from_file(void)
{
    file = memfd_create("route", MFD_CLOEXEC);
    must(ftruncate(file, SIZE));
    char *start = mmap(NULL, SIZE, READ_WRITE, MAP_SHARED, file, 0);
    must((long)start);
    return start;
}

static bool by_hole(__attribute__((unused)) char *buffer, bool is_raw)
{
    return must(CALL(is_raw, fallocate, file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0L, (long)SIZE));
}

static bool by_truncation(__attribute__((unused)) char *buffer, bool is_raw)
{
    return must(CALL(is_raw, ftruncate, file, 0L)) && must(ftruncate(file, SIZE));
}

/* malloc maps only what its heap has no room for. */
static char *from_mapping_malloc(void)
{
    mallopt(M_MMAP_THRESHOLD, HALF);
    size_t mapped = mallinfo2().hblks;
    do
        kept = malloc(SIZE);
    while (mallinfo2().hblks <= mapped);
    return kept;
}

static bool by_free(char *buffer, __attribute__((unused)) bool is_raw)
{
    kept = buffer;
    free(buffer);
    return map_again(kept, SIZE);
}

static bool by_realloc(char *buffer, __attribute__((unused)) bool is_raw)
{
    char *volatile old = buffer;
    kept = realloc(buffer, (size_t)64 * SIZE);
    return map_again(old, SIZE);
}

/* The last block of the heap, with a gap below it for the small allocations that a transfer makes. */
static char *from_top_of_heap(void)
{
    char *volatile gap;
    mallopt(M_MMAP_THRESHOLD, 8 * SIZE);
    mallopt(M_TRIM_THRESHOLD, HALF);
    mallopt(M_TOP_PAD, 0);
    const char *first_break = sbrk(0);
    do
        gap = malloc(SIZE);
    while (sbrk(0) == first_break);
    char *buffer = malloc(SIZE);
    free(gap);
    return buffer;
}

static bool by_free_that_trims(char *buffer, __attribute__((unused)) bool is_raw)
{
    char *volatile old = buffer;
    free(buffer);
    if ((char *)sbrk(0) > old + HALF)
        return false;
    char *again = kept = malloc((size_t)3 * SIZE);
    return again <= old && old + SIZE <= again + (size_t)3 * SIZE;
}

static char *from_sbrk(void)
{
    char *buffer = sbrk(SIZE);
    must((long)buffer);
    heap_break = buffer + SIZE;
    return buffer;
}

static bool by_brk(char *buffer, bool is_raw)
{
    if (sbrk(0) != heap_break)
        return false;
    if (is_raw)
        return syscall(SYS_brk, buffer) == (long)buffer && syscall(SYS_brk, heap_break) == (long)heap_break;
    return must((long)sbrk(-SIZE)) && must((long)sbrk(SIZE));
}

#define IN_BOTH_WAYS(name, obtain, replace)                        \
    {name, obtain, replace, 0},                                    \
    {                                                              \
        "raw " name, obtain, replace, ROUTE_RAW | ROUTE_PAST_HOOKS \
    }

const struct release_route release_routes[] = {
    IN_BOTH_WAYS("munmap", from_mmap, by_munmap),
    IN_BOTH_WAYS("munmap of one page", from_mmap, by_munmap_of_one_page),
    IN_BOTH_WAYS("munmap in another thread", from_mmap, by_munmap_in_thread),
    IN_BOTH_WAYS("madvise", from_mmap, by_madvise),
    IN_BOTH_WAYS("madvise of the last page", from_mmap, by_madvise_of_last_page),
    IN_BOTH_WAYS("MAP_FIXED", from_mmap, by_map_fixed),
    IN_BOTH_WAYS("mremap away", from_mmap, by_mremap_away),
    IN_BOTH_WAYS("mremap that shrinks", from_mmap, by_mremap_shrinking),
    {"raw MREMAP_DONTUNMAP", from_mmap, by_mremap_leaving_mapping, ROUTE_RAW | ROUTE_PAST_HOOKS},
    {"mremap onto", from_mmap, by_mremap_onto, ROUTE_PAST_HOOKS},
    {"raw mremap onto", from_mmap, by_mremap_onto, ROUTE_RAW | ROUTE_PAST_HOOKS},
    {"shmat onto", from_mmap, by_shmat_over, 0},
    {"shmdt", from_shmat, by_shmdt, ROUTE_NEVER_KEPT},
    {"raw shmdt", from_shmat, by_shmdt, ROUTE_RAW | ROUTE_NEVER_KEPT},
    {"a hole in the file", from_file, by_hole, ROUTE_NEVER_KEPT},
    {"truncation of the file", from_file, by_truncation, ROUTE_NEVER_KEPT},
    {"free of a mapped block", from_mapping_malloc, by_free, 0},
    {"realloc", from_mapping_malloc, by_realloc, 0},
    {"free that trims the heap", from_top_of_heap, by_free_that_trims, ROUTE_IN_HEAP},
    {"sbrk", from_sbrk, by_brk, ROUTE_IN_HEAP},
    {"raw brk", from_sbrk, by_brk, ROUTE_IN_HEAP | ROUTE_RAW | ROUTE_PAST_HOOKS},
};

const size_t release_route_count = COUNT_OF(release_routes);

void route_check_reuse(const struct release_route *route, enum watching how, bool was_hit)
{
    if (how == WATCHING_HOOKS && route->traits & ROUTE_IN_HEAP)
        return;
    if (was_hit != (how == WATCHING_BLIND || !(route->traits & ROUTE_NEVER_KEPT)))
        fail("%s: the buffer was %scached", route->name, was_hit ? "" : "not ");
}
