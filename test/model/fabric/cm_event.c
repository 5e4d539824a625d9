/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmacm's event channels. */
#include "test/model/fabric/cm.h"

struct rdma_event_channel *rdma_create_event_channel(void)
{
    if (fabric_call_fails(__func__))
        return fabric_refuse(EMFILE);
    struct fabric_cm_channel *channel = fabric_alloc(sizeof(*channel));

    channel->process = fabric_world.current;
    channel->process->held[FABRIC_CM_CHANNEL]++;
    channel->descriptor = fabric_descriptor_open(channel->process);
    channel->rdma.fd = channel->descriptor.fd;
    TAILQ_INIT(&channel->events);
    return &channel->rdma;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    struct fabric_cm_channel *own = (struct fabric_cm_channel *)channel;

    if (own->ids) {
        fabric_breach(own->process, FABRIC_RULE_TEARDOWN_ORDER, "%s", __func__);
        return;
    }
    own->process->held[FABRIC_CM_CHANNEL]--;
    fabric_free(own);
}

/* The depths are turned round to the reader's view, and InfiniBand pads the data to its full size. */
static void describe_leg(struct fabric_cm_event *event, const struct fabric_id *id,
                         const struct fabric_leg *leg)
{
    uint32_t full = leg->kind == FABRIC_LEG_REQUEST ? FABRIC_REQUEST_DATA
                    : leg->kind == FABRIC_LEG_REPLY ? FABRIC_REPLY_DATA
                                                    : FABRIC_REJECT_DATA;

    event->data = leg->data;
    if (event->data.size)
        fabric_tap(FABRIC_PRIVATE_DATA, id->process, event->data.bytes, &event->data.size);
    if (!fabric_id_is_iwarp(id))
        event->data.size = full;
    event->rdma.param.conn = (struct rdma_conn_param){
        .private_data = event->data.size ? event->data.bytes : NULL,
        .private_data_len = (uint8_t)event->data.size,
        .responder_resources = leg->offer.initiator_depth,
        .initiator_depth = leg->offer.responder_resources,
        .retry_count = leg->offer.retry_count,
        .rnr_retry_count = leg->offer.rnr_retry_count,
        .srq = leg->offer.srq,
        .qp_num = fabric_id_is_iwarp(id) ? 0 : leg->offer.qpn,
    };
}

struct fabric_cm_event *fabric_cm_raise(struct fabric_id *id, enum rdma_cm_event_type type, int status,
                                        const struct fabric_leg *leg)
{
    struct fabric_cm_event *event = fabric_alloc(sizeof(*event));

    event->rdma = (struct rdma_cm_event){.id = &id->rdma, .event = type, .status = status};
    event->account = id;
    if (leg)
        describe_leg(event, id, leg);
    TAILQ_INSERT_TAIL(&((struct fabric_cm_channel *)id->rdma.channel)->events, event, link);
    id->queued++;
    id->process->unread_events++;
    fabric_stir(id->process);
    return event;
}

static void dequeue(struct fabric_cm_channel *channel, struct fabric_cm_event *event)
{
    TAILQ_REMOVE(&channel->events, event, link);
    ((struct fabric_id *)event->rdma.id)->queued--;
    channel->process->unread_events--;
    if (event->rdma.listen_id)
        event->account->waiting_requests--;
}

/* Requests that the program has not read yet go with their listener. */
void fabric_cm_forget_events(struct fabric_id *id)
{
    struct fabric_cm_channel *channel = (struct fabric_cm_channel *)id->rdma.channel;

    while (id->queued || id->waiting_requests) {
        struct fabric_cm_event *event = TAILQ_FIRST(&channel->events);

        while (event->account != id)
            event = TAILQ_NEXT(event, link);
        dequeue(channel, event);
        if (event->rdma.listen_id)
            fabric_id_destroy((struct fabric_id *)event->rdma.id);
        fabric_free(event);
    }
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    struct fabric_cm_channel *own = (struct fabric_cm_channel *)channel;
    struct fabric_cm_event *first = TAILQ_FIRST(&own->events);

    if (fabric_poll_fails(__func__))
        return fabric_cm_result(ENOMEM);
    if (!first)
        return fabric_descriptor_empty(&own->descriptor, own->process, __func__);
    dequeue(own, first);
    first->account->unacked++;
    fabric_cm_finish_connect((struct fabric_id *)first->rdma.id, &first->rdma);
    *event = &first->rdma;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    struct fabric_cm_event *own = (struct fabric_cm_event *)event;

    own->account->unacked--;
    for (size_t i = 0; i < sizeof(own->data.bytes); i++) /* for whoever reads it after this */
        ((volatile uint8_t *)own->data.bytes)[i] = 0xdd;
    fabric_free(own);
    return 0;
}
