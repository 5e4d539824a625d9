/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/adapter.h"

#include "btl/verbs/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool ferry_call_failed(char *why, const char *call, int error)
{
    uint64_t limit = ferry_system_lock_limit();
    if ((error == ENOMEM || error == EPERM) && limit != UINT64_MAX)
        ferry_because(why,
                      "%s failed (%s) with locked memory limited to %llu KiB; ferry needs about 1024, so "
                      "raise it with ulimit -l or in limits.conf",
                      call, strerror(error), (unsigned long long)limit / FERRY_KIB);
    else
        ferry_because(why, "%s failed (%s)%s", call, strerror(error),
                      error == EMFILE ? "; raise ulimit -n" : "");
    errno = error;
    return false;
}

static unsigned rights_for(const struct ferry_adapter *adapter, unsigned access, bool is_user)
{
    unsigned rights = 0;
    if (access & FERRY_ACCESS_LOCAL_WRITE)
        rights |= IBV_ACCESS_LOCAL_WRITE | (adapter->is_iwarp && is_user ? IBV_ACCESS_REMOTE_WRITE : 0);
    if (access & FERRY_ACCESS_REMOTE_READ)
        rights |= IBV_ACCESS_REMOTE_READ;
    if (access & FERRY_ACCESS_REMOTE_WRITE)
        rights |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    if (access & FERRY_ACCESS_REMOTE_ATOMIC && adapter->has_atomics)
        rights |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    return rights | (adapter->domain.on_demand && is_user ? IBV_ACCESS_ON_DEMAND : 0);
}

static int pin_memory(struct ferry_domain *domain, void *start, size_t length, unsigned access, bool is_user,
                      struct ferry_pin *pin)
{
    struct ferry_adapter *adapter = FERRY_CONTAINER(domain, struct ferry_adapter, domain);
    if (!length)
        return EINVAL;
    ferry_preset_errno();
    struct ibv_mr *region = ibv_reg_mr(adapter->pd, start, length, rights_for(adapter, access, is_user));
    if (!region)
        return errno;
    *pin = (struct ferry_pin){region, region->lkey, region->rkey};
    return 0;
}

static void unpin_memory(FERRY_UNUSED struct ferry_domain *domain, struct ferry_pin *pin)
{
    ibv_dereg_mr(pin->handle);
}

static struct ibv_context *open_context(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
    if (!devices)
        return NULL;
    while (*device && strcmp(ibv_get_device_name(*device), name))
        device++;
    struct ibv_context *context = *device ? ibv_open_device(*device) : NULL;
    int error = *device ? errno : ENODEV;
    ibv_free_device_list(devices);
    errno = error;
    return context;
}

/* An iWARP queue pair must come from the context of its connection's id. */
static struct ibv_context *borrow_context(const char *name)
{
    struct ibv_context **contexts = rdma_get_devices(NULL), *found = NULL;
    if (!contexts)
        return NULL;
    for (struct ibv_context **context = contexts; *context; context++)
        if (!strcmp(ibv_get_device_name((*context)->device), name))
            found = *context;
    rdma_free_devices(contexts);
    errno = ENODEV;
    return found;
}

static bool can_page_on_demand(const struct ferry_adapter *adapter, const struct ferry_verbs_plan *plan)
{
    struct ibv_device_attr_ex attributes;
    uint32_t needed = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                      (adapter->has_atomics ? IBV_ODP_SUPPORT_ATOMIC : 0);
    if (!ibv_query_device_ex(adapter->context, NULL, &attributes) &&
        attributes.odp_caps.general_caps & IBV_ODP_SUPPORT &&
        (attributes.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed &&
        (plan->queues.kind != FERRY_QUEUE_XRC || (attributes.xrc_odp_caps & needed) == needed))
        return true;
    ferry_log(&plan->log, FERRY_NOTICE,
              "%s has no on-demand paging, so btl_ferry_on_demand_paging is ignored", adapter->domain.name);
    return false;
}

/* Adapters that can only answer big-endian report no atomics, or in an old vendor stack a level of their own.
 */
static bool has_exact_atomics(const struct ferry_verbs_port *port)
{
    return port->fabric != FERRY_FABRIC_IWARP &&
           (port->device.atomic_cap == IBV_ATOMIC_HCA || port->device.atomic_cap == IBV_ATOMIC_GLOB);
}

bool ferry_adapter_open(struct ferry_adapter *adapter, const struct ferry_verbs_port *port,
                        const struct ferry_verbs_plan *plan, char *why)
{
    *adapter = (struct ferry_adapter){.domain = {.pin = pin_memory,
                                                 .unpin = unpin_memory,
                                                 .most_pins = (uint64_t)FERRY_MAX(port->device.max_mr, 0),
                                                 .numa_node = port->numa_node},
                                      .is_iwarp = port->fabric == FERRY_FABRIC_IWARP,
                                      .has_atomics = has_exact_atomics(port)};
    memcpy(adapter->domain.name, port->device_name, sizeof adapter->domain.name);
    adapter->context = (adapter->is_iwarp ? borrow_context : open_context)(port->device_name);
    if (!adapter->context)
        return ferry_call_failed(why, "opening the device", errno);
    ferry_preset_errno();
    adapter->pd = ibv_alloc_pd(adapter->context);
    if (!adapter->pd) {
        ferry_call_failed(why, "ibv_alloc_pd", errno);
        ferry_adapter_close(adapter);
        return false;
    }
    adapter->domain.on_demand = plan->settings->on_demand_paging && can_page_on_demand(adapter, plan);
    return true;
}

/* Processes that name the same inode share the domain. */
int ferry_adapter_open_xrc(struct ferry_adapter *adapter, const char *folder)
{
    struct ibv_xrcd_init_attr request = {
        .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1, .oflags = O_CREAT};
    char path[PATH_MAX];
    if (adapter->xrc_domain)
        return 0;
    if (folder) {
        snprintf(path, sizeof path, "%s/ferry-xrc-%s", folder, adapter->domain.name);
        request.fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (request.fd < 0)
            return errno;
    }
    ferry_preset_errno();
    adapter->xrc_domain = ibv_open_xrcd(adapter->context, &request);
    int error = adapter->xrc_domain ? 0 : errno;
    if (request.fd >= 0)
        close(request.fd);
    return error;
}

void ferry_adapter_close(struct ferry_adapter *adapter)
{
    if (adapter->xrc_domain)
        ibv_close_xrcd(adapter->xrc_domain);
    if (adapter->pd)
        ibv_dealloc_pd(adapter->pd);
    if (!adapter->is_iwarp)
        ibv_close_device(adapter->context);
    adapter->context = NULL;
}
