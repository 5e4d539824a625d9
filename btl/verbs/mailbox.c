/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/mailbox.h"

#include "opal/base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define RESTART_INTERVAL (100 * FERRY_MILLISECOND)

enum { SEND_COUNT = 32, FRUGAL_SEND_COUNT = 8, FRUGAL_RECEIVE_COUNT = 24 };

struct ferry_letter {
    struct ibv_grh route; /* every receive starts with room for one */
    struct ferry_note note;
};

_Static_assert(sizeof(struct ferry_letter) <= 256, "a datagram must fit the smallest MTU");

static size_t letter_bytes(const struct ferry_mailbox *mailbox)
{
    return (mailbox->send_count + mailbox->receive_count) * sizeof *mailbox->letters;
}

static int post_receive(struct ferry_mailbox *mailbox, uint64_t index)
{
    struct ibv_sge part = {(uintptr_t)&mailbox->letters[index], sizeof *mailbox->letters,
                           mailbox->pin.local_key};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &part, .num_sge = 1}, *bad;
    return abs(ibv_post_recv(mailbox->queue, &request, &bad));
}

static int move_to(struct ferry_mailbox *mailbox, enum ibv_qp_state state, int mask)
{
    const struct ferry_verbs_rail *rail = mailbox->rail;
    struct ibv_qp_attr attributes = {.qp_state = state,
                                     .qkey = rail->address.datagram_key,
                                     .pkey_index = rail->port.pkey_index,
                                     .port_num = rail->port.number};
    return ibv_modify_qp(mailbox->queue, &attributes, IBV_QP_STATE | mask);
}

static int start(struct ferry_mailbox *mailbox)
{
    int error = move_to(mailbox, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (uint32_t i = 0; !error && i < mailbox->receive_count; i++)
        error = post_receive(mailbox, mailbox->send_count + i);
    if (!error)
        error = move_to(mailbox, IBV_QPS_RTR, 0);
    if (!error)
        error = move_to(mailbox, IBV_QPS_RTS, IBV_QP_SQ_PSN);
    mailbox->posted = mailbox->completed = 0;
    mailbox->pkey_index = mailbox->rail->port.pkey_index;
    mailbox->is_broken = error;
    return error;
}

static bool create_queues(struct ferry_mailbox *mailbox)
{
    const struct ferry_verbs_rail *rail = mailbox->rail;
    struct ibv_context *context = rail->adapter->context;
    ferry_preset_errno();
    mailbox->inbox = ibv_create_cq(context, (int)mailbox->receive_count, NULL, rail->completions.channel, 0);
    if (!mailbox->inbox ||
        !(mailbox->outbox = ibv_create_cq(context, (int)mailbox->send_count, NULL, NULL, 0)))
        return false;
    struct ibv_qp_init_attr request = {.send_cq = mailbox->outbox,
                                       .recv_cq = mailbox->inbox,
                                       .cap = {mailbox->send_count, mailbox->receive_count, 1, 1, 0},
                                       .qp_type = IBV_QPT_UD};
    mailbox->queue = ibv_create_qp(rail->adapter->pd, &request);
    return mailbox->queue;
}

/* Pages of their own, which a forked child can lack without harm. */
static int pin_letters(struct ferry_mailbox *mailbox)
{
    struct ferry_domain *domain = mailbox->rail->base.domain;
    void *memory =
        mmap(NULL, letter_bytes(mailbox), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return errno;
    mailbox->letters = memory;
    return domain->pin(domain, memory, letter_bytes(mailbox), FERRY_ACCESS_LOCAL_WRITE, false, &mailbox->pin);
}

bool ferry_mailbox_open(struct ferry_mailbox *mailbox, struct ferry_verbs_rail *rail, char *why)
{
    int64_t most = rail->is_frugal ? FRUGAL_RECEIVE_COUNT : rail->port.device.max_qp_wr;
    *mailbox = (struct ferry_mailbox){
        .rail = rail,
        .send_count = rail->is_frugal ? FRUGAL_SEND_COUNT : SEND_COUNT,
        .receive_count = (uint32_t)FERRY_MIN(rail->settings->connect_udcm_recv_count, most),
    };
    ferry_table_init(&mailbox->handles);
    rail->address.datagram_key = ferry_rail_random(rail) & INT32_MAX; /* the top bit needs privilege */
    int error = pin_letters(mailbox);
    if (error)
        return ferry_call_failed(why, "registering buffers for datagrams", error);
    if (!create_queues(mailbox))
        return ferry_call_failed(why, "creating a datagram queue pair", errno);
    if ((error = start(mailbox)))
        return ferry_call_failed(why, "starting a datagram queue pair", error);
    rail->address.datagram_qp = mailbox->queue->qp_num;
    mailbox->is_armed = !ibv_req_notify_cq(mailbox->inbox, 0);
    return true;
}

/* No send may be outstanding. */
static void forget_handles(struct ferry_mailbox *mailbox)
{
    for (uint32_t at = 0; at <= mailbox->handles.mask; at++)
        if (mailbox->handles.entries[at].value)
            ibv_destroy_ah(mailbox->handles.entries[at].value);
    ferry_table_release(&mailbox->handles);
    mailbox->port_epoch = mailbox->rail->port_epoch;
}

void ferry_mailbox_close(struct ferry_mailbox *mailbox)
{
    struct ferry_domain *domain = mailbox->rail->base.domain;
    if (mailbox->queue)
        ibv_destroy_qp(mailbox->queue);
    if (mailbox->inbox)
        ibv_destroy_cq(mailbox->inbox);
    if (mailbox->outbox)
        ibv_destroy_cq(mailbox->outbox);
    forget_handles(mailbox);
    if (mailbox->pin.handle)
        domain->unpin(domain, &mailbox->pin);
    if (mailbox->letters)
        munmap(mailbox->letters, letter_bytes(mailbox));
}

static bool empty(struct ibv_cq *queue)
{
    struct ibv_wc completion;
    int polled;
    while ((polled = ibv_poll_cq(queue, 1, &completion)) > 0)
        continue;
    return !polled;
}

/* A reset keeps the queue pair's number, which peers know. It is the last resort, because irdma leaves the
 * queue pair in the error state for good. */
static void restart(struct ferry_mailbox *mailbox)
{
    mailbox->next_restart = mailbox->rail->now + RESTART_INTERVAL;
    if (move_to(mailbox, IBV_QPS_RESET, 0) || !empty(mailbox->inbox) || !empty(mailbox->outbox))
        return;
    forget_handles(mailbox);
    start(mailbox);
}

static void reap_sends(struct ferry_mailbox *mailbox)
{
    struct ibv_wc completion;
    while (mailbox->completed != mailbox->posted && ibv_poll_cq(mailbox->outbox, 1, &completion) > 0) {
        mailbox->completed++;
        mailbox->is_broken |= completion.status != IBV_WC_SUCCESS;
    }
}

static void follow_port(struct ferry_mailbox *mailbox)
{
    reap_sends(mailbox);
    mailbox->is_broken |= mailbox->pkey_index != mailbox->rail->port.pkey_index;
    if (mailbox->completed == mailbox->posted)
        forget_handles(mailbox);
}

void ferry_mailbox_tend(struct ferry_mailbox *mailbox)
{
    if (mailbox->port_epoch != mailbox->rail->port_epoch)
        follow_port(mailbox);
    if (ferry_mailbox_awaits_restart(mailbox))
        restart(mailbox);
    if (!mailbox->is_armed)
        mailbox->is_armed = !ibv_req_notify_cq(mailbox->inbox, 0);
}

bool ferry_mailbox_has_room(struct ferry_mailbox *mailbox)
{
    reap_sends(mailbox);
    return !mailbox->is_broken && mailbox->posted - mailbox->completed < mailbox->send_count;
}

static struct ibv_ah *create_handle(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to)
{
    struct ibv_ah_attr route = ferry_rail_route(mailbox->rail, to);
    ferry_preset_errno();
    return ibv_create_ah(mailbox->rail->adapter->pd, &route);
}

/* FNV-1a, over all that a route takes from the address. */
static uint64_t key_of(const struct ferry_verbs_address *to)
{
    uint64_t key =
        UINT64_C(0xcbf29ce484222325) ^ to->lid ^ (uint64_t)(to->flags & FERRY_NEEDS_GLOBAL_ROUTE) << 16;
    for (size_t i = 0; i < sizeof to->gid.raw; i++)
        key = key * UINT64_C(0x100000001b3) ^ to->gid.raw[i];
    return key;
}

static struct ibv_ah *handle_for(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to)
{
    struct ibv_ah *handle = ferry_table_find(&mailbox->handles, key_of(to));
    if (handle || !(handle = create_handle(mailbox, to)) ||
        ferry_table_add(&mailbox->handles, key_of(to), handle))
        return handle;
    ibv_destroy_ah(handle);
    errno = ENOMEM;
    return NULL;
}

int ferry_mailbox_check_path(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to)
{
    struct ibv_ah *handle = create_handle(mailbox, to);
    if (!handle)
        return errno;
    ibv_destroy_ah(handle);
    return 0;
}

int ferry_mailbox_send(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to,
                       const struct ferry_note *note)
{
    if (!mailbox->rail->base.is_up)
        return ENETDOWN;
    if (!ferry_mailbox_has_room(mailbox))
        return EAGAIN;
    struct ibv_ah *handle = handle_for(mailbox, to);
    if (!handle)
        return errno;
    struct ferry_note *copy = &mailbox->letters[mailbox->posted % mailbox->send_count].note;
    struct ibv_sge part = {(uintptr_t)copy, sizeof *copy, mailbox->pin.local_key};
    struct ibv_send_wr *bad, request = {.sg_list = &part,
                                        .num_sge = 1,
                                        .opcode = IBV_WR_SEND,
                                        .send_flags = IBV_SEND_SIGNALED,
                                        .wr.ud = {handle, to->datagram_qp, to->datagram_key}};
    *copy = *note;
    mailbox->is_broken = ibv_post_send(mailbox->queue, &request, &bad);
    mailbox->posted += !mailbox->is_broken;
    return mailbox->is_broken ? EAGAIN : 0;
}

bool ferry_mailbox_receive(struct ferry_mailbox *mailbox, struct ferry_note *note)
{
    struct ibv_wc completion;
    while (!mailbox->is_broken && ibv_poll_cq(mailbox->inbox, 1, &completion) > 0) {
        if (completion.status != IBV_WC_SUCCESS) {
            mailbox->is_broken = true;
            break;
        }
        *note = mailbox->letters[completion.wr_id].note;
        mailbox->is_broken = post_receive(mailbox, completion.wr_id);
        if (completion.byte_len == sizeof(struct ferry_letter))
            return true;
    }
    return false;
}
