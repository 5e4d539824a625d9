/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided operations, at the rank whose memory they name.
 *
 * It claims only what it can finish without waiting, so the origin never depends on its coming back. */
#include "btl/shm/internal.h"

#include <stdlib.h>

enum { MOST_BYTES_PER_TURN = 128 * FERRY_KIB };

struct job {
    struct ferry_queued queued;
    enum ferry_shm_kind kind;
    struct ferry_shm_share_request asked; /* for a pipelined get, only its `request` */
};

enum step { STEP_MADE, STEP_BLOCKED, STEP_NONE_LEFT };

static char *own_memory(uint64_t address)
{
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): this rank's, handed back */
}

/* Only the rank that holds a claim writes an outcome, so this needs no atomic addition. */
static void report(struct ferry_shm_peer *peer, uint32_t slot, uint64_t size)
{
    uint64_t *finished = &peer->segment->outcomes[slot].finished;
    __atomic_store_n(finished, __atomic_load_n(finished, __ATOMIC_RELAXED) + size, __ATOMIC_RELEASE);
    ferry_shm_wake(peer);
}

/* The room is reserved before the claim, which is what lets this rank finish what it claims. */
static enum step send_chunk(struct ferry_shm_peer *peer, const struct ferry_shm_request *request, size_t at,
                            size_t *size)
{
    *size = ferry_shm_chunk_size((size_t)request->length, (size_t)request->length - at);
    size_t length = ferry_shm_chunk_offset(*size) + *size;
    struct ferry_shm_record *record = ferry_shm_reserve(peer, length);
    if (!record)
        return STEP_BLOCKED;
    struct ferry_shm_request chunk = {
        .position = request->position + at, .length = *size, .slot = request->slot};
    if (ferry_shm_claim(&peer->segment->cursors[chunk.slot], chunk.position, *size))
        ferry_shm_chunk_publish(peer, record, FERRY_SHM_GET_DATA, &chunk, own_memory(request->address + at));
    else
        ferry_shm_publish(peer, record, FERRY_SHM_SKIP, 0, length);
    return STEP_MADE;
}

static enum step copy_piece(struct ferry_shm_peer *peer, const struct job *job, size_t at, size_t *size)
{
    const struct ferry_shm_share_request *asked = &job->asked;
    size_t length = (size_t)asked->request.length;
    uint32_t slot = asked->request.slot;
    if (!ferry_shm_mapped(peer, &asked->origin_key, asked->origin_address, length) &&
        !ferry_shm_can_attach(peer))
        return STEP_NONE_LEFT;
    *size = FERRY_MIN(length - at, ferry_shm_piece_size(length));
    if (!ferry_shm_claim(&peer->segment->cursors[slot], asked->request.position + at, *size))
        return STEP_MADE;
    if (!ferry_shm_copy_direct(
            peer, job->kind == FERRY_SHM_SHARE_GET ? FERRY_SHM_TO_PEER : FERRY_SHM_FROM_PEER,
            own_memory(asked->request.address + at), asked->origin_address + at, &asked->origin_key, *size))
        peer->segment->outcomes[slot].failed = 1;
    report(peer, slot, *size);
    return STEP_MADE;
}

/* Works until the job is over, there is no room, or `spent` has reached a turn's worth. */
static enum step work_on(struct ferry_shm_peer *peer, const struct job *job, size_t *spent)
{
    const struct ferry_shm_request *request = &job->asked.request;
    for (;;) {
        uint64_t at = __atomic_load_n(&peer->segment->cursors[request->slot].value, __ATOMIC_RELAXED) -
                      request->position;
        if (at >= request->length)
            return STEP_NONE_LEFT;
        if (*spent >= MOST_BYTES_PER_TURN)
            return STEP_BLOCKED;
        size_t size = 0;
        enum step step = job->kind == FERRY_SHM_GET ? send_chunk(peer, request, (size_t)at, &size)
                                                    : copy_piece(peer, job, (size_t)at, &size);
        if (step != STEP_MADE)
            return step;
        *spent += size;
        peer->has_helped = true; /* it is waiting for these bytes, so it is inside MPI */
    }
}

bool ferry_shm_jobs_advance(struct ferry_shm_peer *peer)
{
    size_t spent = 0;
    while (peer->jobs.first &&
           work_on(peer, FERRY_CONTAINER(peer->jobs.first, struct job, queued), &spent) == STEP_NONE_LEFT)
        free(ferry_queue_take(&peer->jobs));
    return spent > 0;
}

void ferry_shm_jobs_drop(struct ferry_shm_peer *peer)
{
    while (peer->jobs.first)
        free(ferry_queue_take(&peer->jobs));
}

static void accept_job(struct ferry_shm_peer *peer, enum ferry_shm_kind kind, const void *request,
                       size_t size)
{
    struct job job = {.kind = kind};
    size_t spent = 0;
    memcpy(&job.asked, request, size);
    if (!peer->jobs.first && work_on(peer, &job, &spent) == STEP_NONE_LEFT)
        return;
    struct job *kept = malloc(sizeof *kept);
    if (!kept) {
        ferry_shm_peer_lose(peer, "this rank has no memory left to serve it");
        return;
    }
    *kept = job;
    ferry_queue_push(&peer->jobs, &kept->queued);
    ferry_shm_peer_make_busy(peer);
}

static void store_chunk(struct ferry_shm_peer *peer, const struct ferry_shm_request *chunk, const void *bytes)
{
    if (!ferry_shm_claim(&peer->segment->cursors[chunk->slot], chunk->position, chunk->length))
        return;
    memcpy(own_memory(chunk->address), bytes, (size_t)chunk->length);
    report(peer, chunk->slot, chunk->length);
}

static bool apply_atomic(struct ferry_shm_peer *peer, const struct ferry_shm_atomic_request *asked)
{
    const struct ferry_shm_request *request = &asked->request;
    struct ferry_atomic atomic = {asked->operand, asked->compare, (uint8_t)asked->kind,
                                  (uint8_t)asked->width};
    if (!ferry_atomic_is_valid(&atomic, request->address) ||
        !ferry_shm_claim(&peer->segment->cursors[request->slot], request->position, 1))
        return false;
    peer->segment->outcomes[request->slot].result = ferry_atomic_apply(&atomic, own_memory(request->address));
    report(peer, request->slot, 1);
    return true;
}

static bool take_chunk(struct ferry_shm_peer *peer, enum ferry_shm_kind kind,
                       const struct ferry_shm_request *chunk, const char *payload, size_t length)
{
    size_t offset = ferry_shm_chunk_offset(chunk->length);
    if (length < offset || chunk->length != length - offset)
        return false;
    if (kind == FERRY_SHM_GET_DATA)
        return ferry_shm_take_get_data(peer, chunk, payload + offset);
    store_chunk(peer, chunk, payload + offset);
    return true;
}

bool ferry_shm_serve(struct ferry_shm_peer *peer, struct ferry_shm_record *record, size_t length)
{
    const void *payload = ferry_shm_payload(record);
    const struct ferry_shm_request *request = payload;
    enum ferry_shm_kind kind = record->kind;
    if (!peer->segment || peer->is_lost)
        return true;
    if (length < sizeof *request || request->slot >= FERRY_SHM_SLOTS)
        return false;
    switch (kind) {
    case FERRY_SHM_GET_DATA:
    case FERRY_SHM_PUT_DATA:
        return take_chunk(peer, kind, request, payload, length);
    case FERRY_SHM_ATOMIC:
        return length == sizeof(struct ferry_shm_atomic_request) && apply_atomic(peer, payload);
    case FERRY_SHM_GET:
    case FERRY_SHM_SHARE_GET:
    case FERRY_SHM_SHARE_PUT:
        if (length != (kind == FERRY_SHM_GET ? sizeof *request : sizeof(struct ferry_shm_share_request)))
            return false;
        accept_job(peer, kind, payload, length);
        return true;
    default:
        return false;
    }
}
