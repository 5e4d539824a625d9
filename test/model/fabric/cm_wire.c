/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the kernels say to each other. On InfiniBand and RoCE each leg is a datagram, sent again every 4.3
 * seconds until it is answered. On iWARP the legs ride on TCP, so a loss is only a delay.
 */
#include "test/model/fabric/cm.h"

#define RESEND_INTERVAL (UINT64_C(4096) << 20)
#define TRIES 16
#define TCP_RESEND (200 * FABRIC_MS)

static void arrive(struct fabric_timer *timer);

struct fabric_leg fabric_leg_from(const struct fabric_id *id, enum fabric_leg_kind kind)
{
    return (struct fabric_leg){.kind = kind,
                               .from = id->port,
                               .to = id->peer_port,
                               .sender = id->number,
                               .receiver = id->peer,
                               .service = id->peer_service,
                               .reason = FABRIC_BY_PEER,
                               .offer = id->own};
}

static bool rides_tcp(const struct fabric_leg *leg)
{
    return leg->from->adapter->profile->wire == FABRIC_IWARP;
}

void fabric_leg_send(const struct fabric_leg *leg)
{
    uint64_t delays[2];
    unsigned copies = fabric_message_copies(delays);

    if (rides_tcp(leg)) {
        delays[0] = copies ? delays[0] : TCP_RESEND;
        copies = 1;
    }
    while (copies--) {
        struct fabric_leg *copy = fabric_alloc(sizeof(*copy));

        *copy = *leg;
        copy->timer = (struct fabric_timer){.fire = arrive};
        fabric_timer_start(&copy->timer, delays[copies]);
    }
}

void fabric_id_enter(struct fabric_id *id, enum fabric_id_state state)
{
    fabric_timer_stop(&id->timer);
    fabric_free(id->unanswered);
    id->unanswered = NULL;
    id->state = state;
}

static void resend(struct fabric_timer *timer)
{
    struct fabric_id *id = FABRIC_OWNER(timer, struct fabric_id, timer);
    bool leaving = id->state == FABRIC_ID_DISCONNECT_SENT;

    if (id->tries++ == TRIES) {
        fabric_id_enter(id, FABRIC_ID_CLOSED);
        fabric_cm_raise(id, leaving ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
                        NULL);
        return;
    }
    if (id->tries == 1 || !rides_tcp(id->unanswered))
        fabric_leg_send(id->unanswered);
    fabric_timer_start(timer, RESEND_INTERVAL);
}

void fabric_leg_insist(struct fabric_id *id, const struct fabric_leg *leg)
{
    id->unanswered = fabric_alloc(sizeof(*leg));
    *id->unanswered = *leg;
    id->tries = 0;
    id->timer.fire = resend;
    resend(&id->timer);
}

static void answer(const struct fabric_leg *leg, enum fabric_leg_kind kind, int reason)
{
    fabric_leg_send(&(struct fabric_leg){.kind = kind,
                                         .from = leg->to,
                                         .to = leg->from,
                                         .sender = leg->receiver,
                                         .receiver = leg->sender,
                                         .reason = reason});
}

/* The id that a caller's request has made, if it is still there. The model's table remembers it. */
static struct fabric_id *callee_of(uint32_t caller)
{
    return fabric_table_find(&fabric_world.ids, fabric_world.ids.entries[caller].partner);
}

static void offer_to_listener(struct fabric_id *listener, const struct fabric_leg *leg)
{
    struct fabric_id *id = fabric_id_create(listener->rdma.channel, listener->rdma.context);

    id->service = listener->service;
    fabric_id_attach(id, leg->to);
    id->rdma.route.addr.dst_sin =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = fabric_port_ip(leg->from)};
    id->state = FABRIC_ID_REQUEST_HEARD;
    id->is_passive = true;
    id->peer = leg->sender;
    id->peer_port = leg->from;
    id->theirs = leg->offer;
    fabric_world.ids.entries[leg->sender].partner = id->number;

    struct fabric_cm_event *event = fabric_cm_raise(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0, leg);

    event->rdma.listen_id = &listener->rdma;
    event->account = listener;
    listener->waiting_requests++;
}

/* A queue pair number that was in use a moment ago can still be in the listener's time-wait. */
static bool seems_stale(const struct fabric_leg *leg)
{
    const struct fabric_qp *qp = fabric_qp_find(leg->from->adapter, leg->offer.qpn);

    return !rides_tcp(leg) && qp && qp->recycled && fabric_chance(3);
}

static void on_request(const struct fabric_leg *leg)
{
    struct fabric_id *listener = fabric_id_listening(leg->to, leg->service);
    struct fabric_id *callee = callee_of(leg->sender);

    if (callee) {
        if (callee->state == FABRIC_ID_REPLY_SENT)
            fabric_leg_send(callee->unanswered);
        else if (callee->state == FABRIC_ID_CLOSED)
            answer(leg, FABRIC_LEG_REJECT, FABRIC_STALE);
    } else if (!listener) {
        answer(leg, FABRIC_LEG_REJECT, FABRIC_NO_LISTENER);
    } else if (seems_stale(leg)) {
        answer(leg, FABRIC_LEG_REJECT, FABRIC_STALE);
    } else if (listener->waiting_requests < listener->backlog) {
        offer_to_listener(listener, leg);
    } else if (rides_tcp(leg)) {
        answer(leg, FABRIC_LEG_REJECT, FABRIC_BY_PEER);
    }
}

static void on_reply(struct fabric_id *id, const struct fabric_leg *leg)
{
    if (!id || id->state != FABRIC_ID_REQUEST_SENT) {
        if (id && id->state == FABRIC_ID_ESTABLISHED && id->peer == leg->sender)
            answer(leg, FABRIC_LEG_READY, 0);
        else if (rides_tcp(leg))
            answer(leg, FABRIC_LEG_DISCONNECT, 0);
        return;
    }
    id->peer = leg->sender;
    id->theirs = leg->offer;
    if (!rides_tcp(leg)) {
        fabric_id_enter(id, FABRIC_ID_REPLY_HEARD);
        fabric_cm_raise(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, leg);
    } else if (fabric_cm_start_qp(id) == 0) {
        fabric_id_enter(id, FABRIC_ID_ESTABLISHED);
        fabric_cm_raise(id, RDMA_CM_EVENT_ESTABLISHED, 0, leg);
    } else {
        fabric_id_hang_up(id);
        fabric_cm_raise(id, RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL, NULL);
    }
}

/* An iWARP adapter reports TCP's reset where nobody listens, and a refusal only if a listener sent one. */
static void on_reject(struct fabric_id *id, const struct fabric_leg *leg)
{
    int error = leg->reason == FABRIC_NO_LISTENER ? ECONNRESET : ECONNREFUSED;

    if (id->state < FABRIC_ID_REQUEST_SENT || id->state > FABRIC_ID_ESTABLISHED)
        return;
    fabric_id_enter(id, FABRIC_ID_CLOSED);
    fabric_cm_raise(id, RDMA_CM_EVENT_REJECTED, rides_tcp(leg) ? -error : leg->reason, leg);
}

static void on_disconnect(struct fabric_id *id, const struct fabric_leg *leg)
{
    if (!id || id->state == FABRIC_ID_CLOSED || id->state == FABRIC_ID_DISCONNECT_SENT)
        answer(leg, FABRIC_LEG_DISCONNECTED, 0);
    if (id && (id->state == FABRIC_ID_ESTABLISHED || id->state == FABRIC_ID_REPLY_SENT)) {
        fabric_id_enter(id, FABRIC_ID_DISCONNECT_HEARD);
        fabric_cm_raise(id, RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
    }
}

/* The end of a TCP stream takes the queue pair with it. */
static void on_stream_end(struct fabric_id *id)
{
    bool calling = id->state == FABRIC_ID_REQUEST_SENT;

    if (id->state == FABRIC_ID_CLOSED)
        return;
    if (id->state != FABRIC_ID_REQUEST_HEARD)
        fabric_cm_raise(id, calling ? RDMA_CM_EVENT_REJECTED : RDMA_CM_EVENT_DISCONNECTED,
                        calling ? -ECONNRESET : 0, NULL);
    fabric_id_enter(id, FABRIC_ID_CLOSED);
    if (id->qp)
        fabric_qp_enter_error(id->qp);
}

static void dispatch(const struct fabric_leg *leg)
{
    /* A caller that gives up before the reply knows no id at the other end. */
    struct fabric_id *id =
        leg->receiver ? fabric_table_find(&fabric_world.ids, leg->receiver) : callee_of(leg->sender);

    if (id && leg->kind != FABRIC_LEG_REPLY && id->peer && id->peer != leg->sender)
        id = NULL;
    if (leg->kind == FABRIC_LEG_REQUEST) {
        on_request(leg);
    } else if (leg->kind == FABRIC_LEG_REPLY) {
        on_reply(id, leg);
    } else if (leg->kind == FABRIC_LEG_DISCONNECT && !rides_tcp(leg)) {
        on_disconnect(id, leg);
    } else if (!id) {
        return;
    } else if (leg->kind == FABRIC_LEG_DISCONNECT) {
        on_stream_end(id);
    } else if (leg->kind == FABRIC_LEG_REJECT) {
        on_reject(id, leg);
    } else if (id->state ==
               (leg->kind == FABRIC_LEG_READY ? FABRIC_ID_REPLY_SENT : FABRIC_ID_DISCONNECT_SENT)) {
        bool ready = leg->kind == FABRIC_LEG_READY;

        fabric_id_enter(id, ready ? FABRIC_ID_ESTABLISHED : FABRIC_ID_CLOSED);
        fabric_cm_raise(id, ready ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
    }
}

static void arrive(struct fabric_timer *timer)
{
    struct fabric_leg *leg = FABRIC_OWNER(timer, struct fabric_leg, timer);

    if (fabric_ports_linked(leg->from, leg->to)) {
        dispatch(leg);
    } else if (rides_tcp(leg) && leg->tcp_tries++ < 8) {
        fabric_timer_start(timer, TCP_RESEND << (leg->tcp_tries - 1));
        return;
    }
    fabric_free(leg);
}

void fabric_id_hang_up(struct fabric_id *id)
{
    struct fabric_leg leg = fabric_leg_from(id, FABRIC_LEG_REJECT);
    enum fabric_id_state state = id->state;

    fabric_id_enter(id, FABRIC_ID_CLOSED);
    if (state < FABRIC_ID_REQUEST_SENT || state == FABRIC_ID_CLOSED || state == FABRIC_ID_DISCONNECT_SENT)
        return;
    if (state == FABRIC_ID_REQUEST_SENT)
        leg.reason = FABRIC_GAVE_UP;
    if (state == FABRIC_ID_DISCONNECT_HEARD)
        leg.kind = FABRIC_LEG_DISCONNECTED;
    else if (state == FABRIC_ID_ESTABLISHED || (rides_tcp(&leg) && state != FABRIC_ID_REQUEST_HEARD))
        leg.kind = FABRIC_LEG_DISCONNECT;
    fabric_leg_send(&leg);
    if (id->qp && rides_tcp(&leg) && state == FABRIC_ID_ESTABLISHED)
        fabric_qp_enter_error(id->qp);
}

void fabric_cm_stream_broken(struct fabric_id *id)
{
    if (id->state != FABRIC_ID_ESTABLISHED)
        return;
    fabric_id_hang_up(id);
    fabric_cm_raise(id, RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
}

void fabric_cm_abandon(struct fabric_process *process)
{
    for (uint32_t number = 1; number <= fabric_world.ids.size; number++) {
        struct fabric_id *id = fabric_table_find(&fabric_world.ids, number);

        if (id && id->process == process)
            fabric_id_hang_up(id);
    }
}
