/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/channel.h"

#include "btl/rdma/connect.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/receive.h"
#include "btl/rdma/rma.h"

struct ferry_peer *ferry_rdma_peer(struct ferry_rdma *engine, uint64_t id)
{
    struct ferry_peer *peer = ferry_table_find(&engine->peers, id);
    if (peer || !(peer = malloc(sizeof *peer)))
        return peer;
    *peer = (struct ferry_peer){.channel = &engine->untouched, .engine = engine, .id = id};
    if (ferry_table_add(&engine->peers, id, peer))
        return peer;
    free(peer);
    return NULL;
}

static void init_conn(struct ferry_conn *conn, struct ferry_channel *channel, enum ferry_role role,
                      unsigned route)
{
    *conn = (struct ferry_conn){.channel = channel, .role = role, .route = (uint8_t)route};
    ferry_list_init(&conn->timer);
}

struct ferry_channel *ferry_channel_make(struct ferry_peer *peer, bool is_mirror)
{
    struct ferry_rdma *engine = peer->engine;
    struct ferry_channel *channel = calloc(1, sizeof *channel);
    if (!channel) {
        ferry_log(&engine->host.log, FERRY_ERROR,
                  "%s: out of memory for a new peer. Run fewer ranks on this host.",
                  engine->ports->rail->name);
        engine->host.fail(engine->host.context, peer);
        return NULL;
    }
    channel->engine = engine;
    channel->peer = peer;
    channel->is_mirror = is_mirror;
    ferry_queue_init(&channel->unacknowledged);
    ferry_queue_init(&channel->backlog);
    ferry_queue_init(&channel->bulk);
    ferry_queue_init(&channel->transfers);
    ferry_queue_init(&channel->atomics);
    ferry_queue_init(&channel->again);
    ferry_list_init(&channel->starved);
    init_conn(&channel->conn, channel, FERRY_ROLE_MESSAGES, 0);
    ferry_list_append(&engine->channels, &channel->node);
    engine->counters.peers += !is_mirror;
    return *(is_mirror ? &engine->mirror : &peer->channel) = channel;
}

bool ferry_channel_make_lanes(struct ferry_channel *channel)
{
    if (channel->lanes)
        return true;
    if (channel->conn.state == FERRY_CONN_ENDED ||
        !(channel->lanes = calloc((size_t)2 * FERRY_MAX_RAILS, sizeof *channel->lanes)))
        return false;
    for (unsigned route = 0; route < FERRY_MAX_RAILS; route++) {
        init_conn(&channel->lanes[route], channel, FERRY_ROLE_LANE_OUT, route);
        init_conn(&channel->lanes[FERRY_MAX_RAILS + route], channel, FERRY_ROLE_LANE_IN, route);
    }
    channel->engine->laned_channels++;
    return true;
}

void ferry_channel_need(struct ferry_channel *channel)
{
    if (channel->conn.state == FERRY_CONN_IDLE)
        ferry_conn_set_timer(&channel->conn, 0);
}

bool ferry_channel_has_work(const struct ferry_channel *channel)
{
    return channel->backlog.first || channel->unacknowledged.first || ferry_rma_is_waiting(channel);
}

void ferry_channel_restart(struct ferry_channel *channel, const struct ferry_link *link)
{
    channel->told = channel->counts = (struct ferry_counts){.delivered = channel->counts.delivered};
    channel->heard = (struct ferry_counts){.delivered = channel->heard.delivered};
    channel->packets = 0;
    channel->epoch = (uint16_t)link->serial;
    channel->half_window = (uint16_t)((link->window + 1) / 2);
    channel->assembled = channel->sent_of_first = 0;
    channel->ring = (struct ferry_ring){0};
}

bool ferry_channel_resume(struct ferry_channel *channel, const struct ferry_hello *hello)
{
    if (!ferry_channel_acknowledged(channel, hello->delivered))
        return false;
    ferry_queue_prepend(&channel->backlog, &channel->unacknowledged);
    channel->sequence = channel->heard.delivered;
    channel->counts.epoch = hello->epoch;
    return true;
}

void ferry_channel_open(struct ferry_channel *channel, struct ferry_link *link)
{
    channel->link = link;
    channel->must_greet = true;
    channel->fast_request = (struct ibv_send_wr){.wr_id = (uint64_t)link->serial << 32 | 1,
                                                 .sg_list = &channel->fast_element,
                                                 .num_sge = 1,
                                                 .opcode = IBV_WR_SEND,
                                                 .send_flags = IBV_SEND_INLINE,
                                                 .qp_type.xrc.remote_srqn = link->qp->remote_srq};
}

void ferry_channel_admit_bulk(struct ferry_channel *channel)
{
    for (struct ferry_queued *queued; (queued = ferry_queue_take(&channel->bulk));)
        ferry_queue_push(&channel->backlog, queued);
    channel->leading_bulk = NULL;
}

static void discard(struct ferry_channel *channel, struct ferry_queue *messages)
{
    for (struct ferry_queued *queued; (queued = ferry_queue_take(messages));) {
        ferry_frag_stop_waiting(channel->engine, ferry_frag_of(queued), channel->has_failed);
        ferry_frag_release(ferry_frag_of(queued));
    }
}

void ferry_channel_end(struct ferry_channel *channel)
{
    channel->has_left = true;
    ferry_conn_handle(&channel->conn, FERRY_ON_END);
    for (unsigned at = 0; channel->lanes && at < 2 * FERRY_MAX_RAILS; at++)
        ferry_conn_handle(&channel->lanes[at], FERRY_ON_END);
    discard(channel, &channel->unacknowledged);
    ferry_channel_admit_bulk(channel);
    discard(channel, &channel->backlog);
    ferry_rma_abandon(channel);
}

void ferry_channel_destroy(struct ferry_channel *channel)
{
    ferry_list_remove(&channel->starved);
    free(channel->assembly);
    free(channel->lanes);
    free(channel);
}
