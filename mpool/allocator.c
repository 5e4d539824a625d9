/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/allocator.h"

#include "mpool/arena.h"
#include "mpool/pages.h"

#include <stdlib.h>
#include <unistd.h>

enum { SMALLEST_ARENA = 2 * FERRY_MIB };

struct mapping {
    struct ferry_interval range;
    struct ferry_pages pages;
    size_t page_size; /* as asked for */
    int node;
    pid_t owner;     /* a forked child must not discard its parent's pages */
    uint64_t serial; /* 0 if it is private */
    bool was_lent;
    bool is_arena;
    struct ferry_list in_arenas;
    struct ferry_arena arena[]; /* one if `is_arena` */
};

static struct mapping *find(const struct ferry_allocator *allocator, const void *address, size_t length)
{
    uintptr_t start = (uintptr_t)address;
    if (length > UINTPTR_MAX - start)
        return NULL;
    struct ferry_interval *range =
        ferry_intervals_covering(&allocator->mappings, start, start + length, NULL, NULL);
    return range ? FERRY_CONTAINER(range, struct mapping, range) : NULL;
}

static bool is_within_limit(const struct ferry_allocator *allocator, int node, size_t length)
{
    uint64_t limit = (uint64_t)allocator->settings.size_limit;
    return node != FERRY_FOR_USER || !limit || length <= limit - allocator->user_bytes;
}

static void count(struct ferry_mpool_counters *counters, const struct ferry_pages_request *request,
                  const struct ferry_pages *pages)
{
    uint64_t *bytes[FERRY_PAGE_KINDS] = {
        [FERRY_PAGES_ORDINARY] = &counters->ordinary_bytes,
        [FERRY_PAGES_TRANSPARENT] = &counters->transparent_bytes,
        [FERRY_PAGES_HUGETLB] = &counters->hugetlb_bytes,
    };
    *bytes[pages->kind] += pages->length;
    counters->page_fallbacks += request->page_size && pages->kind != FERRY_PAGES_HUGETLB;
    counters->shared_blocks += pages->fd >= 0;
    counters->unshared_blocks += request->to_share && pages->fd < 0;
}

/* Maps, places and, for an arena, first touches the pages. */
static bool fill(struct ferry_allocator *allocator, struct mapping *mapping,
                 const struct ferry_pages_request *request)
{
    struct ferry_pages *pages = &mapping->pages;
    if (!ferry_pages_map(request, pages))
        return false;
    if (mapping->node != FERRY_FOR_USER && allocator->places &&
        !ferry_numa_place(&allocator->numa, pages->start, pages->length, mapping->node))
        allocator->counters.unplaced_buffers++;
    if (is_within_limit(allocator, mapping->node, pages->length) &&
        (!mapping->is_arena || ferry_arena_init(mapping->arena, pages->start, pages->length)))
        return true;
    ferry_pages_unmap(pages, false);
    return false;
}

static struct mapping *add(struct ferry_allocator *allocator, const struct ferry_pages_request *request,
                           int node, bool is_arena)
{
    struct mapping *mapping = malloc(sizeof *mapping + (is_arena ? sizeof *mapping->arena : 0));
    if (!mapping)
        return NULL;
    *mapping = (struct mapping){
        .page_size = request->page_size, .node = node, .owner = getpid(), .is_arena = is_arena};
    if (!fill(allocator, mapping, request)) {
        free(mapping);
        return NULL;
    }
    mapping->range.start = (uintptr_t)mapping->pages.start;
    mapping->range.end = mapping->range.start + mapping->pages.length;
    ferry_intervals_add(&allocator->mappings, &mapping->range);
    if (is_arena)
        ferry_list_append(&allocator->arenas, &mapping->in_arenas);
    if (node == FERRY_FOR_USER)
        allocator->user_bytes += mapping->pages.length;
    if (mapping->pages.fd >= 0) {
        mapping->serial = ++allocator->last_serial;
        atomic_fetch_add(&allocator->shared_now, 1);
    }
    count(&allocator->counters, request, &mapping->pages);
    return mapping;
}

/* Leaves the pages and the struct to the caller. */
static void forget(struct ferry_allocator *allocator, struct mapping *mapping)
{
    ferry_intervals_remove(&allocator->mappings, &mapping->range);
    if (mapping->is_arena) {
        ferry_list_remove(&mapping->in_arenas);
        ferry_arena_release(mapping->arena);
    }
    if (mapping->node == FERRY_FOR_USER)
        allocator->user_bytes -= mapping->pages.length;
    if (mapping->serial)
        atomic_fetch_sub(&allocator->shared_now, 1);
}

static void *allocate_small(struct ferry_allocator *allocator, const struct ferry_allocation *request)
{
    size_t size = ferry_arena_fit(FERRY_MAX(request->size, request->alignment));
    ferry_list_for_each (node, &allocator->arenas) {
        struct mapping *mapping = FERRY_CONTAINER(node, struct mapping, in_arenas);
        if (mapping->page_size != request->page_size || mapping->node != request->node)
            continue;
        void *block = ferry_arena_allocate(mapping->arena, size);
        if (block)
            return block;
    }
    struct ferry_pages_request pages = {FERRY_MAX(size, SMALLEST_ARENA), FERRY_LARGE_BLOCK,
                                        request->page_size, false};
    struct mapping *mapping = add(allocator, &pages, request->node, true);
    return mapping ? ferry_arena_allocate(mapping->arena, size) : NULL;
}

static void *allocate_large(struct ferry_allocator *allocator, const struct ferry_allocation *request)
{
    bool to_share = request->node == FERRY_FOR_USER && request->size >= FERRY_LARGE_BLOCK &&
                    atomic_load(&allocator->is_sharing);
    struct ferry_pages_request pages = {request->size, request->alignment, request->page_size, to_share};
    struct mapping *mapping = add(allocator, &pages, request->node, false);
    return mapping ? mapping->pages.start : NULL;
}

static bool is_small(const struct ferry_allocation *request)
{
    if (request->alignment > FERRY_LARGE_BLOCK) /* more than an arena's own */
        return false;
    if (request->page_size)
        return request->size <= request->page_size / 2;
    return request->node == FERRY_FOR_USER && request->size < FERRY_LARGE_BLOCK;
}

void *ferry_allocator_allocate(struct ferry_allocator *allocator, struct ferry_allocation request)
{
    void *block = NULL;
    size_t alignment = ferry_arena_fit(request.alignment);
    bool is_possible = alignment >= request.alignment;
    request.alignment = alignment;
    pthread_mutex_lock(&allocator->lock);
    if (is_possible)
        block =
            is_small(&request) ? allocate_small(allocator, &request) : allocate_large(allocator, &request);
    allocator->counters.exhaustions += !block;
    pthread_mutex_unlock(&allocator->lock);
    return block;
}

/* One arena of each sort is kept, so that a loop over one small block makes no system call. */
static bool is_spare(const struct ferry_allocator *allocator, const struct mapping *mapping)
{
    if (!ferry_arena_is_unused(mapping->arena))
        return false;
    ferry_list_for_each (node, &allocator->arenas) {
        const struct mapping *other = FERRY_CONTAINER(node, struct mapping, in_arenas);
        if (other != mapping && other->page_size == mapping->page_size && other->node == mapping->node &&
            ferry_arena_is_unused(other->arena))
            return true;
    }
    return false;
}

/* Returns the mapping if it is to go too. */
static struct mapping *take_back(struct ferry_allocator *allocator, void *block)
{
    struct mapping *mapping = find(allocator, block, 1);
    if (!mapping)
        return NULL;
    if (mapping->is_arena) {
        ferry_arena_free(mapping->arena, block);
        if (!is_spare(allocator, mapping))
            return NULL;
    }
    forget(allocator, mapping);
    return mapping;
}

static struct ferry_shared_block describe(const struct mapping *mapping)
{
    const struct ferry_pages *pages = &mapping->pages;
    return (struct ferry_shared_block){.start = pages->start,
                                       .length = pages->length,
                                       .serial = mapping->serial,
                                       .inode = pages->inode,
                                       .fd = pages->fd};
}

void ferry_allocator_free(struct ferry_allocator *allocator, void *block)
{
    pthread_mutex_lock(&allocator->lock);
    struct mapping *mapping = take_back(allocator, block);
    struct ferry_mpool_sharer sharer = allocator->sharer;
    pthread_mutex_unlock(&allocator->lock);
    if (!mapping)
        return;
    bool is_owner = mapping->owner == getpid();
    if (is_owner && mapping->was_lent && sharer.freed) {
        struct ferry_shared_block shared = describe(mapping);
        sharer.freed(sharer.context, &shared);
    }
    ferry_pages_unmap(&mapping->pages, is_owner);
    free(mapping);
}

size_t ferry_allocator_size_of(struct ferry_allocator *allocator, const void *block)
{
    size_t size = 0;
    pthread_mutex_lock(&allocator->lock);
    const struct mapping *mapping = find(allocator, block, 1);
    if (mapping)
        size = mapping->is_arena ? ferry_arena_size_of(mapping->arena, block) : mapping->pages.length;
    pthread_mutex_unlock(&allocator->lock);
    return size;
}

void ferry_allocator_share(struct ferry_allocator *allocator, const struct ferry_mpool_sharer *sharer)
{
    pthread_mutex_lock(&allocator->lock);
    allocator->sharer = sharer ? *sharer : (struct ferry_mpool_sharer){0};
    atomic_store(&allocator->is_sharing, sharer && allocator->settings.share);
    pthread_mutex_unlock(&allocator->lock);
}

bool ferry_allocator_find_shared(struct ferry_allocator *allocator, const void *address, size_t length,
                                 struct ferry_shared_block *block)
{
    if (!atomic_load_explicit(&allocator->shared_now, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&allocator->lock);
    struct mapping *mapping = find(allocator, address, FERRY_MAX(length, 1));
    bool is_shared = mapping && mapping->serial;
    if (is_shared) {
        mapping->was_lent = true;
        *block = describe(mapping);
    }
    pthread_mutex_unlock(&allocator->lock);
    return is_shared;
}

void ferry_allocator_read_counters(struct ferry_allocator *allocator, struct ferry_mpool_counters *counters)
{
    pthread_mutex_lock(&allocator->lock);
    *counters = allocator->counters;
    pthread_mutex_unlock(&allocator->lock);
}

void ferry_allocator_open(struct ferry_allocator *allocator, const struct ferry_mpool_settings *settings)
{
    *allocator = (struct ferry_allocator){.settings = *settings, .places = ferry_numa_matters()};
    pthread_mutex_init(&allocator->lock, NULL);
    ferry_list_init(&allocator->arenas);
}

void ferry_allocator_close(struct ferry_allocator *allocator)
{
    while (allocator->mappings.root) {
        struct mapping *mapping = FERRY_CONTAINER(allocator->mappings.root, struct mapping, range);
        bool is_unused = mapping->is_arena && ferry_arena_is_unused(mapping->arena);
        forget(allocator, mapping);
        if (is_unused)
            ferry_pages_unmap(&mapping->pages, false);
        else if (mapping->pages.fd >= 0)
            close(mapping->pages.fd);
        free(mapping);
    }
    ferry_numa_release(&allocator->numa);
}
