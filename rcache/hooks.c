/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/hooks.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAPPED_BLOCK = 40 * FERRY_MIB, /* above any threshold that malloc adapts to */
    HEAP_BLOCK = 60 * FERRY_KIB,   /* below its first threshold */
    MOST_HEAP_BLOCKS = 1024,
};

static void await(struct ferry_hooks *hooks, const void *address)
{
    atomic_store(&hooks->awaited, (uintptr_t)address);
}

static bool was_reported(struct ferry_hooks *hooks)
{
    return !atomic_exchange(&hooks->awaited, 0);
}

static bool sees_calls(struct ferry_hooks *hooks)
{
    const int access = PROT_READ | PROT_WRITE, private = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, access, private, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    await(hooks, pages);
    bool sees = madvise(pages, page, MADV_DONTNEED) == 0 && was_reported(hooks);
    await(hooks, pages);
    sees &= mmap(pages, page, access, private | MAP_FIXED, -1, 0) == pages && was_reported(hooks);
    await(hooks, pages + page);
    bool has_shrunk = mremap(pages, 2 * page, page, 0) == pages;
    sees &= has_shrunk && was_reported(hooks);
    await(hooks, pages);
    munmap(pages, has_shrunk ? page : 2 * page);
    return was_reported(hooks) && sees;
}

/* An allocator that keeps the block mapped shows nothing, and releases by the calls tested above when it
 * does. */
static bool sees_large_free(struct ferry_hooks *hooks)
{
    unsigned char is_resident;
    char *volatile block = malloc(MAPPED_BLOCK);
    if (!block)
        return false;
    void *page = (void *)ferry_round_up((uintptr_t)block, (size_t)getpagesize());
    await(hooks, page);
    free(block);
    return was_reported(hooks) || mincore(page, 1, &is_resident) == 0;
}

/* Only the allocator may move the break, since other threads use it too. */
static bool sees_trim(struct ferry_hooks *hooks)
{
    void *volatile blocks[MOST_HEAP_BLOCKS];
    size_t count = 0;
    const char *first_break = sbrk(0);
    while (count < MOST_HEAP_BLOCKS && sbrk(0) == first_break)
        blocks[count++] = malloc(HEAP_BLOCK);
    const char *high_break = sbrk(0);
    await(hooks, high_break - 1);
    while (count)
        free(blocks[--count]);
    malloc_trim(0);
    return was_reported(hooks) && (const char *)sbrk(0) < high_break;
}

void ferry_hooks_test_mappings(struct ferry_hooks *hooks)
{
    hooks->see_mappings = sees_calls(hooks) && sees_large_free(hooks);
}

void ferry_hooks_test_heap(struct ferry_hooks *hooks)
{
    hooks->see_heap = hooks->see_mappings && sees_trim(hooks);
}
