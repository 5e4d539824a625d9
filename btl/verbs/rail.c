/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening, serving and closing a rail. */
#include "btl/verbs/choice.h"
#include "btl/verbs/connection.h"
#include "btl/verbs/queue_pair.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { FRUGAL_SEND_DEPTH = 16, FIRST_PEERS = 16, FRUGAL_FIRST_PEERS = 4, HOP_LIMIT = 64 };

static const struct ferry_manager *const managers[] = {&ferry_rdmacm_manager, &ferry_udcm_manager,
                                                       &ferry_socket_manager};

const struct ferry_manager *ferry_manager_of(unsigned bit)
{
    return managers[ffs((int)bit) - 1];
}

/* splitmix64 */
uint64_t ferry_rail_random(struct ferry_verbs_rail *rail)
{
    uint64_t bits = rail->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

struct ibv_ah_attr ferry_rail_route(const struct ferry_verbs_rail *rail,
                                    const struct ferry_verbs_address *remote)
{
    struct ibv_ah_attr route = {
        .dlid = remote->lid, .sl = (uint8_t)rail->settings->ib_service_level, .port_num = rail->port.number};
    if (rail->port.fabric == FERRY_FABRIC_ROCE)
        route.sl = FERRY_MIN(route.sl, 7);
    if (ferry_address_needs_global_route(&rail->address, remote)) {
        route.is_global = 1;
        route.grh = (struct ibv_global_route){.dgid = remote->gid,
                                              .sgid_index = (uint8_t)rail->port.gid.index,
                                              .hop_limit = HOP_LIMIT,
                                              .traffic_class = (uint8_t)rail->settings->traffic_class};
    }
    return route;
}

int ferry_rail_watch(struct ferry_verbs_rail *rail, int fd)
{
    struct epoll_event readable = {.events = EPOLLIN};
    if (fd < 0)
        return 0;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK))
        return errno;
    if (rail->base.event_fd < 0)
        rail->base.event_fd = epoll_create1(EPOLL_CLOEXEC);
    return rail->base.event_fd < 0 || epoll_ctl(rail->base.event_fd, EPOLL_CTL_ADD, fd, &readable) ? errno
                                                                                                   : 0;
}

static unsigned reach(struct ferry_rail *base, const struct ferry_address *packed, char *why)
{
    struct ferry_verbs_address remote;
    return ferry_address_unpack(packed, &remote, why)
               ? ferry_address_reach(&ferry_verbs_rail_of(base)->address, &remote, why)
               : 0;
}

static bool serve_managers(struct ferry_verbs_rail *rail)
{
    bool is_busy = false;
    for (size_t i = 0; i < FERRY_COUNT_OF(managers); i++)
        if (rail->address.managers >> i & 1)
            is_busy |= managers[i]->service(rail);
    return is_busy;
}

static bool service(struct ferry_rail *base, uint64_t now)
{
    struct ferry_verbs_rail *rail = ferry_verbs_rail_of(base);
    rail->now = now;
    ferry_adapter_read_events(rail->adapter);
    if (ferry_completions_read_events(&rail->completions, ferry_udcm_inbox(rail)))
        ferry_udcm_woken(rail);
    bool is_busy = serve_managers(rail);

    /* The adapter's events were for its other rails too, whose own descriptors are now quiet. */
    for (size_t i = 0; i < FERRY_MAX_RAILS; i++) {
        struct ferry_verbs_rail *sibling = rail->adapter->rails[i];
        if (!sibling)
            continue;
        sibling->now = now;
        ferry_rail_check_port(sibling);
        ferry_timers_run(&sibling->timers, now);
    }
    if (rail->has_new_connections && !rail->handshakes && !rail->is_frugal) {
        rail->has_new_connections = false;
        ferry_completions_grow_ahead(&rail->completions);
    }
    ferry_completions_publish(&rail->completions, base);
    ferry_completions_sweep(&rail->completions);
    return is_busy || ferry_timers_are_pending(&rail->timers);
}

static void arm(struct ferry_rail *base)
{
    ferry_completions_arm(&ferry_verbs_rail_of(base)->completions);
}

static const struct ferry_rail_ops operations = {
    .reach = reach,
    .dial = ferry_connection_dial,
    .accept = ferry_connection_accept,
    .refuse = ferry_connection_refuse,
    .heard = ferry_connection_heard,
    .fence = ferry_connection_fence,
    .is_drained = ferry_connection_is_drained,
    .destroy = ferry_connection_destroy,
    .service = service,
    .arm = arm,
    .watch_shared = ferry_shared_queue_watch,
    .close = ferry_rail_close,
};

/* A power of two, because some drivers round up to one. */
static uint8_t read_depth_of(const struct ferry_verbs_rail *rail)
{
    const struct ibv_device_attr *device = &rail->port.device;
    int most = FERRY_MIN(device->max_qp_rd_atom, device->max_qp_init_rd_atom);
    uint8_t depth = 1;
    while (depth * 2 <= FERRY_MIN(most, rail->settings->read_depth))
        depth *= 2;
    return depth;
}

static uint8_t flags_of(const struct ferry_verbs_rail *rail)
{
    bool has_xrc = rail->port.device.device_cap_flags & IBV_DEVICE_XRC && !rail->adapter->is_iwarp;
    return (uint8_t)((rail->adapter->has_atomics ? FERRY_HAS_ATOMICS : 0) | (has_xrc ? FERRY_SENDS_XRC : 0) |
                     (rail->port.attributes.flags & IBV_QPF_GRH_REQUIRED ? FERRY_NEEDS_GLOBAL_ROUTE : 0) |
                     (rail->settings->allow_different_subnets ? FERRY_CROSSES_SUBNETS : 0));
}

static void describe(struct ferry_verbs_rail *rail)
{
    const struct ferry_verbs_port *port = &rail->port;
    rail->address = (struct ferry_verbs_address){
        .layout = FERRY_VERBS_LAYOUT,
        .fabric = (uint8_t)port->fabric,
        .flags = flags_of(rail),
        .mtu = (uint8_t)port->mtu,
        .read_depth = read_depth_of(rail),
        .gid_type = (uint8_t)port->gid.type,
        .identity = ferry_rail_random(rail),
        .lid = port->attributes.lid,
        .pkey = port->pkey,
        .largest_piece = port->attributes.max_msg_sz ? port->attributes.max_msg_sz : FERRY_MIB,
        .gid = port->gid.gid,
        .ip = port->ip,
        .ip_prefix = port->ip_prefix,
    };
    rail->base = (struct ferry_rail){
        .ops = &operations,
        .domain = &rail->adapter->domain,
        .megabits = port->megabits,
        .is_up = true,
        .needs_watchdog = rail->adapter->is_iwarp,
        .has_atomics = rail->adapter->has_atomics,
        .atomics_global = rail->adapter->has_atomics && port->device.atomic_cap == IBV_ATOMIC_GLOB,
        .event_fd = -1,
    };
    memcpy(rail->base.name, port->name, sizeof rail->base.name);
}

/* Most ranks of a large job talk to few others, so the completion queue starts with room for only some. */
static uint32_t first_entries(const struct ferry_verbs_rail *rail, uint32_t expected_peers,
                              uint32_t shared_depth)
{
    uint32_t peers =
        FERRY_MIN(FERRY_MAX(expected_peers, 2), rail->is_frugal ? FRUGAL_FIRST_PEERS : FIRST_PEERS);
    uint32_t entries = shared_depth + peers * rail->send_depth * (shared_depth ? 1 : 2);
    return rail->is_frugal ? entries : FERRY_MAX(entries, (uint32_t)rail->settings->cq_size);
}

static bool open_queues(struct ferry_verbs_rail *rail, const struct ferry_verbs_plan *plan, char *why)
{
    uint32_t shared_depth = ferry_shared_queue_depth(rail, &plan->queues);
    int error = ferry_completions_open(&rail->completions, rail->adapter->context,
                                       (uint32_t)rail->port.device.max_cqe, shared_depth,
                                       first_entries(rail, plan->expected_peers, shared_depth));
    if (error)
        return ferry_call_failed(why, "creating a completion queue", error);
    ferry_completions_publish(&rail->completions, &rail->base);
    if ((error = ferry_rail_watch(rail, rail->adapter->context->async_fd)) ||
        (error = ferry_rail_watch(rail, rail->completions.channel->fd)))
        return ferry_call_failed(why, "watching for events", error);
    if ((error = ferry_queue_pair_find_inline_size(rail)))
        return ferry_call_failed(why, "creating a reliable queue pair", error);
    if ((error = ferry_shared_queue_open(rail, plan, shared_depth)))
        return ferry_call_failed(why, "ibv_create_srq", error);
    return true;
}

/* TCP is listened on only when it is asked for, or when nothing else works. */
static bool open_managers(struct ferry_verbs_rail *rail, char *why)
{
    unsigned wanted = ferry_settings_managers(rail->settings) & ferry_port_managers(&rail->port);
    for (size_t i = 0; i < FERRY_COUNT_OF(managers); i++) {
        unsigned bit = 1U << i;
        if (!(wanted & bit) ||
            (bit == FERRY_SOCKET && rail->address.managers && !*rail->settings->cpc_include))
            continue;
        if (managers[i]->open(rail, why)) {
            rail->address.managers |= (uint8_t)bit;
            continue;
        }
        int error = errno;
        managers[i]->close(rail);
        ferry_log(&rail->log, FERRY_DETAIL, "%s cannot use %s: %s", rail->base.name, managers[i]->name, why);
        errno = error;
        if (error == ENOMEM && !rail->is_frugal)
            return false;
    }
    return rail->address.managers;
}

bool ferry_rail_open(struct ferry_verbs_rail *rail, struct ferry_adapter *adapter,
                     const struct ferry_verbs_port *port, const struct ferry_verbs_plan *plan, bool is_frugal,
                     char *why)
{
    *rail = (struct ferry_verbs_rail){
        .adapter = adapter,
        .settings = plan->settings,
        .log = plan->log,
        .port = *port,
        .random = plan->seed,
        .is_frugal = is_frugal,
        .send_depth =
            (uint32_t)FERRY_MIN(port->device.max_qp_wr, is_frugal ? FRUGAL_SEND_DEPTH : FERRY_SEND_DEPTH),
    };
    rail->port.gids = NULL;
    rail->port.gid_count = 0;
    ferry_timers_init(&rail->timers);
    ferry_table_init(&rail->unanswered);
    describe(rail);
    if (!open_queues(rail, plan, why) || !open_managers(rail, why)) {
        int error = errno;
        ferry_rail_close(&rail->base);
        errno = error;
        return false;
    }
    ferry_address_pack(&rail->address, &rail->base.address);
    return true;
}

void ferry_rail_close(struct ferry_rail *base)
{
    struct ferry_verbs_rail *rail = ferry_verbs_rail_of(base);
    for (size_t i = 0; i < FERRY_MAX_RAILS; i++)
        if (rail->adapter->rails[i] == rail)
            rail->adapter->rails[i] = NULL;
    for (size_t i = 0; i < FERRY_COUNT_OF(managers); i++)
        managers[i]->close(rail);
    if (base->shared)
        ibv_destroy_srq(base->shared);
    ferry_completions_close(&rail->completions);
    ferry_table_release(&rail->unanswered);
    if (base->event_fd >= 0)
        close(base->event_fd);
    base->shared = NULL;
    base->event_fd = -1;
}
