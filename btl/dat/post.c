/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the engine's work requests into DAT's posts.
 *
 * The engine never posts a whole queue's depth past an unfinished request, so works and slots are reused in
 * turn. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <string.h>

FERRY_INLINE DAT_COMPLETION_FLAGS flags_of(const struct ibv_send_wr *request)
{
    unsigned flags = request->send_flags & IBV_SEND_SIGNALED ? 0 : DAT_COMPLETION_SUPPRESS_FLAG;
    if (request->send_flags & IBV_SEND_FENCE)
        flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
    return (DAT_COMPLETION_FLAGS)flags;
}

/* Fills up to two segments with `tag_size` bytes of tag and the request's data, and returns the count. */
FERRY_INLINE DAT_COUNT describe(const struct ferry_dat_endpoint *endpoint, const struct ibv_send_wr *request,
                                uint32_t turn, uint32_t tag_size, DAT_LMR_TRIPLET *segments)
{
    struct ferry_dat_slot *slot = (struct ferry_dat_slot *)endpoint->slots.memory + turn;
    const struct ibv_sge *element = request->sg_list;
    segments[0] =
        (DAT_LMR_TRIPLET){(uintptr_t)slot->data - tag_size, tag_size, endpoint->slots.pin.local_key};
    if (ferry_unlikely(!request->num_sge))
        return tag_size != 0;
    if (request->send_flags & IBV_SEND_INLINE) {
        ferry_assert(element->length <= sizeof slot->data);
        segments[0].segment_length += element->length;
        memcpy(slot->data, (const void *)(uintptr_t)element->addr, element->length);
        return 1;
    }
    segments[tag_size != 0] = ferry_dat_segment(element);
    return 1 + (tag_size != 0);
}

static DAT_RETURN post_atomic(const struct ferry_dat_endpoint *endpoint, const struct ibv_send_wr *request,
                              struct ferry_dat_work *work)
{
    DAT_LMR_TRIPLET result = ferry_dat_segment(request->sg_list);
    DAT_RMR_TRIPLET word = {request->wr.atomic.remote_addr, sizeof(uint64_t), request->wr.atomic.rkey};
    DAT_DTO_COOKIE cookie = {.as_ptr = work};
    DAT_UINT64 operand = request->wr.atomic.compare_add;
    if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        work->opcode = IBV_WC_FETCH_ADD;
        return endpoint->library->extension_op(endpoint->handle, DAT_IB_FETCH_AND_ADD_OP, operand, &result,
                                               cookie, &word, flags_of(request));
    }
    work->opcode = IBV_WC_COMP_SWAP;
    return endpoint->library->extension_op(endpoint->handle, DAT_IB_CMP_AND_SWAP_OP, operand,
                                           (DAT_UINT64)request->wr.atomic.swap, &result, cookie, &word,
                                           flags_of(request));
}

static FERRY_NOINLINE DAT_RETURN post_one_sided(struct ferry_dat_endpoint *endpoint,
                                                const struct ibv_send_wr *request, uint32_t turn)
{
    struct ferry_dat_work *work = &endpoint->sends[turn];
    bool is_write = request->opcode == IBV_WR_RDMA_WRITE;
    if (!is_write && request->opcode != IBV_WR_RDMA_READ)
        return post_atomic(endpoint, request, work);

    DAT_LMR_TRIPLET local[2];
    DAT_COUNT count = describe(endpoint, request, turn, 0, local);
    DAT_RMR_TRIPLET remote = {request->wr.rdma.remote_addr, local->segment_length, request->wr.rdma.rkey};
    work->opcode = is_write ? IBV_WC_RDMA_WRITE : IBV_WC_RDMA_READ;
    return (is_write ? endpoint->library->ep_post_rdma_write : endpoint->library->ep_post_rdma_read)(
        endpoint->handle, count, local, (DAT_DTO_COOKIE){.as_ptr = work}, &remote, flags_of(request));
}

FERRY_INLINE DAT_RETURN post_request(struct ferry_dat_endpoint *endpoint, const struct ibv_send_wr *request)
{
    uint32_t turn = endpoint->sends_posted++ % FERRY_SEND_DEPTH;
    struct ferry_dat_work *work = &endpoint->sends[turn];
    work->id = request->wr_id;
    if (request->opcode != IBV_WR_SEND)
        return post_one_sided(endpoint, request, turn);

    DAT_LMR_TRIPLET segments[2];
    work->opcode = IBV_WC_SEND;
    DAT_COUNT count = describe(endpoint, request, turn, endpoint->tag_size, segments);
    return endpoint->library->ep_post_send(endpoint->handle, count, segments,
                                           (DAT_DTO_COOKIE){.as_ptr = work}, flags_of(request));
}

int ferry_dat_post_send(struct ibv_qp *queue, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
    struct ferry_dat_endpoint *endpoint = (struct ferry_dat_endpoint *)(void *)queue;
    do {
        DAT_RETURN status = post_request(endpoint, first);
        if (ferry_unlikely(status != DAT_SUCCESS)) {
            *bad = first;
            return ferry_dat_errno(status);
        }
    } while ((first = first->next));
    return 0;
}

int ferry_dat_post_receive(struct ibv_qp *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
    struct ferry_dat_endpoint *endpoint = (struct ferry_dat_endpoint *)(void *)queue;
    do {
        /* A failed post stays counted, as libdapl goes on waiting for it too. */
        struct ferry_dat_work *work =
            &endpoint->receives[endpoint->receives_posted++ & endpoint->receive_mask];
        DAT_LMR_TRIPLET buffer = ferry_dat_segment(first->sg_list);
        work->id = first->wr_id;
        DAT_RETURN status =
            endpoint->library->ep_post_recv(endpoint->handle, first->num_sge, &buffer,
                                            (DAT_DTO_COOKIE){.as_ptr = work}, DAT_COMPLETION_DEFAULT_FLAG);
        if (ferry_unlikely(status != DAT_SUCCESS)) {
            endpoint->has_failed = true;
            *bad = first;
            return ferry_dat_errno(status);
        }
    } while ((first = first->next));
    return 0;
}
