/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening the chosen ports as rails. */
#include "btl/verbs/rail.h"
#include "btl/verbs/system.h"

#include <errno.h>
#include <stdlib.h>

/* Under this limit, queues of the usual size would leave too little for buffers. */
enum { AMPLE_LOCKED_MEMORY = 4 * FERRY_MIB };

struct device {
    struct ferry_verbs base;
    struct ferry_adapter adapters[FERRY_MAX_RAILS]; /* open if they have a context */
};

bool ferry_verbs_protect_from_fork(const struct ferry_verbs_settings *settings, const struct ferry_log *log,
                                   char *why)
{
    if (!settings->want_fork_support || ibv_is_fork_initialized() != IBV_FORK_DISABLED)
        return true;
    ferry_system_announce_huge_pages();
    int error = ibv_fork_init();
    if (!error)
        return true;
    ferry_because(why,
                  "ibv_fork_init failed (%s), so fork may corrupt transfers; set RDMAV_FORK_SAFE=1, or "
                  "btl_ferry_want_fork_support to 0 if the job never forks",
                  strerror(error));
    bool is_required = settings->want_fork_support > 0;
    ferry_log(log, is_required ? FERRY_ERROR : FERRY_NOTICE, "%s", why);
    return !is_required;
}

static struct ferry_adapter *adapter_for(struct device *device, const struct ferry_verbs_port *port,
                                         const struct ferry_verbs_plan *plan, char *why)
{
    struct ferry_adapter *adapter = device->adapters;
    while (adapter->context && strcmp(adapter->domain.name, port->device_name))
        adapter++;
    return adapter->context || ferry_adapter_open(adapter, port, plan, why) ? adapter : NULL;
}

static bool open_within_limit(struct ferry_verbs_rail *rail, struct ferry_adapter *adapter,
                              const struct ferry_verbs_port *port, const struct ferry_verbs_plan *plan,
                              char *why)
{
    if (ferry_system_lock_limit() >= AMPLE_LOCKED_MEMORY) {
        if (ferry_rail_open(rail, adapter, port, plan, false, why))
            return true;
        if (errno != ENOMEM && errno != EPERM)
            return false;
    }
    ferry_log(&plan->log, FERRY_DETAIL, "%s uses small queues, since little memory may be locked",
              port->name);
    return ferry_rail_open(rail, adapter, port, plan, true, why);
}

static struct ferry_rail *add_rail(struct device *device, const struct ferry_verbs_port *port,
                                   const struct ferry_verbs_plan *plan, char *why)
{
    struct ferry_adapter *adapter = adapter_for(device, port, plan, why);
    if (!adapter)
        return NULL;
    struct ferry_verbs_rail *rail = malloc(sizeof *rail);
    if (!rail)
        ferry_because(why, "out of memory");
    if (!rail || !open_within_limit(rail, adapter, port, plan, why)) {
        free(rail);
        return NULL;
    }
    adapter->rails[device->base.rail_count] = rail;
    device->base.rails[device->base.rail_count++] = &rail->base;
    rail->base.is_near = port->distance == ferry_verbs_rail_of(device->base.rails[0])->port.distance;
    return &rail->base;
}

struct ferry_verbs *ferry_verbs_open(const struct ferry_verbs_survey *survey,
                                     const struct ferry_verbs_plan *plan, char *why)
{
    if (!survey->chosen_count) {
        ferry_because(why, "%s", survey->why);
        return NULL;
    }
    if (!ferry_verbs_protect_from_fork(plan->settings, &plan->log, why))
        return NULL;
    struct device *device = calloc(1, sizeof *device);
    if (!device) {
        ferry_because(why, "out of memory");
        return NULL;
    }
    struct ferry_verbs_plan own = *plan;
    for (unsigned i = 0; i < survey->chosen_count; i++) {
        char cause[FERRY_WHY_SIZE];
        own.seed = own.seed * UINT64_C(6364136223846793005) + 1;
        if (add_rail(device, &survey->ports[i], &own, cause))
            continue;
        ferry_because(why, "%s: %s", survey->ports[i].name, cause);
        ferry_log(&plan->log, FERRY_NOTICE, "%s cannot be used: %s", survey->ports[i].name, cause);
    }
    if (device->base.rail_count)
        return &device->base;
    ferry_verbs_close(&device->base);
    return NULL;
}

void ferry_verbs_close(struct ferry_verbs *verbs)
{
    struct device *device = FERRY_CONTAINER(verbs, struct device, base);
    for (unsigned i = 0; i < verbs->rail_count; i++) {
        ferry_rail_close(verbs->rails[i]);
        free(ferry_verbs_rail_of(verbs->rails[i]));
    }
    for (size_t i = 0; i < FERRY_MAX_RAILS; i++)
        if (device->adapters[i].context)
            ferry_adapter_close(&device->adapters[i]);
    free(device);
}
