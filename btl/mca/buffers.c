/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/buffers.h"

#include "btl/mca/component.h"
#include "opal/base/table.h"

#include "opal/mca/mpool/base/base.h"

#include "mpool/ferry.h"

#include <sys/mman.h>
#include <unistd.h>

static struct {
    mca_mpool_base_module_t *other; /* a pool that is not ferry's, if the hints chose one */
    const struct ferry_mpool_extras *own;
    struct ferry_table mapped; /* what no pool could give */
    int numa_node;
    size_t size;
} buffers;

static const struct ferry_mpool_extras *find_own_pool(void)
{
    return ferry_mpool_of(mca_mpool_base_component_lookup("ferry"));
}

void ferry_buffers_open(int numa_node)
{
    const char *hints = ferry_btl.settings.mpool_hints;
    mca_mpool_base_module_t *chosen = *hints ? mca_mpool_base_module_lookup(hints) : NULL;
    bool is_other =
        chosen && chosen != mca_mpool_base_default_module && !ferry_mpool_of(chosen->mpool_component);
    buffers.other = is_other ? chosen : NULL;
    buffers.own = find_own_pool();
    buffers.numa_node = numa_node < 0 ? FERRY_NODE_OF_RANK : numa_node;
    ferry_table_init(&buffers.mapped);
}

void ferry_buffers_close(void)
{
    ferry_table_release(&buffers.mapped);
}

static void *take_from_pool(size_t size)
{
    if (buffers.other)
        return buffers.other->mpool_alloc(buffers.other, size, (size_t)getpagesize(), 0);
    return buffers.own ? buffers.own->allocate_buffer(ferry_btl.settings.mpool_hints, size, buffers.numa_node)
                       : NULL;
}

static void *map_pages(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (ferry_table_add(&buffers.mapped, (uintptr_t)memory, memory))
        return memory;
    munmap(memory, size);
    return NULL;
}

void *ferry_buffers_allocate(size_t size)
{
    void *memory = take_from_pool(size);
    if (!memory)
        memory = map_pages(size);
    if (memory)
        buffers.size += size;
    return memory;
}

void ferry_buffers_release(void *memory, size_t size)
{
    buffers.size -= size;
    if (ferry_table_find(&buffers.mapped, (uintptr_t)memory)) {
        ferry_table_remove(&buffers.mapped, (uintptr_t)memory);
        munmap(memory, size);
    } else if (buffers.other) {
        buffers.other->mpool_free(buffers.other, memory);
    } else {
        buffers.own->free_buffer(memory);
    }
}

size_t ferry_buffers_size(void)
{
    return buffers.size;
}

bool ferry_buffers_describe(char *text, size_t size)
{
    const struct ferry_mpool_extras *own = find_own_pool();
    if (own)
        own->describe(text, size);
    return own != NULL;
}
