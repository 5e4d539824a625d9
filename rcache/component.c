/* SPDX-License-Identifier: BSD-3-Clause */
/* The rcache as Open MPI sees it. */
#include "opal/host/ompi.h"

#include "opal/mca/rcache/rcache.h"
#include "opal/runtime/opal_params.h"
#include "opal/runtime/opal_progress.h"

#include "opal/host/guard.h"
#include "opal/host/log.h"
#include "opal/host/variables.h"
#include "rcache/ferry.h"
#include "rcache/memlock.h"
#include "rcache/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>

/* A cache, and the modules that were made with its name. They are freed together, since a registration may
 * outlive the module that made it. */
struct named_cache {
    struct ferry_cache cache;
    struct ferry_list node;
    struct ferry_list modules, closed_modules;
    char *name; /* NULL if it is not to be shared */
};

struct module {
    mca_rcache_base_module_t super;
    struct named_cache *named;
    struct ferry_list node;
    mca_rcache_base_resources_t resources;
};

FERRY_EXPORT extern struct ferry_rcache_component mca_rcache_ferry_component;

static struct ferry_rcache_settings settings;
static struct ferry_caches family;
static struct ferry_watch watch;
static struct ferry_list named_caches = {&named_caches, &named_caches};
static uint64_t memlock;

static struct ferry_cache *cache_of(mca_rcache_base_module_t *module)
{
    return &((struct module *)module)->named->cache;
}

static mca_rcache_base_registration_t *registration_of(struct ferry_cached *entry)
{
    return (void *)entry->payload;
}

static struct module *first_module(struct named_cache *named)
{
    return FERRY_CONTAINER(named->modules.next, struct module, node);
}

/* Open MPI's errors are negative, so they pass through the cache beside its own. */
static int pin(void *context, struct ferry_cached *entry)
{
    struct module *module = first_module(context);
    mca_rcache_base_registration_t *registration = registration_of(entry);
    OBJ_CONSTRUCT(registration, mca_rcache_base_registration_t);
    registration->rcache = &module->super;
    registration->base = registration->alloc_base = (unsigned char *)entry->pages.start;
    registration->bound = (unsigned char *)entry->pages.end - 1;
    registration->ref_count = 1; /* the cache counts the users itself */
    registration->flags = entry->flags;
    registration->access_flags = (int32_t)entry->access;
    if (!module->resources.register_mem)
        return 0;
    int status = module->resources.register_mem(module->resources.reg_data, registration->base,
                                                ferry_cached_size(entry), registration);
    if (status != OPAL_SUCCESS)
        OBJ_DESTRUCT(registration);
    return status == OPAL_ERR_OUT_OF_RESOURCE ? ENOMEM : status;
}

static void unpin(void *context, struct ferry_cached *entry)
{
    const mca_rcache_base_resources_t *resources = &first_module(context)->resources;
    if (resources->deregister_mem)
        resources->deregister_mem(resources->reg_data, registration_of(entry));
    OBJ_DESTRUCT(registration_of(entry));
}

static FERRY_NOINLINE int register_slow(mca_rcache_base_module_t *module, void *start, size_t length,
                                        uint32_t flags, int32_t access,
                                        mca_rcache_base_registration_t **registration)
{
    struct ferry_cache_request request = {(uintptr_t)start, length, (unsigned)access, flags};
    struct ferry_cached *entry;
    int error = ferry_cache_acquire(cache_of(module), request, &entry);
    *registration = error ? NULL : registration_of(entry);
    if (error == ENOMEM)
        return OPAL_ERR_OUT_OF_RESOURCE;
    return error == EINVAL ? OPAL_ERR_BAD_PARAM : error;
}

static int module_register(mca_rcache_base_module_t *module, void *start, size_t length, uint32_t flags,
                           int32_t access, mca_rcache_base_registration_t **registration)
{
    struct ferry_cached *entry =
        flags ? NULL : ferry_cache_reuse(cache_of(module), (uintptr_t)start, length, (unsigned)access);
    if (!entry)
        return register_slow(module, start, length, flags, access, registration);
    *registration = registration_of(entry);
    return OPAL_SUCCESS;
}

static int module_deregister(FERRY_UNUSED mca_rcache_base_module_t *module,
                             mca_rcache_base_registration_t *registration)
{
    ferry_cache_release(FERRY_CONTAINER(registration, struct ferry_cached, payload));
    return OPAL_SUCCESS;
}

static int module_find(mca_rcache_base_module_t *module, void *start, size_t length,
                       mca_rcache_base_registration_t **registration)
{
    struct ferry_cache_request request = {.start = (uintptr_t)start, .length = length};
    struct ferry_cached *entry = ferry_cache_find(cache_of(module), request);
    *registration = entry ? registration_of(entry) : NULL;
    return OPAL_SUCCESS;
}

/* The memory hooks call this, and end the process unless it succeeds. */
static int module_invalidate(FERRY_UNUSED mca_rcache_base_module_t *module, void *start, size_t length)
{
    ferry_watch_hook(&watch, (uintptr_t)start, length);
    return OPAL_SUCCESS;
}

static bool module_evict(mca_rcache_base_module_t *module)
{
    return ferry_cache_evict(cache_of(module));
}

/* Freed memory stays pinned until a cache hears of it, and the next lookup may be long in coming. */
static int progress(void)
{
    if (ferry_unlikely(!ferry_releases_are_quiet(&family.releases)))
        ferry_caches_tidy(&family);
    return 0;
}

static bool has_other_threads(void)
{
    if (settings.other_threads != FERRY_OTHER_THREADS_AUTO)
        return settings.other_threads == FERRY_OTHER_THREADS_YES;
    const int *level = dlsym(RTLD_DEFAULT, "ompi_mpi_thread_provided"); /* MPI_THREAD_SINGLE is 0 */
    return opal_using_threads() || !level || *level > 0;
}

static void open_family(void)
{
    bool keeps = opal_leave_pinned != 0 || opal_leave_pinned_pipeline;
    enum ferry_watch_mode mode = keeps ? (enum ferry_watch_mode)settings.watch : FERRY_WATCH_KEEP_NOTHING;
    struct ferry_cache_watcher watcher = ferry_watch_as_watcher(&watch);
    ferry_caches_init(&family, &watcher, &opal_uses_threads);
    family.asks_watcher = has_other_threads();
    ferry_watch_init(&watch, mode, &family.releases, &ferry_host_log);
    memlock = ferry_memlock_raise();
    if (ferry_memlock_is_waived())
        memlock = FERRY_UNLIMITED;
    opal_progress_register_lp(progress);
}

static void close_cache(struct named_cache *named)
{
    ferry_cache_close(&named->cache);
    ferry_list_splice(&named->closed_modules, &named->modules);
    ferry_list_for_each_safe (node, &named->closed_modules) {
        struct module *module = FERRY_CONTAINER(node, struct module, node);
        OBJ_DESTRUCT(&module->super.lock);
        free(module);
    }
    ferry_list_remove(&named->node);
    free(named->name);
    free(named);
    if (!ferry_list_is_empty(&named_caches))
        return;
    opal_progress_unregister(progress);
    ferry_watch_stop(&watch);
}

static void module_finalize(mca_rcache_base_module_t *base)
{
    struct module *module = (struct module *)base;
    if (module->node.next == module->node.previous) {
        close_cache(module->named);
        return;
    }
    ferry_list_remove(&module->node);
    ferry_list_append(&module->named->closed_modules, &module->node);
}

static void apply_limits(struct ferry_cache *cache, struct ferry_rcache_limits limits)
{
    /* Registrations that overlap cost the kernel memory each time, so they must not pile up without end. */
    if (!limits.most_pinned_bytes)
        limits.most_pinned_bytes = 2 * (uint64_t)sysconf(_SC_PHYS_PAGES) * family.page_size;
    ferry_cache_limit(cache, ferry_rcache_byte_limit(&settings, &limits, memlock),
                      limits.most_pins ? limits.most_pins : FERRY_UNLIMITED);
}

static struct named_cache *open_cache(const char *name, size_t registration_size)
{
    struct named_cache *named = calloc(1, sizeof *named);
    if (!named || (name && !(named->name = strdup(name)))) {
        free(named);
        return NULL;
    }
    if (ferry_list_is_empty(&named_caches))
        open_family();
    ferry_list_append(&named_caches, &named->node);
    ferry_list_init(&named->modules);
    ferry_list_init(&named->closed_modules);
    ferry_cache_open(&named->cache, &family,
                     &(struct ferry_cache_device){named, registration_size, pin, unpin});
    apply_limits(&named->cache, (struct ferry_rcache_limits){0});
    return named;
}

static struct named_cache *cache_for(const mca_rcache_base_resources_t *resources)
{
    size_t size = FERRY_MAX(resources->sizeof_reg, sizeof(mca_rcache_base_registration_t));
    ferry_list_for_each (node, &named_caches) {
        struct named_cache *named = FERRY_CONTAINER(node, struct named_cache, node);
        if (named->name && resources->cache_name && strcmp(named->name, resources->cache_name) == 0 &&
            named->cache.device.payload_size == size)
            return named;
    }
    return open_cache(resources->cache_name, size);
}

static mca_rcache_base_module_t *component_init(mca_rcache_base_resources_t *resources)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    if (resources)
        module->resources = *resources;
    module->named = cache_for(&module->resources);
    if (!module->named) {
        free(module);
        return NULL;
    }
    module->super = (mca_rcache_base_module_t){
        .rcache_component = &mca_rcache_ferry_component.super,
        .rcache_register = module_register,
        .rcache_deregister = module_deregister,
        .rcache_find = module_find,
        .rcache_invalidate_range = module_invalidate,
        .rcache_finalize = module_finalize,
        .rcache_evict = module_evict,
    };
    OBJ_CONSTRUCT(&module->super.lock, opal_mutex_t);
    ferry_list_append(&module->named->modules, &module->node);
    return &module->super;
}

static void set_limits(mca_rcache_base_module_t *module, const struct ferry_rcache_limits *limits)
{
    apply_limits(cache_of(module), *limits);
}

static void read_counters(struct ferry_rcache_counters *counters)
{
    if (ferry_list_is_empty(&named_caches))
        *counters = family.counters;
    else
        ferry_caches_read_counters(&family, counters);
}

static void describe(mca_rcache_base_module_t *module, char *text, size_t size)
{
    uint64_t limit = cache_of(module)->most_bytes;
    if (limit == FERRY_UNLIMITED)
        snprintf(text, size, "%s, no limit", ferry_watch_describe(&watch));
    else
        snprintf(text, size, "%s, limit %" PRIu64 " KiB", ferry_watch_describe(&watch), limit / FERRY_KIB);
}

static int component_register(void)
{
    const mca_base_component_t *component = &mca_rcache_ferry_component.super.rcache_version;
    if (!ferry_host_is_right())
        return OPAL_ERR_NOT_AVAILABLE;
    ferry_host_register_options(component, &ferry_rcache_options, &settings);
    ferry_host_notice_unknown_names(component);
    ferry_host_register_counters(component, "", &ferry_rcache_counter_table, &family.counters);
    return OPAL_SUCCESS;
}

struct ferry_rcache_component mca_rcache_ferry_component = {
    .super.rcache_version = {MCA_RCACHE_BASE_VERSION_3_0_0, .mca_component_name = "ferry",
                             MCA_BASE_MAKE_VERSION(component, OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION,
                                                   OPAL_RELEASE_VERSION),
                             .mca_register_component_params = component_register},
    .super.rcache_init = component_init,
    .interface = FERRY_RCACHE_INTERFACE,
    .extras = {set_limits, read_counters, describe},
};
