/* SPDX-License-Identifier: BSD-3-Clause */
/* The mpool as Open MPI sees it. */
#include "opal/host/ompi.h"

#include "opal/mca/mpool/base/base.h"
#include "opal/mca/mpool/mpool.h"

#include "mpool/allocator.h"
#include "mpool/ferry.h"
#include "mpool/hints.h"
#include "opal/host/guard.h"
#include "opal/host/log.h"
#include "opal/host/variables.h"

#include <limits.h>
#include <unistd.h>

#if OPAL_MAJOR_VERSION >= 5
#define MPOOL_VERSION MCA_MPOOL_BASE_VERSION_3_1_0
#else
#define MPOOL_VERSION MCA_MPOOL_BASE_VERSION_3_0_0
#endif

FERRY_EXPORT extern struct ferry_mpool_component mca_mpool_ferry_component;

static struct ferry_mpool_settings settings;
static struct ferry_allocator allocator;
/* One for each power of two that a page size can be. The first is for ordinary pages. */
static mca_mpool_base_module_t modules[CHAR_BIT * sizeof(size_t)];

static size_t huge_page_size(const struct ferry_hints *hints)
{
    return hints->page_size > (size_t)getpagesize() ? hints->page_size : 0;
}

static void *module_allocate(mca_mpool_base_module_t *module, size_t size, size_t alignment,
                             FERRY_UNUSED uint32_t flags)
{
    size_t page_size = module == modules ? 0 : module->mpool_allocation_unit;
    return ferry_allocator_allocate(&allocator,
                                    (struct ferry_allocation){size, alignment, page_size, FERRY_FOR_USER});
}

static void module_free(FERRY_UNUSED mca_mpool_base_module_t *module, void *block)
{
    ferry_allocator_free(&allocator, block);
}

static void *module_reallocate(mca_mpool_base_module_t *module, void *old, size_t size)
{
    size_t old_size = ferry_allocator_size_of(&allocator, old);
    if (old && size <= old_size)
        return old;
    void *block = module_allocate(module, size, 0, 0);
    if (block && old) {
        memcpy(block, old, old_size);
        module_free(module, old);
    }
    return block;
}

static bool is_pool(struct ferry_text name)
{
    mca_base_component_list_item_t *item;
    OPAL_LIST_FOREACH(item, &opal_mpool_base_framework.framework_components, mca_base_component_list_item_t)
    {
        if (ferry_text_is(name, item->cli_component->mca_component_name))
            return true;
    }
    return ferry_text_is(name, "default");
}

static struct ferry_hints read_hints(const char *text)
{
    struct ferry_hints hints;
    char why[FERRY_WHY_SIZE];
    if (!ferry_hints_parse(text, &hints, why))
        ferry_log(&ferry_host_log, FERRY_NOTICE, "%s", why);
    if (hints.pool.length && !is_pool(hints.pool)) {
        ferry_log(&ferry_host_log, FERRY_NOTICE,
                  "the mpool hint 'mpool=%.*s' is ignored: no pool has that name; 'ompi_info | grep mpool' "
                  "lists them",
                  FERRY_TEXT_ARGUMENTS(hints.pool));
        hints.pool.length = 0;
    }
    return hints;
}

static int component_query(const char *text, int *priority, mca_mpool_base_module_t **module)
{
    struct ferry_hints hints = read_hints(text);
    /* The default pool has a component only if mpool_base_default_hints chose it, and that choice stands. */
    bool bids_unasked = atomic_load(&allocator.is_sharing) && !mca_mpool_base_default_module->mpool_component;
    size_t page_size = huge_page_size(&hints);
    *priority = ferry_hints_bid(&hints, bids_unasked);
    *module = &modules[page_size ? __builtin_ctzl(page_size) : 0];
    return *priority ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

static void share(const struct ferry_mpool_sharer *sharer)
{
    ferry_allocator_share(&allocator, sharer);
}

static bool find_shared(const void *address, size_t length, struct ferry_shared_block *block)
{
    return ferry_allocator_find_shared(&allocator, address, length, block);
}

static void *allocate_buffer(const char *text, size_t size, int numa_node)
{
    struct ferry_hints hints = read_hints(text);
    struct ferry_allocation request = {size, (size_t)getpagesize(), huge_page_size(&hints),
                                       FERRY_MAX(numa_node, FERRY_NODE_OF_RANK)};
    return ferry_allocator_allocate(&allocator, request);
}

static void free_buffer(void *buffer)
{
    ferry_allocator_free(&allocator, buffer);
}

static void read_counters(struct ferry_mpool_counters *counters)
{
    ferry_allocator_read_counters(&allocator, counters);
}

static void describe(char *text, size_t size)
{
    struct ferry_mpool_counters counters;
    read_counters(&counters);
    ferry_mpool_describe(&counters, text, size);
}

static int component_register(void)
{
    const mca_base_component_t *component = &mca_mpool_ferry_component.super.mpool_version;
    if (!ferry_host_is_right())
        return OPAL_ERR_NOT_AVAILABLE;
    ferry_host_register_options(component, &ferry_mpool_options, &settings);
    ferry_host_notice_unknown_names(component);
    ferry_host_register_counters(component, "", &ferry_mpool_counter_table, &allocator.counters);
    return OPAL_SUCCESS;
}

static int component_open(void)
{
    ferry_allocator_open(&allocator, &settings);
    for (size_t i = 0; i < FERRY_COUNT_OF(modules); i++)
        modules[i] = (mca_mpool_base_module_t){
            .mpool_component = &mca_mpool_ferry_component.super,
            .mpool_alloc = module_allocate,
            .mpool_realloc = module_reallocate,
            .mpool_free = module_free,
            .flags = MCA_MPOOL_FLAGS_MPI_ALLOC_MEM,
            .mpool_allocation_unit = i ? (size_t)1 << i : (size_t)getpagesize(),
            .mpool_name = "ferry",
        };
    return OPAL_SUCCESS;
}

static int component_close(void)
{
    ferry_allocator_close(&allocator);
    return OPAL_SUCCESS;
}

struct ferry_mpool_component mca_mpool_ferry_component = {
    .super.mpool_version = {MPOOL_VERSION, .mca_component_name = "ferry",
                            MCA_BASE_MAKE_VERSION(component, OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION,
                                                  OPAL_RELEASE_VERSION),
                            .mca_open_component = component_open, .mca_close_component = component_close,
                            .mca_register_component_params = component_register},
    .super.mpool_query = component_query,
    .interface = FERRY_MPOOL_INTERFACE,
    .extras = {share, find_shared, allocate_buffer, free_buffer, read_counters, describe},
};
