/* SPDX-License-Identifier: BSD-3-Clause */
/* What devices report, checked and turned into events of the state machine. */
#include "btl/rdma/channel.h"
#include "btl/rdma/chores.h"
#include "btl/rdma/connect.h"
#include "btl/rdma/hello.h"
#include "btl/rdma/inbox.h"
#include "btl/rdma/link.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/route.h"

static void tell_of_version(struct ferry_port *port, unsigned version)
{
    if (!port->engine->has_told_of_version)
        ferry_log(&port->engine->host.log, FERRY_EVENT,
                  "%s: refused a caller that speaks wire version %u; this rank speaks version %d. Install "
                  "the same ferry on every host.",
                  port->rail->name, version, FERRY_WIRE_VERSION);
    port->engine->has_told_of_version = true;
}

/* A rank's call to itself is taken by its mirror, and the mirror's by the rank. */
static struct ferry_conn *conn_called(struct ferry_rdma *engine, const struct ferry_hello *hello)
{
    struct ferry_peer *peer = ferry_rdma_peer(engine, hello->sender);
    struct ferry_channel *channel = NULL;
    if (peer && hello->sender == engine->host.id && !(hello->flags & FERRY_HELLO_MIRROR))
        channel = engine->mirror ? engine->mirror : ferry_channel_make(peer, true);
    else if (peer)
        channel = ferry_channel_of(peer);
    if (!channel)
        return NULL;
    if (engine->is_leaving && !channel->has_said_bye)
        ferry_channel_end(channel);
    if (!(hello->flags & FERRY_HELLO_LANE))
        return &channel->conn;
    return ferry_channel_make_lanes(channel) ? &channel->lanes[FERRY_MAX_RAILS + hello->route] : NULL;
}

static void take_call(struct ferry_conn *conn, const struct ferry_call *call)
{
    struct ferry_channel *channel = conn->channel;
    if ((int32_t)(call->hello.attempt - conn->seen_attempt) <= 0) {
        ferry_conn_answer(conn, FERRY_ON_STALE_REQUEST, call);
        return;
    }
    conn->seen_attempt = call->hello.attempt;
    if (conn->state == FERRY_CONN_OPEN) {
        ferry_conn_failed(conn, conn->link->port, FERRY_LOSS_CLOSED,
                          conn->link->why ? conn->link->why : "the other end gave it up");
        ferry_conn_handle(conn, FERRY_ON_LOSS);
    }
    bool wins = channel->is_mirror || call->hello.sender > channel->engine->host.id;
    ferry_conn_answer(conn, wins ? FERRY_ON_WINNING_REQUEST : FERRY_ON_LOSING_REQUEST, call);
}

static void on_request(struct ferry_rail *rail, void *request, const struct ferry_hello_bytes *bytes)
{
    struct ferry_call call = {.port = rail->owner, .request = request};
    struct ferry_rdma *engine = call.port->engine;
    char why[FERRY_WHY_SIZE];
    enum ferry_verdict verdict = ferry_hello_read(bytes, engine->host.token, &call.hello);
    if (verdict == FERRY_HELLO_WRONG_VERSION)
        tell_of_version(call.port, call.hello.version);
    if (verdict != FERRY_HELLO_REQUEST) {
        ferry_refuse(call.port, request,
                     verdict == FERRY_HELLO_WRONG_VERSION ? verdict : FERRY_HELLO_INVALID);
        return;
    }
    bool is_known = ferry_card_fetch(engine, call.hello.sender, &call.card, why) &&
                    call.hello.rail < ferry_le32(call.card.rail_count);
    struct ferry_conn *conn = is_known ? conn_called(engine, &call.hello) : NULL;
    if (conn)
        take_call(conn, &call);
    else
        ferry_refuse(call.port, request, FERRY_HELLO_BUSY);
}

static bool take_acceptance(struct ferry_link *link, const struct ferry_hello_bytes *bytes)
{
    struct ferry_conn *conn = link->conn;
    struct ferry_hello *hello = &link->peer_hello;
    if (!bytes || ferry_hello_read(bytes, conn->channel->engine->host.token, hello) != FERRY_HELLO_ACCEPTED ||
        hello->sender != conn->channel->peer->id ||
        !(hello->flags & FERRY_HELLO_LANE) != (conn->role == FERRY_ROLE_MESSAGES)) {
        ferry_link_break(link, FERRY_LOSS_GONE, "something else answered at its address");
        return false;
    }
    /* Every call that the peer made before this answer has been given up. */
    if ((int32_t)(hello->attempt - conn->seen_attempt) > 0)
        conn->seen_attempt = hello->attempt;
    return conn->role != FERRY_ROLE_MESSAGES || ferry_channel_resume(conn->channel, hello) ||
           ferry_link_malformed(link, "a count of messages that were never sent");
}

static void on_established(struct ferry_qp *qp, const struct ferry_hello_bytes *bytes)
{
    struct ferry_link *link = qp->owner;
    if (link->is_established || (link->is_caller && !take_acceptance(link, bytes)))
        return;
    link->is_established = true;
    ferry_link_check_ready(link);
}

static void on_refused(struct ferry_qp *qp, const struct ferry_hello_bytes *bytes)
{
    struct ferry_link *link = qp->owner;
    struct ferry_hello hello;
    switch (ferry_hello_read(bytes, 0, &hello)) {
    case FERRY_HELLO_CROSSED:
    case FERRY_HELLO_STALE:
        ferry_link_break(link, FERRY_LOSS_SILENCE, "its own call did not get through");
        break;
    case FERRY_HELLO_BUSY:
        ferry_link_break(link, FERRY_LOSS_CLOSED, "it is short of memory or of queue pairs");
        break;
    case FERRY_HELLO_LEAVING:
        ferry_link_break(link, FERRY_LOSS_GONE, "it has closed its end for good");
        break;
    case FERRY_HELLO_WRONG_VERSION:
        ferry_channel_fail(
            link->channel, link->port,
            "speaks wire version %u, and this rank version %d. Install the same ferry on every host.",
            hello.version, FERRY_WIRE_VERSION);
        break;
    default:
        ferry_link_break(link, FERRY_LOSS_GONE, "what listens at its address refused this job's token");
    }
}

static void on_lost(struct ferry_qp *qp, enum ferry_loss loss, const char *why)
{
    ferry_link_break(qp->owner, loss, "%s", why);
}

static void on_port_changed(struct ferry_rail *rail)
{
    ferry_port_changed(rail->owner);
}

static void on_shared_low(struct ferry_rail *rail)
{
    ferry_inbox_grow_shared(rail->owner);
}

const struct ferry_rail_upcalls ferry_engine_upcalls = {
    .prepare = ferry_link_prepare,
    .request = on_request,
    .established = on_established,
    .refused = on_refused,
    .lost = on_lost,
    .port_changed = on_port_changed,
    .shared_low = on_shared_low,
};
