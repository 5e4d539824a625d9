/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmacm's ids, up to the point of connecting: binding, listening and resolving. IPv4 only. */
#include <arpa/inet.h>

#include "test/model/fabric/cm.h"

#define FIRST_SERVICE 32768U
#define MAX_BACKLOG 1024
#define DEFAULT_ACK_TIMEOUT 18

int fabric_cm_misuse(const struct fabric_id *id, const char *call)
{
    return fabric_cm_result(
        fabric_breach(id->process, FABRIC_RULE_CM_MISUSE, "%s in state %d", call, id->state));
}

static struct ibv_context *library_context(struct fabric_process *process, struct fabric_adapter *adapter)
{
    if (!process->cm_contexts[adapter->index])
        process->cm_contexts[adapter->index] = fabric_context_open(process, adapter);
    return process->cm_contexts[adapter->index];
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
    struct fabric_process *process = fabric_world.current;
    unsigned count = process->host->adapter_count;

    if (num_devices)
        *num_devices = 0;
    if (fabric_call_fails(__func__))
        return fabric_refuse(ENOMEM);
    struct ibv_context **list = fabric_alloc((count + 1) * sizeof(struct ibv_context *));

    for (unsigned i = 0; i < count; i++)
        list[i] = library_context(process, process->host->adapters[i]);
    if (num_devices)
        *num_devices = (int)count;
    process->held[FABRIC_DEVICE_LIST]++;
    return list;
}

void rdma_free_devices(struct ibv_context **list)
{
    fabric_world.current->held[FABRIC_DEVICE_LIST]--;
    fabric_free(list);
}

struct fabric_id *fabric_id_create(struct rdma_event_channel *channel, void *context)
{
    struct fabric_id *id = fabric_alloc(sizeof(*id));

    id->rdma =
        (struct rdma_cm_id){.channel = channel, .context = context, .ps = RDMA_PS_TCP, .qp_type = IBV_QPT_RC};
    id->process = ((struct fabric_cm_channel *)channel)->process;
    id->process->held[FABRIC_CM_ID]++;
    id->number = fabric_table_add(&fabric_world.ids, id);
    id->own.psn = (uint32_t)fabric_random(FABRIC_24_BITS);
    id->own.ack_timeout = DEFAULT_ACK_TIMEOUT;
    ((struct fabric_cm_channel *)channel)->ids++;
    return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
                   enum rdma_port_space ps)
{
    if (!channel || ps != RDMA_PS_TCP)
        return fabric_cm_result(EOPNOTSUPP);
    if (fabric_call_fails(__func__))
        return fabric_cm_result(ENOMEM);
    *id = &fabric_id_create(channel, context)->rdma;
    return 0;
}

void fabric_id_destroy(struct fabric_id *id)
{
    fabric_id_hang_up(id);
    fabric_cm_forget_events(id);
    if (id->is_bound)
        LIST_REMOVE(id, bound_link);
    if (id->qp)
        id->qp->id = NULL;
    ((struct fabric_cm_channel *)id->rdma.channel)->ids--;
    id->process->held[FABRIC_CM_ID]--;
    fabric_world.ids.entries[id->number].object = NULL; /* and the number is not used again */
    fabric_free(id);
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (own->unacked)
        return fabric_cm_result(fabric_breach(own->process, FABRIC_RULE_UNACKED_EVENT, "%s", __func__));
    if (id->qp && own->qp)
        fabric_breach(own->process, FABRIC_RULE_TEARDOWN_ORDER, "%s before its queue pair", __func__);
    fabric_id_destroy(own);
    return fabric_cm_result(fabric_call_fails(__func__) ? EIO : 0);
}

void fabric_id_attach(struct fabric_id *id, struct fabric_port *port)
{
    id->port = port;
    id->rdma.verbs = library_context(id->process, port->adapter);
    id->rdma.port_num = port->number;
    id->rdma.route.addr.src_sin = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(id->service), .sin_addr = fabric_port_ip(port)};
}

/* Only listeners and ids bound to a chosen port are listed, since chance ports never collide. */
static struct fabric_id *find_bound(struct fabric_host *host, const struct fabric_port *port,
                                    uint16_t service)
{
    struct fabric_id *id;

    LIST_FOREACH(id, &host->bound, bound_link)
    if (id->service == service && !id->process->dead && (!id->port || !port || id->port == port))
        break;
    return id;
}

struct fabric_id *fabric_id_listening(struct fabric_port *port, uint16_t service)
{
    struct fabric_id *id = find_bound(port->adapter->host, port, service);

    return id && id->state == FABRIC_ID_LISTENING ? id : NULL;
}

static void list_as_bound(struct fabric_id *id)
{
    if (!id->is_bound)
        LIST_INSERT_HEAD(&id->process->host->bound, id, bound_link);
    id->is_bound = true;
}

static int bind_to(struct fabric_id *id, const struct sockaddr *address)
{
    const struct sockaddr_in *ip = (const struct sockaddr_in *)(const void *)address;
    struct fabric_host *host = id->process->host;

    if (address->sa_family != AF_INET)
        return EADDRNOTAVAIL;
    struct fabric_port *port = fabric_port_by_ip(ip->sin_addr);

    if (ntohl(ip->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET)
        return fabric_breach(id->process, FABRIC_RULE_ADDRESS, "the loopback address binds to any device");
    if (ip->sin_addr.s_addr != htonl(INADDR_ANY) && (!port || port->adapter->host != host))
        return ENODEV;
    if (ip->sin_port && find_bound(host, port, ntohs(ip->sin_port)))
        return EADDRINUSE;
    id->service =
        ip->sin_port ? ntohs(ip->sin_port) : (uint16_t)(FIRST_SERVICE + host->next_service++ % FIRST_SERVICE);
    id->state = FABRIC_ID_BOUND;
    if (ip->sin_port)
        list_as_bound(id);
    if (port)
        fabric_id_attach(id, port);
    return 0;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (own->state != FABRIC_ID_IDLE)
        return fabric_cm_misuse(own, __func__);
    return fabric_cm_result(fabric_call_fails(__func__) ? EADDRNOTAVAIL : bind_to(own, addr));
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (own->state != FABRIC_ID_BOUND)
        return fabric_cm_misuse(own, __func__);
    if (fabric_call_fails(__func__))
        return fabric_cm_result(EADDRINUSE);
    unsigned most = fabric_world.most_backlog ? fabric_world.most_backlog : MAX_BACKLOG;

    own->backlog = backlog > 0 && (unsigned)backlog < most ? (unsigned)backlog : most;
    own->state = FABRIC_ID_LISTENING;
    list_as_bound(own);
    return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return htons(((struct fabric_id *)id)->service);
}

static void found(struct fabric_timer *timer)
{
    struct fabric_id *id = FABRIC_OWNER(timer, struct fabric_id, timer);
    bool route = id->state == FABRIC_ID_FINDING_ROUTE;

    id->state = route ? FABRIC_ID_HAS_ROUTE : FABRIC_ID_HAS_ADDRESS;
    fabric_cm_raise(id, route ? RDMA_CM_EVENT_ROUTE_RESOLVED : RDMA_CM_EVENT_ADDR_RESOLVED, 0, NULL);
}

static void not_found(struct fabric_timer *timer)
{
    struct fabric_id *id = FABRIC_OWNER(timer, struct fabric_id, timer);
    bool route = id->state == FABRIC_ID_FINDING_ROUTE;

    id->state = route ? FABRIC_ID_HAS_ADDRESS : FABRIC_ID_BOUND;
    fabric_cm_raise(id, route ? RDMA_CM_EVENT_ROUTE_ERROR : RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT, NULL);
}

/* A query is a connection message like any other, and one that is lost costs the whole time-out. */
static void query(struct fabric_id *id, enum fabric_id_state state, int timeout_ms)
{
    uint64_t delays[2] = {fabric_latency()};
    uint64_t timeout = (uint64_t)timeout_ms * FABRIC_MS;
    bool instant = state == FABRIC_ID_FINDING_ROUTE && id->port->adapter->profile->wire != FABRIC_INFINIBAND;
    bool answered = instant || (id->port && fabric_ports_linked(id->port, id->peer_port) &&
                                fabric_message_copies(delays) && delays[0] < timeout);

    id->state = state;
    id->timer.fire = answered ? found : not_found;
    fabric_timer_start(&id->timer, answered ? delays[0] : timeout);
}

static void choose_source(struct fabric_id *id)
{
    struct fabric_port *port;

    for (unsigned i = 0; !id->port && (port = fabric_host_port(id->process->host, i)); i++)
        if (id->peer_port && fabric_port_has_ip(port) && port->network == id->peer_port->network)
            fabric_id_attach(id, port);
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
                      int timeout_ms)
{
    struct fabric_id *own = (struct fabric_id *)id;
    const struct sockaddr_in *destination = (const struct sockaddr_in *)(void *)dst_addr;

    if (own->state > FABRIC_ID_BOUND || timeout_ms <= 0)
        return fabric_cm_misuse(own, __func__);
    if (fabric_call_fails(__func__))
        return fabric_cm_result(ENOMEM);
    if (dst_addr->sa_family != AF_INET)
        return fabric_cm_result(EADDRNOTAVAIL);
    int error = src_addr && own->state == FABRIC_ID_IDLE ? bind_to(own, src_addr) : 0;

    if (error)
        return fabric_cm_result(error);
    id->route.addr.dst_sin = *destination;
    own->peer_port = fabric_port_by_ip(destination->sin_addr);
    own->peer_service = ntohs(destination->sin_port);
    choose_source(own);
    query(own, FABRIC_ID_FINDING_ADDRESS, timeout_ms);
    return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (own->state != FABRIC_ID_HAS_ADDRESS || timeout_ms <= 0)
        return fabric_cm_misuse(own, __func__);
    if (fabric_call_fails(__func__))
        return fabric_cm_result(ENOMEM);
    query(own, FABRIC_ID_FINDING_ROUTE, timeout_ms);
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
    struct fabric_id *own = (struct fabric_id *)id;

    if (level != RDMA_OPTION_ID || (optname != RDMA_OPTION_ID_TOS && optname != RDMA_OPTION_ID_ACK_TIMEOUT))
        return fabric_cm_result(ENOSYS);
    /* Both go into the path, so setting them after it is resolved has no effect. */
    if (optlen != 1 || (own->state > FABRIC_ID_HAS_ADDRESS && !own->is_passive))
        return fabric_cm_misuse(own, __func__);
    if (fabric_call_fails(__func__))
        return fabric_cm_result(ENOSYS);
    *(optname == RDMA_OPTION_ID_TOS ? &own->tos : &own->own.ack_timeout) = *(uint8_t *)optval;
    return 0;
}
