/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/recovery.h"

#include "btl/rdma/channel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A rank that is about to finalize looks just like one that has died, so a refusal has to last. */
#define GONE_FOR FERRY_SECOND
#define SHORT_OF_MEMORY_FOR (5 * FERRY_SECOND)

enum { MOST_FRUITLESS = 10, PEER_NAME_SIZE = 128 };

static void tell(const struct ferry_channel *channel, const struct ferry_port *port, enum ferry_level level,
                 const char *format, va_list arguments)
{
    const struct ferry_rdma_host *host = &channel->engine->host;
    char name[PEER_NAME_SIZE], text[FERRY_MESSAGE_SIZE];
    host->name_peer(host->context, channel->peer->id, name, sizeof name);
    vsnprintf(text, sizeof text, format, arguments);
    ferry_log(&host->log, channel->engine->is_leaving ? FERRY_DETAIL : level, "%s: %s %s", port->rail->name,
              name, text);
}

void ferry_channel_tell(const struct ferry_channel *channel, const struct ferry_port *port,
                        enum ferry_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(channel, port, level, format, arguments);
    va_end(arguments);
}

void ferry_channel_fail(struct ferry_channel *channel, const struct ferry_port *port, const char *format, ...)
{
    struct ferry_rdma *engine = channel->engine;
    va_list arguments;
    if (channel->has_failed)
        return;
    va_start(arguments, format);
    tell(channel, port, FERRY_ERROR, format, arguments);
    va_end(arguments);
    channel->has_failed = true;
    ferry_channel_end(channel);
    if (!engine->is_leaving)
        engine->host.fail(engine->host.context, channel->peer);
}

uint64_t ferry_conn_begin_attempt(struct ferry_conn *conn)
{
    struct ferry_channel *channel = conn->channel;
    unsigned rounds = conn->failures / FERRY_MAX(channel->route_count, 1U);
    uint64_t factor = conn->state == FERRY_CONN_ACCEPTING ? 2 : 1;
    if (conn->role == FERRY_ROLE_MESSAGES && !channel->trouble.calling_since)
        channel->trouble.calling_since = channel->engine->now;
    if (channel->trouble.is_recovering || conn->was_lost)
        return factor * (2 * FERRY_SECOND << FERRY_MIN(rounds, 2));
    /* The peer is most likely computing, and calling again helps only if there is another way to try. */
    return channel->engine->port_count > 1 && factor == 1 && !rounds ? 8 * FERRY_SECOND
                                                                     : factor * 30 * FERRY_SECOND;
}

uint64_t ferry_conn_pause(const struct ferry_conn *conn)
{
    const struct ferry_rdma *engine = conn->channel->engine;
    uint64_t pause = conn->role == FERRY_ROLE_MESSAGES
                         ? 5 * FERRY_MILLISECOND << FERRY_MIN(conn->failures, 7)
                         : 100 * FERRY_MILLISECOND << FERRY_MIN(conn->failures, 4);
    /* The end whose call would win goes first. */
    return conn->channel->is_mirror || conn->channel->peer->id > engine->host.id ? 2 * pause : pause;
}

void ferry_conn_works(struct ferry_conn *conn)
{
    struct ferry_channel *channel = conn->channel;
    struct ferry_trouble *trouble = &channel->trouble;
    bool is_lane = conn->role != FERRY_ROLE_MESSAGES;
    if (conn->was_lost)
        ferry_channel_tell(channel, conn->link->port, FERRY_EVENT,
                           is_lane ? "gets bulk data over this rail again." : "is connected again.");
    conn->was_lost = false;
    conn->failures = 0;
    if (is_lane)
        return;
    channel->engine->counters.connect_nanoseconds += channel->engine->now - trouble->calling_since;
    *trouble =
        (struct ferry_trouble){.fruitless = trouble->fruitless, .stuck_sequence = trouble->stuck_sequence};
}

static void lose_messages(struct ferry_conn *conn, const struct ferry_port *port, const char *why)
{
    struct ferry_channel *channel = conn->channel;
    struct ferry_trouble *trouble = &channel->trouble;
    bool is_stuck = channel->unacknowledged.first && channel->heard.delivered == trouble->stuck_sequence;
    trouble->fruitless = is_stuck ? trouble->fruitless + 1 : 0;
    trouble->stuck_sequence = channel->heard.delivered;
    trouble->is_recovering = true;
    trouble->failing_since = channel->engine->now;
    if (trouble->fruitless >= MOST_FRUITLESS)
        ferry_channel_fail(channel, port,
                           "connects, but a message never gets through: %s. A switch on the way may have a "
                           "smaller MTU; try btl_ferry_mtu.",
                           why);
    else
        ferry_channel_tell(channel, port, FERRY_EVENT, "lost its connection: %s. Recovering.", why);
}

static bool has_lasted(const struct ferry_rdma *engine, uint64_t since, uint64_t time)
{
    return since && engine->now - since >= time;
}

static void judge(struct ferry_channel *channel, const struct ferry_port *port, enum ferry_loss loss,
                  const char *why)
{
    const struct ferry_rdma *engine = channel->engine;
    struct ferry_trouble *trouble = &channel->trouble;
    int64_t seconds = engine->settings->recovery_timeout;
    uint64_t timeout = (uint64_t)seconds * FERRY_SECOND;
    if (loss == FERRY_LOSS_GONE && has_lasted(engine, trouble->gone_since, GONE_FOR)) {
        ferry_channel_fail(channel, port, "is gone: %s. It has most likely died; look for its own error.",
                           why);
    } else if (loss == FERRY_LOSS_MEMORY &&
               has_lasted(engine, trouble->failing_since, FERRY_MIN(timeout, SHORT_OF_MEMORY_FOR))) {
        ferry_channel_fail(channel, port,
                           "cannot be connected: %s. ferry's queues hold %zu KiB, and the memlock limit is "
                           "%zu KiB (0: none). Raise 'ulimit -l'.",
                           why, engine->pinned_bytes / FERRY_KIB, engine->host.pin_budget / FERRY_KIB);
    } else if (has_lasted(engine, trouble->failing_since, timeout)) {
        ferry_channel_fail(channel, port,
                           "has been unreachable for %" PRId64
                           " s: %s. A link or its host is down, or it has died. "
                           "Check the fabric, or raise btl_ferry_recovery_timeout.",
                           seconds, why);
    } else if (!trouble->failing_since && !trouble->has_told_of_silence &&
               has_lasted(engine, trouble->calling_since, timeout)) {
        trouble->has_told_of_silence = true;
        ferry_channel_tell(channel, port, FERRY_EVENT,
                           "has not answered for %" PRId64
                           " s. ferry keeps waiting, since it may be computing; "
                           "if it is not, check the fabric between the two hosts.",
                           seconds);
    }
}

/* Before a first connection, silence may be a computing peer, and a failed accept is the caller's to retry.
 */
static void fail_attempt(struct ferry_conn *conn, const struct ferry_port *port, enum ferry_loss loss,
                         const char *why)
{
    struct ferry_channel *channel = conn->channel;
    struct ferry_trouble *trouble = &channel->trouble;
    bool is_caller = !conn->link || conn->link->is_caller;
    bool counts = loss == FERRY_LOSS_MEMORY || (is_caller && loss != FERRY_LOSS_SILENCE);
    /* Once the link is open only a peer that closes it may be computing: anything else is a fault. */
    trouble->is_recovering |= conn->link && conn->link->is_open && loss != FERRY_LOSS_CLOSED;
    trouble->lacks_memory |= loss == FERRY_LOSS_MEMORY;
    if (!counts && !trouble->is_recovering)
        trouble->failing_since = 0;
    else if (!trouble->failing_since)
        trouble->failing_since = channel->engine->now;
    if (loss == FERRY_LOSS_GONE && !trouble->gone_since)
        trouble->gone_since = channel->engine->now;
    ferry_channel_tell(channel, port, FERRY_DETAIL, "was not connected: %s.", why);
    judge(channel, port, loss, why);
}

void ferry_conn_failed(struct ferry_conn *conn, const struct ferry_port *port, enum ferry_loss loss,
                       const char *why)
{
    struct ferry_channel *channel = conn->channel;
    struct ferry_rdma *engine = channel->engine;
    const struct ferry_link *link = conn->link;
    bool is_lane = conn->role != FERRY_ROLE_MESSAGES;
    bool was_working = link && link->is_open && (is_lane || link->is_greeted);
    if (conn->role == FERRY_ROLE_LANE_IN || (is_lane && channel->has_left))
        return;
    if (channel->has_left || (engine->is_leaving && !is_lane && loss == FERRY_LOSS_GONE)) {
        ferry_channel_end(channel);
        return;
    }
    engine->counters.failovers += was_working && !engine->is_leaving;
    engine->counters.retries += !was_working;
    conn->failures += !was_working;
    conn->was_lost |= was_working;
    if (is_lane) {
        ferry_channel_tell(channel, port, was_working ? FERRY_EVENT : FERRY_DETAIL,
                           "gets no bulk data over this rail for now: %s.", why);
        return;
    }
    conn->route = (uint8_t)((conn->route + 1) % FERRY_MAX(channel->route_count, 1));
    if (was_working)
        lose_messages(conn, port, why);
    else
        fail_attempt(conn, port, loss, why);
}
