/* SPDX-License-Identifier: BSD-3-Clause */
/* Meeting peers, and parting from them. */
#include "btl/shm/internal.h"
#include "opal/base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { NAME_SIZE = 128 };

static bool is_on_this_host(const struct ferry_shm *shm, const struct ferry_shm_card *card)
{
    return card->version == FERRY_SHM_VERSION &&
           memcmp(card->boot_id, shm->card.boot_id, sizeof card->boot_id) == 0;
}

static void join(struct ferry_shm_peer *peer)
{
    struct ferry_shm *shm = peer->shm;
    char why[FERRY_WHY_SIZE], name[NAME_SIZE];
    if (!ferry_shm_segment_join(peer, why)) {
        shm->host.name_peer(peer->id, name, sizeof name);
        ferry_log(&shm->host.log, FERRY_DETAIL, "no shared memory with %s: %s", name, why);
        ferry_log(&shm->host.log, FERRY_NOTICE,
                  "a rank that seems to be on this host cannot be reached through shared memory: %s. Run the "
                  "ranks as "
                  "one user, in one network or PID namespace.",
                  why);
        return;
    }
    peer->may_sleep = peer->segment->may_sleep;
    ferry_shm_outlet_to_queue(&peer->outlet, peer->segment, shm->host.id);
    shm->local_ranks++;
    shm->should_sweep = true; /* a newcomer often replaces a spawned rank that has ended */
    ferry_shm_note_chores(shm);
}

static struct ferry_shm_peer *make_peer(struct ferry_shm *shm, uint64_t id, const struct ferry_shm_card *card)
{
    struct ferry_shm_peer *peer =
        aligned_alloc(FERRY_CACHE_LINE, ferry_round_up(sizeof *peer, FERRY_CACHE_LINE));
    if (!peer)
        return NULL;
    *peer = (struct ferry_shm_peer){.shm = shm, .id = id, .card = *card};
    if (!ferry_table_add(&shm->peers, id, peer)) {
        free(peer);
        return NULL;
    }
    ferry_list_init(&peer->busy);
    ferry_list_init(&peer->stalled);
    ferry_list_init(&peer->active);
    ferry_list_init(&peer->waiting);
    ferry_queue_init(&peer->backlog);
    ferry_queue_init(&peer->sent);
    ferry_queue_init(&peer->jobs);
    if (id != shm->host.id)
        join(peer);
    return peer;
}

struct ferry_shm_peer *ferry_shm_peer_of(struct ferry_shm *shm, uint64_t id)
{
    struct ferry_shm_peer *peer = ferry_table_find(&shm->peers, id);
    if (peer)
        return peer;
    struct ferry_shm_card card = shm->card;
    if (id != shm->host.id && !(shm->host.fetch_card(id, &card) && is_on_this_host(shm, &card)))
        return NULL;
    return make_peer(shm, id, &card);
}

struct ferry_shm_peer *ferry_shm_reach(struct ferry_shm *shm, uint64_t id)
{
    struct ferry_shm_peer *peer = ferry_shm_peer_of(shm, id);
    return peer && (peer->segment || id == shm->host.id) ? peer : NULL;
}

bool ferry_shm_peer_has_left(const struct ferry_shm_peer *peer)
{
    return !peer->segment || __atomic_load_n(&peer->segment->closed, __ATOMIC_ACQUIRE);
}

static void let_go(struct ferry_shm_peer *peer)
{
    ferry_shm_jobs_drop(peer);
    ferry_shm_mappings_drop(peer);
    if (peer->segment)
        munmap(peer->segment, peer->segment_size);
    peer->segment = NULL;
    peer->outlet = (struct ferry_shm_outlet){0};
    peer->may_sleep = false;
}

void ferry_shm_peer_free(struct ferry_shm_peer *peer)
{
    let_go(peer);
    free(peer);
}

void ferry_shm_peer_lose(struct ferry_shm_peer *peer, const char *cause)
{
    struct ferry_shm *shm = peer->shm;
    char name[NAME_SIZE];
    if (peer->is_lost)
        return;
    peer->is_lost = true;
    shm->host.name_peer(peer->id, name, sizeof name);
    ferry_log(&shm->host.log, FERRY_ERROR, "lost %s over shared memory: %s.", name, cause);
    ferry_shm_ops_fail(peer);
    ferry_shm_jobs_drop(peer);
    shm->host.fail(peer);
}

/* Neither sign is enough: a zombie keeps its PID, and a forked child keeps the bell. */
static bool has_ended(const struct ferry_shm_peer *peer)
{
    bool knows_pid = peer->card.pid_namespace && peer->card.pid_namespace == peer->shm->card.pid_namespace;
    return (knows_pid && peer->card.pid > 0 && kill(peer->card.pid, 0) != 0 && errno == ESRCH) ||
           ferry_shm_bell_is_gone(peer);
}

/* A finding counts only at the look after, by when all that the peer wrote before it went has been read. */
void ferry_shm_peer_watch(struct ferry_shm_peer *peer)
{
    uint64_t now = ferry_clock_now();
    if (peer->check_at && now < peer->check_at)
        return;
    bool was_gone = peer->check_at && peer->seems_gone;
    peer->seems_gone = peer->check_at && (ferry_shm_peer_has_left(peer) || has_ended(peer));
    peer->check_at = now + FERRY_SECOND / 2;
    if (!was_gone)
        return;
    if (!ferry_shm_peer_has_left(peer))
        ferry_shm_peer_lose(peer, "its process has ended. See why in its own output, or in the kernel's log");
    else if (peer->active_count || !ferry_list_is_empty(&peer->waiting))
        ferry_shm_peer_lose(peer, "it called MPI_Finalize while this rank still needed its memory");
    ferry_shm_jobs_drop(peer);
}

static void take_ring_back(struct ferry_shm *shm, struct ferry_shm_inlet *inlet)
{
    size_t index =
        (size_t)(FERRY_CONTAINER(inlet->tail, struct ferry_shm_lone_word, value) - shm->segment->ring_tails);
    ferry_shm_inlet_return_room(inlet);
    __atomic_fetch_or(&shm->segment->free_rings.value, UINT64_C(1) << index, __ATOMIC_RELEASE);
    ferry_shm_inlet_copy(inlet, shm->inlets_end - 1);
    __atomic_store_n(&shm->inlets_end, shm->inlets_end - 1, __ATOMIC_RELEASE);
}

void ferry_shm_sweep(struct ferry_shm *shm)
{
    shm->should_sweep = false;
    for (struct ferry_shm_inlet *inlet = shm->inlets_end - 1; inlet > shm->inlets; inlet--) {
        const struct ferry_shm_peer *sender = inlet->peer;
        if (sender->segment_size && ferry_shm_peer_has_left(sender) && !ferry_shm_inlet_peek(inlet))
            take_ring_back(shm, inlet);
    }
    for (uint32_t i = 0; i <= shm->peers.mask; i++) {
        struct ferry_shm_peer *peer = shm->peers.entries[i].value;
        if (peer && peer->segment && ferry_shm_peer_has_left(peer) && ferry_list_is_empty(&peer->busy)) {
            let_go(peer);
            shm->local_ranks--;
        }
    }
}
