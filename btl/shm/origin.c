/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided operations, at the rank that starts them.
 *
 * It offers the work to the peer, and takes it back piece by piece if the peer does not answer soon. */
#include "btl/shm/internal.h"
#include "opal/base/clock.h"

#include <sched.h>

#define LONGEST_CLAIM (5 * FERRY_SECOND)

enum {
    MOST_ACTIVE = 32,                /* operations with one peer */
    LEAST_TUNED = 32 * FERRY_KIB,    /* for less, nothing beats the pipeline, which makes no system call */
    LEAST_SHARED = 64 * FERRY_KIB,   /* for less, a mapping is copied sooner than help can come */
    LEAST_SHARED_MAPPED = FERRY_MIB, /* the same, if this rank has a mapping and the peer would have none */
    SOLO_PIECE = FERRY_MIB,          /* after each, the peer has a chance to join in again */
    LONGEST_SOLO_RUN = 64,
    LOOKS_BEFORE_TIMING = 16, /* most answers come before the clock has to be read */
    LEAST_PATIENCE = 3000,    /* nanoseconds; about what two system calls cost */
    MOST_PATIENCE = 30000,
    BYTES_PER_PATIENT_NANOSECOND = 32, /* so waiting in vain adds about a third to a copy */
};

static struct ferry_shm_op *op_at(struct ferry_list *node)
{
    return FERRY_CONTAINER(node, struct ferry_shm_op, node);
}

static enum ferry_shm_direction direction_of(const struct ferry_shm_op *op)
{
    return op->kind == FERRY_SHM_OP_PUT ? FERRY_SHM_TO_PEER : FERRY_SHM_FROM_PEER;
}

static void store_result(const struct ferry_shm_op *op, uint64_t old)
{
    uint32_t narrow = (uint32_t)old;
    if (op->local && op->atomic.width == sizeof narrow)
        memcpy(op->local, &narrow, sizeof narrow);
    else if (op->local)
        memcpy(op->local, &old, sizeof old);
}

static char *mapping_of(struct ferry_shm_peer *peer, const struct ferry_shm_op *op)
{
    size_t length = op->kind == FERRY_SHM_OP_ATOMIC ? op->atomic.width : op->length;
    return ferry_shm_mapped(peer, &op->key, op->remote, length);
}

static void count_direct(struct ferry_shm_peer *peer, const struct ferry_shm_op *op, size_t size)
{
    struct ferry_shm_counters *counters = &peer->shm->counters;
    *(mapping_of(peer, op) ? &counters->mapped_bytes : &counters->attached_bytes) += size;
}

static bool copy_piece(struct ferry_shm_peer *peer, struct ferry_shm_op *op, size_t at, size_t size)
{
    if (!ferry_shm_copy_direct(peer, direction_of(op), op->local + at, op->remote + at, &op->key, size)) {
        op->needs_peer = true;
        return false;
    }
    count_direct(peer, op, size);
    return true;
}

/* Telling the peer */

static struct ferry_shm_request request_for(const struct ferry_shm_op *op, size_t at, size_t length)
{
    return (struct ferry_shm_request){.position = op->slot->position + at,
                                      .length = length,
                                      .address = op->remote + at,
                                      .slot = op->slot->index};
}

static bool send_request(struct ferry_shm_peer *peer, enum ferry_shm_kind kind, const void *request,
                         size_t size)
{
    struct ferry_shm_record *record = ferry_shm_reserve(peer, size);
    if (!record)
        return false;
    ferry_shm_fill(record, request, size, NULL, 0);
    ferry_shm_publish(peer, record, kind, 0, size);
    return true;
}

static bool request_help(struct ferry_shm_peer *peer, const struct ferry_shm_op *op)
{
    struct ferry_shm_request request = request_for(op, 0, op->length);
    if (op->kind == FERRY_SHM_OP_ATOMIC) {
        struct ferry_shm_atomic_request atomic = {request, op->atomic.operand, op->atomic.compare,
                                                  op->atomic.kind, op->atomic.width};
        return send_request(peer, FERRY_SHM_ATOMIC, &atomic, sizeof atomic);
    }
    if (op->method == FERRY_SHM_PIPELINE)
        return send_request(peer, FERRY_SHM_GET, &request, sizeof request);
    struct ferry_shm_share_request share = {.request = request, .origin_address = (uintptr_t)op->local};
    peer->shm->host.describe(op->local, op->length, &share.origin_key);
    return send_request(peer, op->kind == FERRY_SHM_OP_PUT ? FERRY_SHM_SHARE_PUT : FERRY_SHM_SHARE_GET,
                        &share, sizeof share);
}

static void offer_chunks(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    while (op->offered < op->length) {
        size_t size = ferry_shm_chunk_size(op->length, op->length - op->offered);
        struct ferry_shm_record *record = ferry_shm_reserve(peer, ferry_shm_chunk_offset(size) + size);
        if (!record)
            return;
        struct ferry_shm_request chunk = request_for(op, op->offered, size);
        ferry_shm_chunk_publish(peer, record, FERRY_SHM_PUT_DATA, &chunk, op->local + op->offered);
        op->offered += size;
    }
}

static bool is_pipelined_put(const struct ferry_shm_op *op)
{
    return op->kind == FERRY_SHM_OP_PUT && op->method == FERRY_SHM_PIPELINE;
}

/* Returns whether it wrote anything. */
static bool offer(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    size_t before = op->offered;
    if (before == op->length || peer->is_blocked)
        return false;
    if (is_pipelined_put(op))
        offer_chunks(peer, op);
    else if (request_help(peer, op))
        op->offered = op->length;
    peer->is_blocked = op->offered < op->length;
    return op->offered > before;
}

/* Beginning and ending */

static enum ferry_shm_method choose_for_mapped(const struct ferry_shm *shm, const struct ferry_shm_op *op)
{
    struct ferry_shm_key key;
    if (op->length < LEAST_SHARED || shm->settings->shm_bulk == FERRY_SHM_BULK_ALONE)
        return FERRY_SHM_ALONE;
    bool is_worth_asking =
        op->length >= LEAST_SHARED_MAPPED || shm->host.describe(op->local, op->length, &key);
    return is_worth_asking ? FERRY_SHM_SHARE : FERRY_SHM_ALONE;
}

static enum ferry_shm_method choose_method(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    if (op->needs_peer)
        return FERRY_SHM_PIPELINE;
    if (mapping_of(peer, op))
        return choose_for_mapped(peer->shm, op);
    op->needs_peer = !ferry_shm_can_attach(peer);
    int wish = peer->shm->settings->shm_bulk;
    if (op->needs_peer || wish == FERRY_SHM_BULK_PIPELINE)
        return FERRY_SHM_PIPELINE;
    if (wish != FERRY_SHM_BULK_AUTO)
        return wish == FERRY_SHM_BULK_SHARE ? FERRY_SHM_SHARE : FERRY_SHM_ALONE;
    if (peer->shm->host.is_crowded)
        return FERRY_SHM_ALONE;
    if (op->length < LEAST_TUNED && peer->solo_pieces) {
        peer->solo_pieces--;
        return FERRY_SHM_ALONE;
    }
    if (op->length < LEAST_TUNED)
        return FERRY_SHM_PIPELINE;
    op->is_timed = true;
    if (peer->timed_count++ == 0)
        peer->timed_since = ferry_clock_now();
    return peer->tuners[ferry_shm_size_class(op->length)].method;
}

static void begin_run(struct ferry_shm_op *op)
{
    op->offered = op->finished = op->helped = 0;
    op->is_spoiled = false;
}

static bool has_free_slot(const struct ferry_shm_peer *peer)
{
    return peer->shm->free_slots && peer->active_count < MOST_ACTIVE;
}

static void activate(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    struct ferry_shm *shm = peer->shm;
    op->slot = shm->free_slots;
    shm->free_slots = op->slot->next_free;
    op->slot->op = op;
    op->slot->peer = peer;
    if (peer->active_count++ == 0) {
        peer->idle_looks = 0;
        peer->is_blocked = false;
    }
    ferry_list_append(&peer->active, &op->node);
    begin_run(op);
    offer(peer, op);
}

/* Transfers overlap, so each is charged the time since the one before it ended. */
static void note_time(struct ferry_shm_peer *peer, const struct ferry_shm_op *op)
{
    if (!op->is_timed)
        return;
    uint64_t since = peer->timed_since;
    peer->timed_since = ferry_clock_now();
    peer->timed_count--;
    ferry_shm_tuner_note(&peer->tuners[ferry_shm_size_class(op->length)], op->method, op->length,
                         peer->timed_since - since);
}

static void finish(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    struct ferry_shm *shm = peer->shm;
    if (op->kind == FERRY_SHM_OP_ATOMIC)
        store_result(op, shm->segment->outcomes[op->slot->index].result);
    else if (op->method == FERRY_SHM_PIPELINE)
        shm->counters.pipelined_bytes += op->helped;
    else
        count_direct(peer, op, op->helped);
    note_time(peer, op);
    op->slot->op = NULL;
    op->slot->next_free = shm->free_slots;
    shm->free_slots = op->slot;
    peer->active_count--;
    ferry_list_remove(&op->node);
    ferry_shm_defer(shm, &op->task);
}

/* Every position has been claimed and seen to. If a direct copy failed, the pipeline does it all again. */
static void end_run(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    struct ferry_shm_outcome *outcome = &peer->shm->segment->outcomes[op->slot->index];
    op->slot->position += op->length;
    op->slot->finished += op->helped;
    if (!op->is_spoiled && !outcome->failed) {
        finish(peer, op);
        return;
    }
    outcome->failed = 0;
    op->method = FERRY_SHM_PIPELINE;
    begin_run(op);
}

/* Returns true if the operation needed nothing of the peer, and is done. */
static bool finish_at_once(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    if (op->kind == FERRY_SHM_OP_ATOMIC) {
        char *word = mapping_of(peer, op);
        if (word)
            store_result(op, ferry_atomic_apply(&op->atomic, word));
        op->method = FERRY_SHM_PIPELINE;
        op->length = 1;
        op->needs_peer = true;
        return word != NULL;
    }
    if (op->length == 0)
        return true;
    op->method = peer->id == peer->shm->host.id ? FERRY_SHM_ALONE : choose_method(peer, op);
    if (op->method != FERRY_SHM_ALONE)
        return false;
    if (!copy_piece(peer, op, 0, op->length)) {
        op->method = FERRY_SHM_PIPELINE;
        return false;
    }
    note_time(peer, op);
    return true;
}

static void count_start(struct ferry_shm_peer *peer, const struct ferry_shm_op *op)
{
    struct ferry_shm_counters *counters = &peer->shm->counters;
    if (peer->id == peer->shm->host.id)
        return; /* nothing is carried */
    ferry_shm_peer_count(peer);
    if (op->kind == FERRY_SHM_OP_ATOMIC)
        counters->atomics++;
    else
        *(op->kind == FERRY_SHM_OP_PUT ? &counters->put_bytes : &counters->get_bytes) += op->length;
}

void ferry_shm_start(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    op->task.failed = peer->is_lost;
    op->needs_peer = op->is_timed = false;
    count_start(peer, op);
    if (peer->is_lost || finish_at_once(peer, op)) {
        ferry_shm_defer(peer->shm, &op->task);
        return;
    }
    if (has_free_slot(peer) && ferry_list_is_empty(&peer->waiting))
        activate(peer, op);
    else
        ferry_list_append(&peer->waiting, &op->node);
    ferry_shm_peer_make_busy(peer);
}

/* The slots are not used again: the peer's state is unknown. */
void ferry_shm_ops_fail(struct ferry_shm_peer *peer)
{
    ferry_list_for_each (node, &peer->active)
        op_at(node)->slot->op = NULL;
    ferry_list_splice(&peer->active, &peer->waiting);
    for (struct ferry_list *node; (node = ferry_list_take(&peer->active));) {
        op_at(node)->task.failed = true;
        ferry_shm_defer(peer->shm, &op_at(node)->task);
    }
    peer->active_count = 0;
}

/* Moving on */

bool ferry_shm_take_get_data(struct ferry_shm_peer *peer, const struct ferry_shm_request *chunk,
                             const void *bytes)
{
    const struct ferry_shm_slot *slot = &peer->shm->slots[chunk->slot];
    struct ferry_shm_op *op = slot->op;
    uint64_t at = chunk->position - slot->position;
    if (!op || slot->peer != peer || op->kind != FERRY_SHM_OP_GET || at > op->length ||
        chunk->length > op->length - at)
        return false;
    memcpy(op->local + at, bytes, (size_t)chunk->length);
    op->finished += (size_t)chunk->length;
    peer->shm->counters.pipelined_bytes += chunk->length;
    peer->has_helped = true;
    return true;
}

/* Claims up to `most` bytes and copies them. Returns false if there were none left to claim. */
static bool take_piece(struct ferry_shm_peer *peer, struct ferry_shm_op *op, size_t most)
{
    struct ferry_shm_word *cursor = &peer->shm->segment->cursors[op->slot->index];
    size_t at, size;
    do {
        uint64_t claimed = __atomic_load_n(&cursor->value, __ATOMIC_RELAXED) - op->slot->position;
        if (claimed >= op->length)
            return false;
        at = (size_t)claimed;
        size = op->is_spoiled ? op->length - at : FERRY_MIN(op->length - at, most);
        /* The peer can claim a chunk only whole, so no piece may end inside one. */
        if (is_pipelined_put(op) && at + size < op->offered)
            size = op->offered - at;
    } while (!ferry_shm_claim(cursor, op->slot->position + at, size));
    if (is_pipelined_put(op) || at + size == op->length)
        op->offered = at + size;
    op->is_spoiled = op->is_spoiled || !copy_piece(peer, op, at, size);
    op->finished += size;
    return true;
}

static void note_help(struct ferry_shm_peer *peer, struct ferry_shm_op *op)
{
    const uint64_t *finished = &peer->shm->segment->outcomes[op->slot->index].finished;
    size_t helped = (size_t)(__atomic_load_n(finished, __ATOMIC_ACQUIRE) - op->slot->finished);
    peer->has_helped |= helped != op->helped;
    op->helped = helped;
}

/* Offers what can be offered, copies at most one piece, and ends what is complete. */
static bool look_at_ops(struct ferry_shm_peer *peer)
{
    bool has_moved = false, has_copied = false;
    peer->is_blocked = false;
    ferry_list_for_each_safe (node, &peer->active) {
        struct ferry_shm_op *op = op_at(node);
        has_moved |= offer(peer, op);
        if (!has_copied && (op->method == FERRY_SHM_SHARE || op->is_spoiled))
            has_copied = take_piece(peer, op, ferry_shm_piece_size(op->length));
        note_help(peer, op);
        if (op->finished + op->helped == op->length) {
            end_run(peer, op);
            has_moved = true;
        }
    }
    for (; has_free_slot(peer) && !ferry_list_is_empty(&peer->waiting); has_moved = true)
        activate(peer, op_at(ferry_list_take(&peer->waiting)));
    return has_moved || has_copied;
}

static bool take_any_piece(struct ferry_shm_peer *peer)
{
    ferry_list_for_each (node, &peer->active) {
        if (!op_at(node)->needs_peer && take_piece(peer, op_at(node), SOLO_PIECE))
            return true;
    }
    return false;
}

static bool has_patience(struct ferry_shm_peer *peer)
{
    if (ferry_list_is_empty(&peer->active))
        return false;
    if (peer->idle_looks < LOOKS_BEFORE_TIMING) {
        if (++peer->idle_looks == LOOKS_BEFORE_TIMING)
            peer->quiet_since = ferry_clock_now();
        return true;
    }
    size_t patience = LEAST_PATIENCE + op_at(peer->active.next)->length / BYTES_PER_PATIENT_NANOSECOND;
    return ferry_clock_now() - peer->quiet_since < FERRY_MIN(patience, (size_t)MOST_PATIENCE);
}

/* A peer that holds a claim is inside MPI, and will finish it unless it has been stopped. To leave now would
 * keep the end of the operation from that peer for as long as this rank computes. */
static bool awaits_claim(struct ferry_shm_peer *peer)
{
    if (peer->shm->is_polling || ferry_clock_now() - peer->quiet_since > LONGEST_CLAIM)
        return false;
    ferry_list_for_each (node, &peer->active) {
        const struct ferry_shm_op *op = op_at(node);
        const uint64_t *cursor = &peer->shm->segment->cursors[op->slot->index].value;
        if (__atomic_load_n(cursor, __ATOMIC_RELAXED) - op->slot->position > op->finished + op->helped) {
            sched_yield(); /* the peer may be waiting for this processor */
            return true;
        }
    }
    return false;
}

enum ferry_shm_pace ferry_shm_ops_advance(struct ferry_shm_peer *peer)
{
    bool has_moved = look_at_ops(peer);
    if (peer->has_helped) {
        peer->has_helped = false;
        peer->solo_pieces = peer->solo_run = 0;
        has_moved = true;
    }
    if (has_moved) {
        peer->idle_looks = 0;
        return FERRY_SHM_MOVING;
    }
    if (peer->solo_pieces && take_any_piece(peer)) {
        peer->solo_pieces--;
        return FERRY_SHM_MOVING;
    }
    if (has_patience(peer))
        return FERRY_SHM_WAITING;
    if (!take_any_piece(peer))
        return awaits_claim(peer) ? FERRY_SHM_WAITING : FERRY_SHM_STUCK;
    peer->solo_pieces = peer->solo_run;
    peer->solo_run = FERRY_MIN(2 * peer->solo_run + 1, LONGEST_SOLO_RUN);
    return FERRY_SHM_MOVING;
}
