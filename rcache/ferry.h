/* SPDX-License-Identifier: BSD-3-Clause */
/* What ferry's rcache offers beyond Open MPI's interface. Make a module with
 * mca_rcache_base_module_create("ferry", ...), and ask ferry_rcache_of whether it has these extras.
 *
 * The stock calls behave so:
 * - Modules made with the same `cache_name` share one cache, and must have the same `sizeof_reg` and
 * callbacks that can stand in for each other.
 * - `register_mem` is given whole pages, with the rights in reg->access_flags and the bytes behind the base
 *   struct zeroed. It returns OPAL_ERR_OUT_OF_RESOURCE (for ENOMEM, EPERM or EAGAIN) to have the cache evict
 * and try again. After any other error the cache tries once more if it had widened the rights.
 * - Both callbacks run with no lock of the cache held, inside any of its calls and inside opal_progress, and
 *   never in a memory hook.
 * - rcache_register fails with OPAL_ERR_OUT_OF_RESOURCE when a limit leaves no room, or with the callback's
 *   error. It prints nothing. A registration may cover more than was asked, and be in use by several callers.
 * - rcache_evict unpins the idle registration that was used longest ago, and says whether there was one. */
#ifndef FERRY_RCACHE_FERRY_H
#define FERRY_RCACHE_FERRY_H

#include "opal/base/compiler.h"

/* Zero means none, or not known. */
struct ferry_rcache_limits {
    uint64_t most_pins, most_pinned_bytes; /* this rank's share of what the device can hold */
    uint64_t reserved_bytes;               /* of RLIMIT_MEMLOCK, that queues and ferry's own buffers take */
    unsigned domains; /* how many protection domains of this process pin the same user memory */
    bool on_demand;   /* registrations use on-demand paging, so RLIMIT_MEMLOCK does not count them */
};

/* Of all caches in the process. */
struct ferry_rcache_counters {
    uint64_t hits, misses, evictions, pinned_bytes;
    uint64_t invalidations; /* registrations dropped because their pages were released */
    uint64_t uncached;      /* misses on memory whose release cannot be seen */
    uint64_t failures;      /* requests that could not be registered */
};

/* The rest needs "opal/mca/rcache/rcache.h" to have been included. */
#ifdef MCA_RCACHE_H
#include <string.h>

#define FERRY_RCACHE_INTERFACE UINT64_C(0x6665727279520002) /* changes with anything in this file */

struct ferry_rcache_extras {
    /* Call it after making the module, and again whenever `reserved_bytes` has grown. Unless
     * rcache_ferry_size_limit is set, the cache keeps within the device's limits and within three quarters of
     * what the reserved bytes leave of RLIMIT_MEMLOCK. */
    void (*set_limits)(mca_rcache_base_module_t *module, const struct ferry_rcache_limits *limits);
    void (*read_counters)(struct ferry_rcache_counters *counters);
    /* For the report, such as "watched by userfaultfd and memory hooks, limit 6 MiB". */
    void (*describe)(mca_rcache_base_module_t *module, char *text, size_t size);
};

struct ferry_rcache_component {
    mca_rcache_base_component_t super;
    uint64_t interface;
    struct ferry_rcache_extras extras;
};

/* NULL for another cache, and for ferry's from another release. */
static inline const struct ferry_rcache_extras *ferry_rcache_of(const mca_rcache_base_module_t *module)
{
    const mca_rcache_base_component_t *component = module->rcache_component;
    if (!component || strcmp(component->rcache_version.mca_component_name, "ferry") != 0)
        return NULL;
    const struct ferry_rcache_component *own = (const struct ferry_rcache_component *)component;
    return own->interface == FERRY_RCACHE_INTERFACE ? &own->extras : NULL;
}
#endif

#endif
