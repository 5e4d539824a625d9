/* SPDX-License-Identifier: BSD-3-Clause */
/* The manager that connects through librdmacm.
 *
 * On iWARP librdmacm owns the queue pair. On InfiniBand and RoCE it only carries the handshake and finds the
 * path: left to itself it would impose the caller's MTU and an RNR timer of 655 ms, and could not join the
 * two queue pairs of XRC. */
#include "btl/verbs/queue_pair.h"

#include <endian.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

enum { PORTS_TO_TRY = 1024, MOST_BACKLOG = 1024 };

/* InfiniBand's reasons for a rejection. */
enum { REJECT_NO_LISTENER = 8, REJECT_STALE_CONNECTION = 10 };

struct ferry_rdmacm {
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener;
    struct ferry_list lingering;
};

/* The private data of a request, an acceptance and a rejection. */
struct greeting {
    uint16_t layout;
    uint8_t has_hello, unused;
    uint32_t receiver; /* queue pair number */
    struct ferry_hello_bytes hello;
};

_Static_assert(sizeof(struct greeting) == 56, "InfiniBand carries no more in a request");

/* What is kept of an event, which is acknowledged at once so that its id can be destroyed. */
struct event {
    struct ferry_call call;
    struct rdma_cm_id *id;
    enum rdma_cm_event_type type;
    int status;
    bool is_greeted;
    struct greeting greeting;
};

static struct greeting greeting_with(const struct ferry_hello_bytes *hello, uint32_t receiver)
{
    struct greeting greeting = {
        .layout = htole16(FERRY_VERBS_LAYOUT), .has_hello = hello != NULL, .receiver = htole32(receiver)};
    if (hello)
        greeting.hello = *hello;
    return greeting;
}

static struct rdma_conn_param parameters_for(const struct ferry_connection *connection,
                                             const struct greeting *greeting)
{
    return (struct rdma_conn_param){
        .private_data = greeting,
        .private_data_len = sizeof *greeting,
        .responder_resources = ferry_connection_read_depth(connection),
        .initiator_depth = ferry_connection_read_depth(connection),
        .retry_count = (uint8_t)connection->rail->settings->ib_retry_count,
        .rnr_retry_count = 7,
        .srq = connection->rail->base.shared != NULL,
        .qp_num = connection->base.send_queue->qp_num,
    };
}

/* Only iWARP and a path record use it; on RoCE the queue pair's route has its own. */
static void set_traffic_class(const struct ferry_verbs_rail *rail, struct rdma_cm_id *id)
{
    uint8_t class = (uint8_t)rail->settings->traffic_class;
    if (class && rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &class, sizeof class))
        ferry_log(&rail->log, FERRY_DETAIL, "%s: rdmacm refuses the traffic class", rail->base.name);
}

static bool is_on_port(const struct ferry_verbs_rail *rail, const struct rdma_cm_id *id)
{
    return id->verbs && id->port_num == rail->port.number &&
           !strcmp(ibv_get_device_name(id->verbs->device), rail->port.device_name);
}

/* Returns 0 or an errno. */
static int bind_listener(struct ferry_verbs_rail *rail)
{
    unsigned first = (unsigned)rail->settings->connect_rdmacm_port;
    unsigned last = first ? FERRY_MIN(first + PORTS_TO_TRY - 1, UINT16_MAX) : 0;
    for (unsigned port = first; port <= last; port++) {
        union ferry_socket_address address;
        ferry_ip_to_socket(&rail->port.ip, (uint16_t)port, &address);
        if (!rdma_bind_addr(rail->rdmacm->listener, &address.any))
            return is_on_port(rail, rail->rdmacm->listener) ? 0 : ENODEV;
        if (errno != EADDRINUSE)
            break;
    }
    return errno;
}

static bool open_manager(struct ferry_verbs_rail *rail, char *why)
{
    struct ferry_rdmacm *manager = rail->rdmacm = calloc(1, sizeof *manager);
    if (!manager)
        return ferry_call_failed(why, "calloc", ENOMEM);
    ferry_list_init(&manager->lingering);
    manager->channel = rdma_create_event_channel();
    if (!manager->channel)
        return ferry_call_failed(why, "opening rdmacm, which needs the module rdma_ucm,", errno);
    int error = ferry_rail_watch(rail, manager->channel->fd);
    if (error)
        return ferry_call_failed(why, "watching for events", error);
    if (rdma_create_id(manager->channel, &manager->listener, NULL, RDMA_PS_TCP))
        return ferry_call_failed(why, "rdma_create_id", errno);
    set_traffic_class(rail, manager->listener);
    if ((error = bind_listener(rail)))
        return ferry_call_failed(why, "rdma_bind_addr", error);
    if (rdma_listen(manager->listener, MOST_BACKLOG))
        return ferry_call_failed(why, "rdma_listen", errno);
    rail->address.rdmacm_port = be16toh(rdma_get_src_port(manager->listener));
    return true;
}

static void release(struct ferry_connection *connection)
{
    ferry_list_remove(&connection->cm.link);
    ferry_queue_pair_destroy(connection);
    if (connection->cm.id)
        rdma_destroy_id(connection->cm.id);
    ferry_connection_free(connection);
}

/* The listener goes first, which answers any peer that waits for this rank as this rank may wait for it. */
static void close_manager(struct ferry_verbs_rail *rail)
{
    struct ferry_rdmacm *manager = rail->rdmacm;
    if (!manager)
        return;
    if (manager->listener)
        rdma_destroy_id(manager->listener);
    for (struct ferry_list *node; (node = ferry_list_take(&manager->lingering));)
        release(FERRY_CONTAINER(node, struct ferry_connection, cm.link));
    if (manager->channel)
        rdma_destroy_event_channel(manager->channel);
    free(manager);
    rail->rdmacm = NULL;
}

static int resolve_timeout(const struct ferry_connection *connection)
{
    return (int)connection->rail->settings->connect_rdmacm_resolve_timeout;
}

static void dial(struct ferry_connection *connection)
{
    struct ferry_verbs_rail *rail = connection->rail;
    union ferry_socket_address from, to;
    ferry_list_init(&connection->cm.link);
    if (rdma_create_id(rail->rdmacm->channel, &connection->cm.id, connection, RDMA_PS_TCP)) {
        ferry_connection_fail(connection, "rdma_create_id", errno);
        return;
    }
    set_traffic_class(rail, connection->cm.id);
    ferry_ip_to_socket(&rail->port.ip, 0, &from);
    ferry_ip_to_socket(&connection->remote.ip, connection->remote.rdmacm_port, &to);
    if (rdma_resolve_addr(connection->cm.id, &from.any, &to.any, resolve_timeout(connection)))
        ferry_connection_fail(connection, "rdma_resolve_addr", errno);
}

static void find_route(struct ferry_connection *connection)
{
    if (connection->rail->adapter->is_iwarp && connection->cm.id->verbs != connection->rail->adapter->context)
        ferry_connection_lose(connection, FERRY_LOSS_UNREACHABLE,
                              "the route to the peer leaves by another device");
    else if (rdma_resolve_route(connection->cm.id, resolve_timeout(connection)))
        ferry_connection_fail(connection, "rdma_resolve_route", errno);
}

/* Soft iWARP makes its TCP connection inside rdma_connect, which must not be left to wait on a dead link. */
static void send_request(struct ferry_connection *connection)
{
    if (!ferry_rail_has_link(connection->rail)) {
        ferry_connection_lose(connection, FERRY_LOSS_UNREACHABLE, "the link is down");
        return;
    }
    if (!ferry_queue_pair_create(connection))
        return;
    struct greeting greeting = greeting_with(&connection->hello, connection->base.receive_number);
    struct rdma_conn_param parameters = parameters_for(connection, &greeting);
    connection->cm.awaits_answer = !rdma_connect(connection->cm.id, &parameters);
    if (!connection->cm.awaits_answer)
        ferry_connection_fail(connection, "rdma_connect", errno);
}

static bool query_step(struct ferry_connection *connection, enum ibv_qp_state state,
                       struct ibv_qp_attr *attributes)
{
    int mask;
    *attributes = (struct ibv_qp_attr){.qp_state = state};
    return !rdma_init_qp_attr(connection->cm.id, attributes, &mask) ||
           ferry_connection_fail(connection, "rdma_init_qp_attr", errno);
}

/* InfiniBand takes the route of the path record. RoCE keeps the GID that the survey chose. */
static bool start_queues(struct ferry_connection *connection, const struct greeting *greeting)
{
    const struct ferry_verbs_rail *rail = connection->rail;
    struct ibv_qp_attr receiving, sending;
    if (!query_step(connection, IBV_QPS_RTR, &receiving) || !query_step(connection, IBV_QPS_RTS, &sending))
        return false;
    struct ferry_path path = {
        .route = ferry_rail_route(rail, &connection->remote),
        .mtu = ferry_connection_mtu(connection),
        .remote_sender = receiving.dest_qp_num,
        .remote_receiver = le32toh(greeting->receiver),
        .send_psn = sending.sq_psn,
        .receive_psn = receiving.rq_psn,
    };
    if (rail->port.fabric == FERRY_FABRIC_INFINIBAND) {
        path.mtu = FERRY_MIN(path.mtu, receiving.path_mtu);
        path.route.dlid = receiving.ah_attr.dlid;
        path.route.static_rate = receiving.ah_attr.static_rate;
        path.route.sl = path.route.sl ? path.route.sl : receiving.ah_attr.sl;
    }
    return ferry_queue_pair_start(connection, &path);
}

static void accept_call(struct ferry_connection *connection, struct ferry_call *call)
{
    const struct event *event = FERRY_CONTAINER(call, struct event, call);
    bool is_iwarp = connection->rail->adapter->is_iwarp;
    ferry_list_init(&connection->cm.link);
    connection->cm.id = event->id;
    connection->cm.id->context = connection;
    connection->cm.owes_answer = true;
    if (!ferry_queue_pair_create(connection) || (!is_iwarp && !start_queues(connection, &event->greeting)))
        return;
    struct greeting greeting = greeting_with(&connection->hello, connection->base.receive_number);
    struct rdma_conn_param parameters = parameters_for(connection, &greeting);
    connection->cm.owes_answer = false;
    if (!rdma_accept(connection->cm.id, &parameters))
        return;
    if (errno == ENOMEM)
        ferry_connection_fail(connection, "rdma_accept", errno);
    else
        ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "the peer had given up before it was answered");
}

/* Always with a greeting, since on iWARP nothing else tells this rejection from the kernel's. */
static void reject(struct rdma_cm_id *id, const struct ferry_hello_bytes *hello)
{
    struct greeting greeting = greeting_with(hello, 0);
    rdma_reject(id, &greeting, sizeof greeting);
}

static void refuse(FERRY_UNUSED struct ferry_verbs_rail *rail, struct ferry_call *call,
                   const struct ferry_hello_bytes *hello)
{
    struct rdma_cm_id *id = FERRY_CONTAINER(call, struct event, call)->id;
    reject(id, hello);
    rdma_destroy_id(id);
}

static bool has_hello(const struct event *event)
{
    return event->is_greeted && event->greeting.has_hello;
}

static void on_answer(struct ferry_connection *connection, const struct event *event)
{
    if (!has_hello(event)) {
        ferry_connection_lose(connection, FERRY_LOSS_GONE, "another program listens at the peer's address");
        return;
    }
    if (!connection->rail->adapter->is_iwarp) {
        if (!start_queues(connection, &event->greeting))
            return;
        connection->cm.is_joined = !rdma_establish(connection->cm.id);
        if (!connection->cm.is_joined) {
            ferry_connection_fail(connection, "rdma_establish", errno);
            return;
        }
    }
    ferry_connection_establish(connection, &event->greeting.hello);
}

/* An arrival stands in for the last leg of the handshake, which may have been lost. iWARP has no such leg. */
static void settle(struct ferry_connection *connection)
{
    if (connection->rail->adapter->is_iwarp && !connection->cm.is_joined)
        return;
    if (!connection->cm.is_joined)
        connection->cm.is_joined = !rdma_notify(connection->cm.id, IBV_EVENT_COMM_EST) || errno == EISCONN;
    ferry_connection_establish(connection, NULL);
}

/* On iWARP the kernel refuses for a listener whose backlog is full. Where nobody listens, an adapter reports
 * a reset, as it does for other faults, and soft iWARP fails rdma_connect itself. */
static void on_rejection(struct ferry_connection *connection, const struct event *event)
{
    if (has_hello(event) && connection->state == FERRY_CALLING)
        ferry_connection_refused(connection, &event->greeting.hello);
    else if (connection->is_caller && event->status == REJECT_NO_LISTENER)
        ferry_connection_lose(connection, FERRY_LOSS_GONE, "nobody listens at the peer's address");
    else if (!event->is_greeted && event->status == -ECONNREFUSED)
        ferry_connection_lose(connection, FERRY_LOSS_SILENCE, "too many calls are waiting for the peer");
    else if (event->status == REJECT_STALE_CONNECTION)
        ferry_connection_lose(connection, FERRY_LOSS_SILENCE,
                              "the peer still remembers an earlier connection");
    else
        ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "the peer dropped the attempt to connect");
}

static void on_error(struct ferry_connection *connection, const struct event *event)
{
    bool timed_out = event->status == -ETIMEDOUT;
    if (!ferry_rail_has_link(connection->rail) || !connection->rail->base.is_up)
        ferry_connection_lose(connection, FERRY_LOSS_UNREACHABLE, "the link is down");
    else if (event->type == RDMA_CM_EVENT_ADDR_ERROR || event->status == -EHOSTUNREACH ||
             event->status == -ENETUNREACH)
        ferry_connection_lose(connection, FERRY_LOSS_UNREACHABLE,
                              "the peer's IP address does not answer; check links, routes and VLANs");
    else if (event->type == RDMA_CM_EVENT_ROUTE_ERROR)
        ferry_connection_lose(connection, FERRY_LOSS_UNREACHABLE,
                              "the subnet administrator gave no path; check it, or use udcm");
    else if (timed_out || event->type == RDMA_CM_EVENT_UNREACHABLE)
        ferry_connection_lose(connection, FERRY_LOSS_SILENCE, "the peer has not answered rdmacm");
    else
        ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "rdmacm's handshake broke off");
}

static void advance(struct ferry_connection *connection, const struct event *event)
{
    switch (event->type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        find_route(connection);
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        send_request(connection);
        break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
    case RDMA_CM_EVENT_ESTABLISHED:
        if (connection->state == FERRY_CALLING)
            on_answer(connection, event);
        else if (connection->state == FERRY_ANSWERING)
            settle(connection);
        break;
    case RDMA_CM_EVENT_REJECTED:
        on_rejection(connection, event);
        break;
    case RDMA_CM_EVENT_DISCONNECTED:
        ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "the peer disconnected");
        break;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
        on_error(connection, event);
        break;
    default:
        break;
    }
}

static void dispatch(struct ferry_verbs_rail *rail, struct event *event)
{
    struct ferry_connection *connection = event->id->context;
    if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        ferry_rail_die(rail, "the device was removed");
    } else if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        if (has_hello(event))
            rail->base.upcalls->request(&rail->base, &event->call, &event->greeting.hello);
        else
            refuse(rail, &event->call, NULL);
    } else if (connection && event->type != RDMA_CM_EVENT_ADDR_CHANGE) {
        connection->cm.awaits_answer = false;
        connection->cm.is_joined |= event->type == RDMA_CM_EVENT_ESTABLISHED;
        if (!ferry_list_is_empty(&connection->cm.link))
            release(connection);
        else if (ferry_connection_is_live(connection))
            advance(connection, event);
    }
}

static bool service(struct ferry_verbs_rail *rail)
{
    struct rdma_cm_event *raw;
    while (!rdma_get_cm_event(rail->rdmacm->channel, &raw)) {
        struct event event = {{&ferry_rdmacm_manager}, raw->id, raw->event, raw->status, false, {0}};
        if (raw->param.conn.private_data && raw->param.conn.private_data_len >= sizeof event.greeting)
            memcpy(&event.greeting, raw->param.conn.private_data, sizeof event.greeting);
        event.is_greeted = le16toh(event.greeting.layout) == FERRY_VERBS_LAYOUT;
        rdma_ack_cm_event(raw);
        dispatch(rail, &event);
    }
    return errno != EAGAIN && !rail->base.is_dead;
}

static void hang_up(struct ferry_connection *connection)
{
    if (connection->cm.owes_answer)
        reject(connection->cm.id, NULL);
    else if (connection->cm.is_joined)
        rdma_disconnect(connection->cm.id);
}

/* Destroying an iWARP id blocks until its call is answered, which a busy peer may put off for long. */
static void destroy(struct ferry_connection *connection)
{
    if (connection->rail->adapter->is_iwarp && connection->cm.awaits_answer)
        ferry_list_append(&connection->rail->rdmacm->lingering, &connection->cm.link);
    else
        release(connection);
}

const struct ferry_manager ferry_rdmacm_manager = {
    .name = "rdmacm",
    .open = open_manager,
    .close = close_manager,
    .service = service,
    .dial = dial,
    .accept = accept_call,
    .refuse = refuse,
    .heard = settle,
    .hang_up = hang_up,
    .destroy = destroy,
};
