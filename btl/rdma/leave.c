/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/leave.h"

#include "btl/rdma/channel.h"
#include "btl/rdma/connect.h"
#include "btl/rdma/pump.h"

/* How long a link stays after the peer's goodbye, for the acknowledgement to get out. */
#define LINGER FERRY_SECOND
#define LINGER_WHILE_LEAVING (20 * FERRY_MILLISECOND)

/* How long a goodbye is waited for, alone and behind other messages. */
#define BYE_PATIENCE (2 * FERRY_SECOND)
#define MESSAGE_PATIENCE (10 * FERRY_SECOND)

static void linger(struct ferry_channel *channel)
{
    if (channel->conn.state != FERRY_CONN_ENDED)
        ferry_conn_set_timer(&channel->conn, channel->engine->is_leaving ? LINGER_WHILE_LEAVING : LINGER);
}

void ferry_channel_heard_bye(struct ferry_channel *channel)
{
    channel->has_left = channel->must_ack = true;
    linger(channel);
}

static void say_bye(struct ferry_channel *channel)
{
    const struct ferry_request nothing = {0};
    bool is_unconnected = channel->conn.state == FERRY_CONN_IDLE || channel->conn.state == FERRY_CONN_PAUSED;
    ferry_channel_admit_bulk(channel);
    if (channel->has_left)
        linger(channel);
    else if ((is_unconnected && !channel->trouble.is_recovering && !ferry_channel_has_work(channel)) ||
             !(channel->has_said_bye = ferry_control_queue(channel, FERRY_CONTROL_BYE, &nothing, NULL, 0)))
        ferry_channel_end(channel);
    ferry_pump(channel);
}

void ferry_rdma_leave(struct ferry_rdma *engine)
{
    if (engine->is_leaving)
        return;
    engine->is_leaving = true;
    ferry_list_for_each (node, &engine->channels)
        say_bye(FERRY_CONTAINER(node, struct ferry_channel, node));
    ferry_chores_soon(engine);
}

static unsigned count_users(const struct ferry_queue *messages)
{
    unsigned count = 0;
    for (struct ferry_queued *at = messages->first; at; at = at->next)
        count += ferry_frag_of(at)->header->kind == FERRY_KIND_USER;
    return count;
}

static bool is_worth_waiting_for(const struct ferry_channel *channel, uint64_t waited)
{
    if (!ferry_channel_has_work(channel))
        return false;
    return waited < BYE_PATIENCE || (waited < MESSAGE_PATIENCE &&
                                     count_users(&channel->backlog) + count_users(&channel->unacknowledged));
}

static void give_up(struct ferry_channel *channel)
{
    const struct ferry_rdma *engine = channel->engine;
    unsigned unsent = count_users(&channel->backlog);
    char name[FERRY_WHY_SIZE];
    if (unsent) {
        engine->host.name_peer(engine->host.context, channel->peer->id, name, sizeof name);
        ferry_log(&engine->host.log, FERRY_EVENT,
                  "%s: %s did not take %u messages before this rank ended. Disconnect its communicator "
                  "before MPI_Finalize.",
                  engine->ports->rail->name, name, unsent);
    }
    ferry_channel_end(channel);
}

void ferry_leave_continue(struct ferry_rdma *engine)
{
    if (!engine->leaving_since)
        engine->leaving_since = engine->now;
    ferry_list_for_each (node, &engine->channels) {
        struct ferry_channel *channel = FERRY_CONTAINER(node, struct ferry_channel, node);
        if (!channel->has_left && !is_worth_waiting_for(channel, engine->now - engine->leaving_since))
            give_up(channel);
    }
}

bool ferry_rdma_has_left(const struct ferry_rdma *engine)
{
    ferry_list_for_each (node, &engine->channels)
        if (FERRY_CONTAINER(node, struct ferry_channel, node)->conn.state != FERRY_CONN_ENDED)
            return false;
    return ferry_list_is_empty(&engine->fenced) && !engine->finished.first;
}
