/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/pins.h"

#include "btl/mca/component.h"
#include "opal/base/clock.h"
#include "opal/host/log.h"
#include "opal/host/process.h"

#include "opal/mca/rcache/base/base.h"

#include "rcache/ferry.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

_Static_assert((int)FERRY_ACCESS_LOCAL_WRITE == MCA_RCACHE_ACCESS_LOCAL_WRITE &&
                   (int)FERRY_ACCESS_REMOTE_READ == MCA_RCACHE_ACCESS_REMOTE_READ &&
                   (int)FERRY_ACCESS_REMOTE_WRITE == MCA_RCACHE_ACCESS_REMOTE_WRITE &&
                   (int)FERRY_ACCESS_REMOTE_ATOMIC == MCA_RCACHE_ACCESS_REMOTE_ATOMIC,
               "rights pass between Open MPI and the devices unchanged");

struct ferry_registration {
    mca_rcache_base_registration_t super;
    struct ferry_pin pin;
};

static struct {
    unsigned count;
    struct ferry_domain *domains[FERRY_MAX_RAILS];
    mca_rcache_base_module_t *caches[FERRY_MAX_RAILS];
    uint32_t flags;
    uint64_t nanoseconds;
} pins;

static void charge_since(uint64_t start)
{
    __atomic_fetch_add(&pins.nanoseconds, ferry_clock_now() - start, __ATOMIC_RELAXED);
}

static int pin_pages(void *context, void *start, size_t length, mca_rcache_base_registration_t *super)
{
    struct ferry_domain *domain = context;
    struct ferry_registration *registration = (struct ferry_registration *)super;
    uint64_t began = ferry_clock_now();
    int error = domain->pin(domain, start, length, (unsigned)super->access_flags, true, &registration->pin);
    charge_since(began);
    if (error == ENOMEM || error == EPERM || error == EAGAIN)
        return OPAL_ERR_OUT_OF_RESOURCE;
    return error ? OPAL_ERROR : OPAL_SUCCESS;
}

static int unpin_pages(void *context, mca_rcache_base_registration_t *super)
{
    struct ferry_domain *domain = context;
    uint64_t began = ferry_clock_now();
    domain->unpin(domain, &((struct ferry_registration *)super)->pin);
    charge_since(began);
    return OPAL_SUCCESS;
}

static mca_rcache_base_module_t *create_cache(const char *component, unsigned index)
{
    char name[FERRY_NAME_SIZE + 32];
    snprintf(name, sizeof name, "ferry.%u.%s", index, pins.domains[index]->name);
    mca_rcache_base_resources_t resources = {.cache_name = name,
                                             .reg_data = pins.domains[index],
                                             .sizeof_reg = sizeof(struct ferry_registration),
                                             .register_mem = pin_pages,
                                             .deregister_mem = unpin_pages};
    return mca_rcache_base_module_create(component, NULL, &resources);
}

static bool create_caches(const char *component, unsigned count)
{
    for (pins.count = 0; pins.count < count; pins.count++) {
        pins.caches[pins.count] = create_cache(component, pins.count);
        if (!pins.caches[pins.count]) {
            ferry_pins_close();
            return false;
        }
    }
    return true;
}

/* Open MPI's own cache can go stale, so unless the user chose it, it only registers and keeps nothing. */
static const char *create_stand_ins(unsigned count)
{
    if (create_caches("ferry", count))
        return "using ferry's";
    pins.flags = MCA_RCACHE_FLAGS_CACHE_BYPASS;
    return create_caches("grdma", count) ? "memory is registered anew for each transfer"
                                         : "large messages are copied";
}

void ferry_pins_open(const struct ferry_rdma *engine)
{
    char component[MCA_BASE_MAX_COMPONENT_NAME_LEN + 1] = "";
    unsigned count = ferry_rdma_domains(engine, pins.domains);
    for (size_t i = 0; i + 1 < sizeof component && !strchr(", ", ferry_btl.settings.rcache[i]); i++)
        component[i] = (char)tolower((unsigned char)ferry_btl.settings.rcache[i]);
    pins.flags = 0;
    if (!create_caches(component, count))
        ferry_log(&ferry_host_log, FERRY_NOTICE,
                  "btl_ferry_rcache: '%s' is not available: expected ferry or grdma, installed and not "
                  "excluded by the "
                  "parameter rcache; %s",
                  ferry_btl.settings.rcache, create_stand_ins(count));
}

void ferry_pins_close(void)
{
    while (pins.count)
        mca_rcache_base_module_destroy(pins.caches[--pins.count]);
}

/* The host's ranks share its devices. No limit stays no limit. */
static uint64_t share_of(uint64_t limit)
{
    return limit ? FERRY_MAX(limit / ferry_host_local_size(), 1) : 0;
}

void ferry_pins_reserve(size_t bytes)
{
    for (unsigned i = 0; i < pins.count; i++) {
        const struct ferry_rcache_extras *extras = ferry_rcache_of(pins.caches[i]);
        const struct ferry_rcache_limits limits = {.most_pins = share_of(pins.domains[i]->most_pins),
                                                   .most_pinned_bytes =
                                                       share_of(pins.domains[i]->most_pinned_bytes),
                                                   .reserved_bytes = (uint64_t)bytes * pins.count,
                                                   .domains = pins.count,
                                                   .on_demand = pins.domains[i]->on_demand};
        if (extras)
            extras->set_limits(pins.caches[i], &limits);
    }
}

bool ferry_pins_evict(void)
{
    bool has_evicted = false;
    for (unsigned i = 0; i < pins.count; i++)
        has_evicted |= pins.caches[i]->rcache_evict && pins.caches[i]->rcache_evict(pins.caches[i]);
    return has_evicted;
}

static void release_first(struct ferry_pinned *pinned, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        pins.caches[i]->rcache_deregister(pins.caches[i], &pinned->registrations[i]->super);
}

void ferry_pin(struct ferry_pinned *pinned)
{
    struct ferry_region *region = &pinned->region;
    region->is_pinned = false;
    if (!region->length || !pins.count)
        return;
    for (unsigned i = 0; i < pins.count; i++) {
        mca_rcache_base_registration_t *found;
        if (pins.caches[i]->rcache_register(pins.caches[i], region->start, region->length, pins.flags,
                                            (int32_t)region->access, &found) != OPAL_SUCCESS) {
            release_first(pinned, i);
            return;
        }
        pinned->registrations[i] = (struct ferry_registration *)found;
        region->keys[i].local = pinned->registrations[i]->pin.local_key;
        region->keys[i].remote = pinned->registrations[i]->pin.remote_key;
    }
    region->is_pinned = true;
}

void ferry_unpin(struct ferry_pinned *pinned)
{
    if (pinned->region.is_pinned)
        release_first(pinned, pins.count);
    pinned->region.is_pinned = false;
}

uint64_t ferry_pins_nanoseconds(void)
{
    return __atomic_load_n(&pins.nanoseconds, __ATOMIC_RELAXED);
}

bool ferry_pins_describe(char *text, size_t size)
{
    struct ferry_rcache_counters counters;
    char watch[FERRY_WHY_SIZE];
    const struct ferry_rcache_extras *extras = pins.count ? ferry_rcache_of(pins.caches[0]) : NULL;
    if (!extras)
        return false;
    extras->read_counters(&counters);
    extras->describe(pins.caches[0], watch, sizeof watch);
    snprintf(text, size,
             "%" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " evictions, %" PRIu64 " failures, %s",
             counters.hits, counters.misses, counters.evictions, counters.failures, watch);
    return true;
}
