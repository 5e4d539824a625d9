/* SPDX-License-Identifier: BSD-3-Clause */
/* The shared receive queue, which makes up for three things that libdapl's lacks.
 *
 * Its completions do not name their endpoint. So each send begins with a tag that the receiver chose in the
 * handshake, and each receive has a first segment that takes it.
 *
 * It keeps cookies in a ring, as if receives completed in order, which across endpoints they do not: it would
 * overwrite the cookie of a slow one, and later report another buffer. So `works` is a slightly smaller ring,
 * and receives are held back while the next place in it is taken.
 *
 * It has no low watermark. A long run of completions shows that the queue had been drawn down that far. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <stdlib.h>

enum { SEGMENTS = 2, RING_MARGIN = 2, LEAST_DEPTH = 64 };

static DAT_RETURN create_queue(struct ferry_dat_rail *rail, uint32_t depth)
{
    uint32_t ring_size = ferry_dat_ring_size(2 * depth);
    DAT_SRQ_ATTR attributes = {.max_recv_dtos = (DAT_COUNT)ring_size + RING_MARGIN,
                               .max_recv_iov = SEGMENTS,
                               .low_watermark = DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE handle;
    DAT_RETURN status = rail->library.srq_create(rail->adapter, rail->zone, &attributes, &handle);
    if (status == DAT_SUCCESS)
        rail->shared = (struct ferry_dat_shared){
            .handle = handle, .library = &rail->library, .mask = ring_size - 1, .depth = depth};
    return status;
}

bool ferry_dat_make_shared(struct ferry_dat_rail *rail, uint32_t depth, char *why)
{
    /* libdapl reports neither whether the device has shared queues nor how deep they may be. */
    DAT_RETURN status;
    while ((status = create_queue(rail, depth)) != DAT_SUCCESS && depth > LEAST_DEPTH)
        depth /= 2;
    if (status != DAT_SUCCESS)
        return ferry_dat_blame(&rail->library, "dat_srq_create", status, why);

    struct ferry_dat_shared *shared = &rail->shared;
    size_t ring_size = (size_t)shared->mask + 1;
    shared->works = calloc(ring_size, sizeof *shared->works);
    shared->held = calloc(depth, sizeof *shared->held);
    if (!shared->works || !shared->held)
        ferry_because(why, "there is no memory for a shared receive queue");
    else if (ferry_dat_make_area(rail, &shared->tags, ring_size * sizeof(uint64_t), why))
        return true;
    ferry_dat_free_shared(rail);
    return false;
}

void ferry_dat_free_shared(struct ferry_dat_rail *rail)
{
    struct ferry_dat_shared *shared = &rail->shared;
    if (shared->handle)
        rail->library.srq_free(shared->handle);
    ferry_dat_free_area(rail, &shared->tags);
    free(shared->works);
    free(shared->held);
    *shared = (struct ferry_dat_shared){0};
}

FERRY_INLINE bool try_post(struct ferry_dat_shared *shared, uint64_t id, DAT_LMR_TRIPLET buffer)
{
    struct ferry_dat_work *work = &shared->works[shared->next];
    if (ferry_unlikely(work->is_posted))
        return false;
    uint64_t *tag = (uint64_t *)shared->tags.memory + shared->next;
    DAT_LMR_TRIPLET segments[SEGMENTS] = {{(uintptr_t)tag, sizeof *tag, shared->tags.pin.local_key}, buffer};
    /* After a slow receive, libdapl counts its ring as nearly full until the next one completes. */
    if (ferry_unlikely(shared->library->srq_post_recv(shared->handle, SEGMENTS, segments,
                                                      (DAT_DTO_COOKIE){.as_ptr = work}) != DAT_SUCCESS))
        return false;
    work->id = id;
    work->is_posted = true;
    shared->next = (shared->next + 1) & shared->mask;
    return true;
}

int ferry_dat_post_shared(struct ibv_srq *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
    struct ferry_dat_shared *shared = (struct ferry_dat_shared *)(void *)queue;
    do {
        DAT_LMR_TRIPLET buffer = ferry_dat_segment(first->sg_list);
        if (ferry_unlikely(!try_post(shared, first->wr_id, buffer))) {
            /* Only a completion ends the wait, so there must be one to come. */
            if (shared->held_count == shared->posted || shared->posted >= shared->depth) {
                *bad = first;
                return EIO;
            }
            shared->held[shared->held_count++] = (struct ferry_dat_shared_receive){first->wr_id, buffer};
        }
        shared->posted++;
    } while ((first = first->next));
    return 0;
}

static FERRY_COLD void post_held(struct ferry_dat_shared *shared)
{
    for (; shared->held_count; shared->held_count--) {
        const struct ferry_dat_shared_receive *receive = &shared->held[shared->held_count - 1];
        if (!try_post(shared, receive->id, receive->buffer))
            return;
    }
}

void ferry_dat_end_shared(struct ferry_dat_shared *shared, struct ferry_dat_work *work,
                          struct ibv_wc *completion)
{
    const uint64_t *tag = (uint64_t *)shared->tags.memory + (work - shared->works);
    completion->opcode = IBV_WC_RECV;
    completion->qp_num = 0;
    if (ferry_likely(completion->status == IBV_WC_SUCCESS && completion->byte_len >= sizeof *tag)) {
        completion->qp_num = (uint32_t)ferry_le64(*tag);
        completion->byte_len -= (uint32_t)sizeof *tag;
    }
    work->is_posted = false;
    if (ferry_unlikely(++shared->burst + shared->limit > shared->posted--) && shared->limit)
        shared->is_low = true;
    if (ferry_unlikely(shared->held_count))
        post_held(shared);
}
