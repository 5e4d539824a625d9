/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues and channels. A CQ holds exactly what was asked, and polling it is what frees slots. */
#include <assert.h>

#include "test/model/fabric/objects.h"

#define ENTRY sizeof(struct fabric_completion)
#define HARDWARE_ENTRY 64
#define JUNK 0x5a5a5a5aU

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    if (fabric_call_fails(__func__))
        return fabric_refuse(EMFILE);
    struct fabric_channel *channel = fabric_object_create(context, FABRIC_CHANNEL, sizeof(*channel));

    channel->descriptor = fabric_descriptor_open(fabric_process_of(context));
    channel->ibv = (struct ibv_comp_channel){.context = context, .fd = channel->descriptor.fd};
    TAILQ_INIT(&channel->ready);
    return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    if (channel->refcnt)
        return fabric_still_used(channel->context, __func__);
    return fabric_object_destroy(channel->context, FABRIC_CHANNEL, channel, __func__);
}

static size_t ring_bytes(int entries)
{
    return fabric_ring_bytes((uint32_t)entries + 1, HARDWARE_ENTRY);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (channel && channel->context != context)
        return fabric_refuse(
            fabric_breach(fabric_process_of(context), FABRIC_RULE_WRONG_CONTEXT, "%s", __func__));
    if (cqe < 1 || (uint32_t)cqe > fabric_profile_of(context)->max_cqe || comp_vector)
        return fabric_refuse(EINVAL);
    if (fabric_call_fails(__func__) || !fabric_charge_ring(context, ring_bytes(cqe)))
        return fabric_refuse(ENOMEM);
    struct fabric_cq *cq = fabric_object_create(context, FABRIC_CQ, sizeof(*cq));

    cq->ibv = (struct ibv_cq){.context = context, .channel = channel, .cq_context = cq_context, .cqe = cqe};
    if (channel)
        channel->refcnt++;
    return &cq->ibv;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    const struct fabric_profile *profile = fabric_profile_of(cq->context);

    if (!profile->cq_resize)
        return EOPNOTSUPP;
    if (cqe < 1 || (uint32_t)cqe > profile->max_cqe ||
        (uint32_t)cqe < ((struct fabric_cq *)cq)->entries.count)
        return EINVAL;
    if (fabric_call_fails(__func__) || !fabric_charge_ring(cq->context, ring_bytes(cqe)))
        return ENOMEM;
    fabric_refund_ring(cq->context, ring_bytes(cq->cqe));
    cq->cqe = cqe;
    fabric_world.counts.cq_resizes++;
    return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    struct fabric_cq *own = (struct fabric_cq *)cq;
    struct fabric_process *process = fabric_process_of(cq->context);

    if (own->users)
        return fabric_still_used(cq->context, __func__);
    if (own->unacked)
        fabric_breach(process, FABRIC_RULE_UNACKED_EVENT, "%s", __func__);
    fabric_forget_events(fabric_context(cq->context), &own->unacked_async, __func__);
    if (own->unread)
        TAILQ_REMOVE(&((struct fabric_channel *)cq->channel)->ready, own, ready_link);
    process->unread_events -= own->unread;
    if (cq->channel)
        cq->channel->refcnt--;
    fabric_refund_ring(cq->context, ring_bytes(cq->cqe));
    fabric_free(own->entries.items);
    return fabric_object_destroy(cq->context, FABRIC_CQ, cq, __func__);
}

/* Any request may fail and so need an entry: the CQ is too small as soon as they outnumber it. */
void fabric_cq_owe(struct fabric_cq *cq, uint32_t requests)
{
    uint32_t possible = cq->owed += requests;

    for (unsigned i = 0; i < cq->feeder_count; i++)
        possible += cq->feeders[i].srq->queue.unpolled;
    if (possible > (uint32_t)cq->ibv.cqe)
        fabric_breach(fabric_process_of(cq->ibv.context), FABRIC_RULE_CQ_SIZE, "%u requests feed %d entries",
                      possible, cq->ibv.cqe);
}

static unsigned feeder_index(const struct fabric_cq *cq, const struct fabric_srq *srq)
{
    unsigned index = 0;

    while (index < cq->feeder_count && cq->feeders[index].srq != srq)
        index++;
    return index;
}

void fabric_cq_attach(struct fabric_cq *cq, struct fabric_srq *srq)
{
    cq->users++;
    if (!srq)
        return;
    unsigned index = feeder_index(cq, srq);

    assert(index < FABRIC_CQ_SRQS);
    if (index == cq->feeder_count) {
        cq->feeders[cq->feeder_count++].srq = srq;
        cq->feeders[index].users = 0;
    }
    cq->feeders[index].users++;
}

/* Frees the slots that an entry stands for. */
static void retire(struct fabric_cq *cq, struct fabric_completion *entry)
{
    struct fabric_qp *qp = entry->qp;

    if (entry->srq)
        entry->srq->queue.unpolled--;
    else
        cq->owed--;
    if (!qp)
        return;
    qp->unpolled--;
    if (entry->is_send) {
        cq->owed -= entry->retires - qp->retired - 1;
        qp->retired = entry->retires;
    } else if (!entry->srq) {
        qp->receives.unpolled--;
    }
}

void fabric_cq_detach(struct fabric_cq *cq, struct fabric_srq *srq)
{
    unsigned index = feeder_index(cq, srq);

    cq->users--;
    if (!srq || --cq->feeders[index].users)
        return;
    cq->feeders[index] = cq->feeders[--cq->feeder_count];
    for (uint32_t i = 0; i < cq->entries.count; i++) {
        struct fabric_completion *entry = fabric_ring_at(&cq->entries, i, ENTRY);

        if (entry->srq == srq) {
            srq->queue.unpolled--;
            entry->srq = NULL;
            cq->owed++;
        }
    }
}

/* Some providers delete the entries of a destroyed queue pair. The others leave them to be polled. */
void fabric_cq_forget_qp(struct fabric_cq *cq, struct fabric_qp *qp)
{
    for (uint32_t left = qp->unpolled ? cq->entries.count : 0; left; left--) {
        struct fabric_completion entry = *(struct fabric_completion *)fabric_ring_pop(&cq->entries, ENTRY);

        if (entry.qp == qp) {
            retire(cq, &entry);
            if (qp->adapter->profile->purges_completions)
                continue;
            entry = (struct fabric_completion){.wc = entry.wc};
            cq->owed++;
        }
        *(struct fabric_completion *)fabric_ring_push(&cq->entries, ENTRY) = entry;
    }
}

/* Fields that the specification leaves undefined get values that mislead. */
static void spoil_undefined_fields(struct fabric_completion *entry)
{
    struct ibv_wc *wc = &entry->wc;

    if (wc->status != IBV_WC_SUCCESS) {
        wc->opcode = entry->is_send ? IBV_WC_RECV : IBV_WC_SEND;
        wc->byte_len = wc->src_qp = JUNK;
        wc->wc_flags = 0;
    }
    if (wc->opcode == IBV_WC_SEND || wc->opcode == IBV_WC_RDMA_WRITE)
        wc->byte_len = JUNK;
    if (!(wc->wc_flags & IBV_WC_WITH_IMM))
        wc->imm_data = JUNK;
}

static void notify(struct fabric_cq *cq)
{
    struct fabric_channel *channel = (struct fabric_channel *)cq->ibv.channel;

    if (!cq->armed || !channel)
        return;
    cq->armed = false;
    if (!cq->unread++)
        TAILQ_INSERT_TAIL(&channel->ready, cq, ready_link);
    fabric_process_of(cq->ibv.context)->unread_events++;
}

void fabric_cq_push(struct fabric_cq *cq, struct fabric_completion completion)
{
    fabric_cq_owe(cq, 0);
    if (cq->entries.count == (uint32_t)cq->ibv.cqe)
        fabric_raise(fabric_context(cq->ibv.context),
                     (struct ibv_async_event){.element.cq = &cq->ibv, .event_type = IBV_EVENT_CQ_ERR},
                     &cq->unacked_async);
    spoil_undefined_fields(&completion);
    if (completion.qp)
        completion.qp->unpolled++;
    *(struct fabric_completion *)fabric_ring_push(&cq->entries, ENTRY) = completion;
    notify(cq);
    fabric_stir(fabric_process_of(cq->ibv.context));
}

int fabric_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
    struct fabric_cq *cq = (struct fabric_cq *)ibv;
    int polled = 0;

    if (fabric_poll_fails("ibv_poll_cq"))
        return -1;
    for (; polled < count && cq->entries.count; polled++) {
        struct fabric_completion *entry = fabric_ring_pop(&cq->entries, ENTRY);

        wc[polled] = entry->wc;
        retire(cq, entry);
    }
    return polled;
}

/* Entries that are already there raise no event, and no message of the model's is solicited. */
int fabric_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
    if (fabric_poll_fails("ibv_req_notify_cq"))
        return EIO;
    ((struct fabric_cq *)ibv)->armed |= !solicited_only;
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    struct fabric_channel *own = (struct fabric_channel *)channel;
    struct fabric_process *process = fabric_process_of(channel->context);
    struct fabric_cq *ready = TAILQ_FIRST(&own->ready);

    if (!ready)
        return fabric_descriptor_empty(&own->descriptor, process, __func__);
    if (!--ready->unread)
        TAILQ_REMOVE(&own->ready, ready, ready_link);
    process->unread_events--;
    ready->unacked++;
    *cq = &ready->ibv;
    *cq_context = ready->ibv.cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    ((struct fabric_cq *)cq)->unacked -= nevents;
}
