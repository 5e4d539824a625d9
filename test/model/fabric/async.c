/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events. */
#include "test/model/fabric/objects.h"

void fabric_raise(struct fabric_context *context, struct ibv_async_event event, unsigned *unacked)
{
    struct fabric_async_event *queued = fabric_alloc(sizeof(*queued));

    queued->ibv = event;
    queued->unacked = unacked;
    TAILQ_INSERT_TAIL(&context->events, queued, link);
    context->process->unread_events++;
    fabric_stir(context->process);
}

static void discard(struct fabric_context *context, struct fabric_async_event *event)
{
    TAILQ_REMOVE(&context->events, event, link);
    context->process->unread_events--;
    fabric_free(event);
}

void fabric_forget_events(struct fabric_context *context, const unsigned *unacked, const char *call)
{
    if (unacked && *unacked)
        fabric_breach(context->process, FABRIC_RULE_UNACKED_EVENT, "%s", call);
    for (struct fabric_async_event *event = TAILQ_FIRST(&context->events), *next; event; event = next) {
        next = TAILQ_NEXT(event, link);
        if (event->unacked == unacked)
            discard(context, event);
    }
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    struct fabric_context *own = fabric_context(context);
    struct fabric_async_event *first = TAILQ_FIRST(&own->events);

    if (fabric_poll_fails(__func__)) {
        errno = EINTR;
        return -1;
    }
    if (!first)
        return fabric_descriptor_empty(&own->descriptor, own->process, __func__);
    *event = first->ibv;
    if (first->unacked)
        ++*first->unacked;
    discard(own, first);
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        ((struct fabric_cq *)event->element.cq)->unacked_async--;
        break;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        ((struct fabric_srq *)event->element.srq)->unacked--;
        break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        ((struct fabric_qp *)event->element.qp)->unacked--;
        break;
    default:
        break;
    }
}
