/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/control.h"

#include "btl/rdma/connect.h"
#include "btl/rdma/leave.h"
#include "btl/rdma/link.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/region.h"
#include "btl/rdma/ring.h"
#include "btl/rdma/rma.h"

#include <stdlib.h>
#include <string.h>

/* An atomic that came as a message, on its way through this rank's own adapter. */
struct relay {
    struct ferry_op op;
    struct ferry_channel *origin;
    uint32_t ticket;
};

static void run_out_of_memory(struct ferry_channel *channel)
{
    ferry_channel_fail(channel, channel->engine->ports,
                       "cannot be answered, since this rank is out of memory.");
}

static void answer(struct ferry_channel *channel, bool is_done, struct ferry_request reply, const void *data)
{
    if (!ferry_control_queue(channel, is_done ? FERRY_CONTROL_DONE : FERRY_CONTROL_DENIED, &reply, data,
                             is_done ? reply.length : 0))
        run_out_of_memory(channel);
    ferry_pump(channel);
}

static void serve_put(struct ferry_channel *channel, const struct ferry_request *request, const void *data,
                      size_t length)
{
    bool is_allowed = ferry_region_find(channel->engine, request, length, FERRY_ACCESS_REMOTE_WRITE);
    if (is_allowed)
        memcpy((void *)(uintptr_t)request->address, data, length);
    answer(channel, is_allowed, (struct ferry_request){.ticket = request->ticket}, NULL);
}

static void serve_get(struct ferry_channel *channel, const struct ferry_request *request)
{
    bool is_allowed = request->length <= FERRY_COPIED_PIECE &&
                      ferry_region_find(channel->engine, request, request->length, FERRY_ACCESS_REMOTE_READ);
    answer(channel, is_allowed, (struct ferry_request){.ticket = request->ticket, .length = request->length},
           (void *)(uintptr_t)request->address);
}

static void finish_relay(struct ferry_task *task)
{
    struct relay *relay = FERRY_CONTAINER(task, struct relay, op.task);
    answer(relay->origin, !task->failed,
           (struct ferry_request){.ticket = relay->ticket, .operand = relay->op.result}, NULL);
    free(relay);
}

static void start_relay(struct ferry_channel *channel, const struct ferry_request *request,
                        const struct ferry_region *region, struct ferry_atomic atomic)
{
    struct ferry_peer *self = ferry_rdma_peer(channel->engine, channel->engine->host.id);
    struct relay *relay = self ? malloc(sizeof *relay) : NULL;
    if (!relay) {
        run_out_of_memory(channel);
        return;
    }
    *relay = (struct relay){.op = {.task.done = finish_relay,
                                   .kind = FERRY_OP_ATOMIC,
                                   .remote = request->address,
                                   .key = region->key,
                                   .atomic = atomic},
                            .origin = channel,
                            .ticket = request->ticket};
    ferry_rdma_start(self, &relay->op);
}

static void serve_atomic(struct ferry_channel *channel, const struct ferry_request *request)
{
    struct ferry_atomic atomic = {request->operand, request->compare, request->kind, request->width};
    const struct ferry_region *region =
        ferry_region_find(channel->engine, request, atomic.width, FERRY_ACCESS_REMOTE_ATOMIC);
    struct ferry_request reply = {.ticket = request->ticket};
    if (!region || !ferry_atomic_is_valid(&atomic, request->address)) {
        answer(channel, false, reply, NULL);
    } else if (ferry_key_needs_adapter(&region->key) && atomic.width == 8 && !channel->is_mirror &&
               !ferry_atomics_are_global(channel->engine)) {
        start_relay(channel, request, region, atomic);
    } else {
        reply.operand = ferry_atomic_apply(&atomic, (void *)(uintptr_t)request->address);
        answer(channel, true, reply, NULL);
    }
}

static void serve_fence(struct ferry_channel *channel, const struct ferry_request *request)
{
    struct ferry_conn *lane = channel->lanes && request->address < FERRY_MAX_RAILS
                                  ? &channel->lanes[FERRY_MAX_RAILS + request->address]
                                  : NULL;
    if (lane && lane->link && lane->link->attempt == request->operand)
        ferry_conn_handle(lane, FERRY_ON_LOSS);
    answer(channel, true, (struct ferry_request){.ticket = request->ticket}, NULL);
}

/* Returns false if the message makes no sense. */
static bool dispatch(struct ferry_link *link, uint8_t control, const struct ferry_request *request,
                     const void *data, size_t length)
{
    switch (control) {
    case FERRY_CONTROL_PUT:
        serve_put(link->channel, request, data, length);
        return true;
    case FERRY_CONTROL_GET:
        serve_get(link->channel, request);
        return true;
    case FERRY_CONTROL_ATOMIC:
        serve_atomic(link->channel, request);
        return true;
    case FERRY_CONTROL_FENCE:
        serve_fence(link->channel, request);
        return true;
    case FERRY_CONTROL_DONE:
    case FERRY_CONTROL_DENIED:
        return ferry_rma_answered(link, request, control == FERRY_CONTROL_DENIED, data, length);
    case FERRY_CONTROL_RING:
        return ferry_ring_adopt(link, request);
    case FERRY_CONTROL_BYE:
        ferry_channel_heard_bye(link->channel);
        return true;
    default:
        return false;
    }
}

bool ferry_control_take(struct ferry_link *link, uint8_t control, const void *payload, size_t length)
{
    const struct ferry_request *sent = payload;
    if (length < sizeof *sent)
        return ferry_link_malformed(link, "a control message that is too short");
    struct ferry_request request = ferry_request_swap(*sent);
    if (!dispatch(link, control, &request, sent + 1, length - sizeof request))
        return ferry_link_malformed(link, "a control message that makes no sense");
    ferry_pump(link->channel);
    return !link->is_fenced;
}
