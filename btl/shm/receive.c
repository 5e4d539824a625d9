/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/receive.h"

#include "btl/shm/internal.h"

void ferry_shm_return_room(struct ferry_shm_inlet *inlet, const struct ferry_shm_peer *sender)
{
    ferry_shm_inlet_return_room(inlet);
    if (sender)
        ferry_shm_wake(sender);
}

static bool open_ring(struct ferry_shm_peer *peer, unsigned index)
{
    struct ferry_shm *shm = peer->shm;
    struct ferry_shm_inlet *inlet = shm->inlets_end;
    if (index >= shm->segment->ring_count || inlet == shm->inlets + FERRY_COUNT_OF(shm->inlets))
        return false;
    ferry_shm_inlet_from_ring(inlet, shm->segment, index, peer);
    ferry_shm_populate(inlet->lines, (size_t)inlet->mask + 1);
    __atomic_store_n(&shm->inlets_end, inlet + 1, __ATOMIC_RELEASE);
    return true;
}

/* Returns false if the record makes no sense. */
static bool act_on(struct ferry_shm_peer *peer, struct ferry_shm_record *record, size_t length)
{
    struct ferry_shm *shm = peer->shm;
    switch (record->kind) {
    case FERRY_SHM_MESSAGE:
        ferry_shm_prefetch(record, sizeof *record + length);
        ferry_shm_unlock(shm);
        shm->host.deliver(peer, record->tag, ferry_shm_payload(record), length);
        ferry_shm_lock(shm);
        return true;
    case FERRY_SHM_SKIP:
        return true;
    case FERRY_SHM_RING:
        return open_ring(peer, record->tag);
    default:
        return ferry_shm_serve(peer, record, length);
    }
}

/* Nothing behind a record without a sender or a length can be trusted, so the inlet stays shut at it. */
static FERRY_COLD void shut(struct ferry_shm *shm, struct ferry_shm_inlet *inlet)
{
    static const char cause[] = "shared memory holds a damaged record. Look for a stray write in the program";
    __atomic_store_n(&inlet->stamp, ~inlet->stamp, __ATOMIC_RELAXED);
    if (inlet->peer) {
        ferry_shm_peer_lose(inlet->peer, cause);
        return;
    }
    ferry_log(&shm->host.log, FERRY_ERROR, "cannot receive from ranks on this host: %s.", cause);
    shm->host.fail(NULL);
}

void ferry_shm_take(struct ferry_shm *shm, struct ferry_shm_inlet *inlet, struct ferry_shm_record *record)
{
    size_t length = record->length;
    struct ferry_shm_peer *peer = NULL;
    if (length <= FERRY_SHM_MAX_LENGTH)
        peer = inlet->peer ? inlet->peer : ferry_shm_peer_of(shm, *ferry_shm_queue_sender(record, length));
    if (!peer) {
        shut(shm, inlet);
        return;
    }
    if (!act_on(peer, record, length))
        ferry_shm_peer_lose(peer,
                            "it sent a request that makes no sense. Look for a stray write in the program");
    if (inlet->peer ? ferry_shm_inlet_pass(inlet, length) : ferry_shm_inlet_wipe_and_pass(inlet, length))
        ferry_shm_return_room(inlet, peer);
}
