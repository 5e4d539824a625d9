/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/connect.h"

#include "btl/rdma/channel.h"
#include "btl/rdma/hello.h"
#include "btl/rdma/link.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/rma.h"
#include "btl/rdma/route.h"

#include <errno.h>
#include <string.h>

/* Why an attempt ended before it began. */
struct setback {
    struct ferry_port *port;
    enum ferry_loss loss;
    char why[FERRY_WHY_SIZE];
};

void ferry_conn_set_timer(struct ferry_conn *conn, uint64_t delay)
{
    struct ferry_rdma *engine = conn->channel->engine;
    conn->deadline = engine->now + delay;
    engine->next_deadline = FERRY_MIN(engine->next_deadline, conn->deadline);
    ferry_list_enlist(&engine->timers, &conn->timer);
    ferry_chores_soon(engine);
}

void ferry_refuse(struct ferry_port *port, void *request, enum ferry_verdict verdict)
{
    struct ferry_hello_bytes bytes =
        ferry_hello_write((struct ferry_hello){.verdict = (uint8_t)verdict, .sender = port->engine->host.id});
    port->rail->ops->refuse(port->rail, request, &bytes);
}

static struct ferry_hello_bytes hello_of(const struct ferry_link *link, const struct ferry_card *card)
{
    const struct ferry_channel *channel = link->channel;
    bool is_lane = link->conn->role != FERRY_ROLE_MESSAGES;
    return ferry_hello_write((struct ferry_hello){
        .verdict = link->is_caller ? FERRY_HELLO_REQUEST : FERRY_HELLO_ACCEPTED,
        .flags = (uint8_t)((is_lane ? FERRY_HELLO_LANE : 0) | (channel->is_mirror ? FERRY_HELLO_MIRROR : 0)),
        .rail = (uint8_t)link->port->index,
        .route = link->conn->route,
        .token = ferry_le64(card->token),
        .sender = channel->engine->host.id,
        .attempt = channel->attempts,
        .buffer_size = link->inbox->buffer_size,
        .window = link->window,
        .epoch = (uint16_t)link->serial,
        .delivered = channel->counts.delivered,
    });
}

static bool blame_errno(struct setback *setback)
{
    bool is_memory = errno == ENOMEM || errno == EPERM;
    setback->loss = is_memory ? FERRY_LOSS_MEMORY : FERRY_LOSS_LOCAL;
    return false;
}

static bool make_link(struct ferry_conn *conn, const struct ferry_card_rail *remote, struct setback *setback)
{
    if (!(conn->link = ferry_link_make(conn, setback->port, remote))) {
        blame_errno(setback);
        return ferry_because(setback->why, "no memory could be pinned for its receive queue (%s)",
                             strerror(errno));
    }
    if (conn->role == FERRY_ROLE_MESSAGES)
        ferry_channel_restart(conn->channel, conn->link);
    return true;
}

static struct ferry_qp_plan plan_of(struct ferry_link *link)
{
    return (struct ferry_qp_plan){.owner = link, .receive_depth = FERRY_MAX(link->own_inbox.count, 1)};
}

static bool learn_routes(struct ferry_channel *channel, const struct ferry_card *card, char *why)
{
    if (!channel->route_count)
        channel->route_count = (uint8_t)ferry_routes_find(channel->engine, card, channel->routes, why);
    return channel->route_count;
}

/* Messages take the next route whose port is up. A lane keeps to its own. */
static const struct ferry_route *choose_route(struct ferry_conn *conn)
{
    const struct ferry_channel *channel = conn->channel;
    for (unsigned left = channel->route_count; left && conn->role == FERRY_ROLE_MESSAGES; left--) {
        if (channel->engine->ports[channel->routes[conn->route].local].rail->is_up)
            break;
        conn->route = (uint8_t)((conn->route + 1) % channel->route_count);
    }
    return &channel->routes[conn->route];
}

static bool dial(struct ferry_conn *conn, struct setback *setback)
{
    struct ferry_channel *channel = conn->channel;
    struct ferry_card card;
    setback->loss = FERRY_LOSS_UNREACHABLE;
    if (!ferry_card_fetch(channel->engine, channel->peer->id, &card, setback->why) ||
        !learn_routes(channel, &card, setback->why))
        return false;
    const struct ferry_route *route = choose_route(conn);
    const struct ferry_card_rail *remote = &card.rails[route->remote];
    struct ferry_rail *rail = (setback->port = &channel->engine->ports[route->local])->rail;
    if (!rail->is_up || rail->is_dead)
        return ferry_because(setback->why, rail->is_dead ? "the device has failed" : "the port is down");
    if (!make_link(conn, remote, setback))
        return false;
    struct ferry_link *link = conn->link;
    link->is_caller = true;
    link->attempt = ++channel->attempts;
    struct ferry_qp_plan plan = plan_of(link);
    struct ferry_hello_bytes hello = hello_of(link, &card);
    link->qp = rail->ops->dial(rail, &plan, ferry_address_in(remote), &hello, setback->why);
    return link->qp || blame_errno(setback);
}

/* After a loss, the next call goes by the route after this one. */
static void note_route(struct ferry_conn *conn, const struct ferry_call *call, char *why)
{
    struct ferry_channel *channel = conn->channel;
    learn_routes(channel, &call->card, why);
    for (uint8_t at = channel->route_count; conn->role == FERRY_ROLE_MESSAGES && at--;)
        if (channel->routes[at].local == call->port->index)
            conn->route = at;
}

static bool accept_call(struct ferry_conn *conn, const struct ferry_call *call, struct setback *setback)
{
    const struct ferry_card_rail *remote = &call->card.rails[call->hello.rail];
    struct ferry_rail *rail = (setback->port = call->port)->rail;
    note_route(conn, call, setback->why);
    if (!make_link(conn, remote, setback)) {
        ferry_refuse(call->port, call->request, FERRY_HELLO_BUSY);
        return false;
    }
    struct ferry_link *link = conn->link;
    link->peer_hello = call->hello;
    link->attempt = call->hello.attempt;
    if (conn->role == FERRY_ROLE_MESSAGES && !ferry_channel_resume(conn->channel, &call->hello)) {
        ferry_refuse(call->port, call->request, FERRY_HELLO_INVALID);
        return ferry_link_malformed(link, "a count of messages that were never sent");
    }
    struct ferry_qp_plan plan = plan_of(link);
    struct ferry_hello_bytes hello = hello_of(link, &call->card);
    link->qp = rail->ops->accept(rail, call->request, &plan, ferry_address_in(remote), &hello, setback->why);
    return link->qp || blame_errno(setback);
}

static void drop(struct ferry_conn *conn)
{
    struct ferry_link *link = conn->link;
    conn->link = NULL;
    if (!link)
        return;
    ferry_link_fence(link);
    if (conn->role == FERRY_ROLE_LANE_OUT && link->holding)
        ferry_rma_fence_lane(link);
}

static void open_link(struct ferry_conn *conn)
{
    struct ferry_link *link = conn->link;
    link->is_open = true;
    conn->channel->engine->counters.connections++;
    if (!conn->channel->has_left)
        ferry_list_remove(&conn->timer);
    if (conn->role == FERRY_ROLE_MESSAGES)
        ferry_channel_open(conn->channel, link);
    if (conn->role != FERRY_ROLE_MESSAGES || link->is_greeted)
        ferry_conn_works(conn);
    ferry_pump(conn->channel);
}

static enum ferry_verdict refusal(enum ferry_conn_state state, enum ferry_conn_event event)
{
    if (state == FERRY_CONN_ENDED)
        return FERRY_HELLO_LEAVING;
    return event == FERRY_ON_STALE_REQUEST ? FERRY_HELLO_STALE : FERRY_HELLO_CROSSED;
}

/* Returns false if a dial or an accept has failed at once. */
static bool take_step(struct ferry_conn *conn, enum ferry_conn_event event, const struct ferry_call *call,
                      struct setback *setback)
{
    struct ferry_conn_step step = ferry_conn_next(conn->state, event);
    conn->state = step.state;
    if (step.actions & FERRY_DO_DROP)
        drop(conn);
    if (conn->state == FERRY_CONN_ENDED)
        ferry_list_remove(&conn->timer);
    else if (step.actions & FERRY_DO_PAUSE)
        ferry_conn_set_timer(conn, ferry_conn_pause(conn));
    else if (step.actions & (FERRY_DO_DIAL | FERRY_DO_ACCEPT))
        ferry_conn_set_timer(conn, ferry_conn_begin_attempt(conn));
    if (conn->link && step.actions & FERRY_DO_OPEN)
        open_link(conn);
    if (call && step.actions & FERRY_DO_REFUSE)
        ferry_refuse(call->port, call->request, refusal(step.state, event));
    if (call && step.actions & FERRY_DO_ACCEPT)
        return accept_call(conn, call, setback);
    return !(step.actions & FERRY_DO_DIAL) || dial(conn, setback);
}

static void lose(struct ferry_conn *conn, struct setback *setback)
{
    if (setback->loss == FERRY_LOSS_MEMORY)
        ferry_make_room(conn->channel->engine);
    ferry_conn_failed(conn, setback->port, setback->loss, setback->why);
    take_step(conn, FERRY_ON_LOSS, NULL, setback);
}

void ferry_conn_answer(struct ferry_conn *conn, enum ferry_conn_event event, const struct ferry_call *call)
{
    struct setback setback = {.port = conn->channel->engine->ports};
    if (!take_step(conn, event, call, &setback) && conn->state != FERRY_CONN_ENDED)
        lose(conn, &setback);
}

void ferry_conn_handle(struct ferry_conn *conn, enum ferry_conn_event event)
{
    ferry_conn_answer(conn, event, NULL);
}

/* The accepting side stays silent until the caller's first packet has come, as iWARP demands. */
void ferry_link_check_ready(struct ferry_link *link)
{
    if (!link->is_broken && link->is_established &&
        (link->is_caller || link->is_greeted || link->conn->role == FERRY_ROLE_LANE_IN))
        ferry_conn_handle(link->conn, FERRY_ON_READY);
}

void ferry_link_greeted(struct ferry_link *link)
{
    link->is_greeted = true;
    if (link->is_open)
        ferry_conn_works(link->conn);
    else if (link->is_established)
        ferry_link_check_ready(link);
    else
        link->port->rail->ops->heard(link->qp);
    ferry_chores_soon(link->port->engine);
}

static void on_timer(struct ferry_conn *conn)
{
    struct ferry_channel *channel = conn->channel;
    const struct ferry_link *link = conn->link;
    if (channel->has_left && conn->role == FERRY_ROLE_MESSAGES) {
        ferry_channel_end(channel);
    } else if (link && (link->is_broken || !link->is_open)) {
        struct setback setback = {.port = link->port,
                                  .loss = link->is_broken ? link->loss : FERRY_LOSS_SILENCE};
        ferry_because(setback.why, "%s", link->why ? link->why : "there was no answer");
        lose(conn, &setback);
    } else if (conn->role != FERRY_ROLE_MESSAGES) {
        ferry_conn_handle(conn, conn->state == FERRY_CONN_IDLE ? FERRY_ON_NEED : FERRY_ON_TIMER);
    } else {
        ferry_conn_handle(conn, FERRY_ON_TIMER);
        if (ferry_channel_has_work(channel) || channel->trouble.is_recovering)
            ferry_conn_handle(conn, FERRY_ON_NEED);
    }
}

void ferry_conns_run_timers(struct ferry_rdma *engine)
{
    struct ferry_list unseen;
    ferry_list_init(&unseen);
    ferry_list_splice(&unseen, &engine->timers);
    engine->next_deadline = UINT64_MAX;
    for (struct ferry_list *node; (node = ferry_list_take(&unseen));) {
        struct ferry_conn *conn = FERRY_CONTAINER(node, struct ferry_conn, timer);
        if (conn->deadline <= engine->now)
            on_timer(conn);
        else
            ferry_conn_set_timer(conn, conn->deadline - engine->now);
    }
}
