/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow side of sending: taking a ring, waking a sleeper, and the backlog. */
#include "btl/shm/internal.h"

/* Returns the index of a ring that is now this rank's, or -1. */
static int take_free_ring(struct ferry_shm_header *segment)
{
    uint64_t *word = &segment->free_rings.value;
    uint64_t rings = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (rings && !__atomic_compare_exchange_n(word, &rings, rings & (rings - 1), true, __ATOMIC_ACQUIRE,
                                                 __ATOMIC_RELAXED))
        ;
    int index = __builtin_ffsll((long long)rings) - 1;
    return index < (int)segment->ring_count ? index : -1;
}

/* The news goes through the queue, behind all that this rank has put there, which keeps the order. */
static void move_to_ring(struct ferry_shm_peer *peer)
{
    if (!__atomic_load_n(&peer->segment->free_rings.value, __ATOMIC_RELAXED))
        return;
    struct ferry_shm_record *record = ferry_shm_outlet_reserve(&peer->outlet, 0);
    if (!record)
        return;
    int index = take_free_ring(peer->segment);
    ferry_shm_publish(peer, record, index < 0 ? FERRY_SHM_SKIP : FERRY_SHM_RING, (uint8_t)index, 0);
    if (index < 0)
        return;
    ferry_shm_outlet_to_ring(&peer->outlet, peer->segment, (unsigned)index);
    ferry_shm_populate(peer->outlet.lines, (size_t)peer->outlet.mask + 1);
    peer->shm->counters.rings++;
}

struct ferry_shm_record *ferry_shm_reserve_slowly(struct ferry_shm_peer *peer, size_t length)
{
    ferry_shm_peer_count(peer);
    if (peer->outlet.shared_head && peer->queue_uses++ >= peer->shm->settings->shm_ring_threshold)
        move_to_ring(peer);
    return ferry_shm_outlet_reserve(&peer->outlet, length);
}

/* The fence pairs with the one in ferry_shm_arm: either the sleeper sees the news, or this sees the sleeper.
 */
void ferry_shm_wake_slowly(const struct ferry_shm_peer *peer)
{
    uint64_t *sleeping = &peer->segment->sleeping.value;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (__atomic_load_n(sleeping, __ATOMIC_RELAXED) && __atomic_exchange_n(sleeping, 0, __ATOMIC_RELAXED))
        ferry_shm_bell_ring(peer);
}

static size_t length_of(const struct ferry_shm_message *message)
{
    return message->head_length + message->body_length;
}

static void write_message(struct ferry_shm_outlet *outlet, struct ferry_shm_record *record,
                          const struct ferry_shm_message *message)
{
    ferry_shm_fill(record, message->head, message->head_length, message->body, message->body_length);
    ferry_shm_outlet_publish(outlet, record, FERRY_SHM_MESSAGE, message->tag, length_of(message));
}

static void join_backlog(struct ferry_shm_peer *peer, struct ferry_shm_message *message)
{
    struct ferry_shm_helper *helper = &peer->shm->helper;
    pthread_mutex_lock(&helper->courier_lock);
    if (!peer->is_stalled) {
        peer->is_stalled = true;
        peer->parked = peer->outlet;
        peer->outlet = (struct ferry_shm_outlet){0};
        ferry_list_append(&helper->stalled, &peer->stalled);
    }
    ferry_queue_push(&peer->backlog, &message->task.queued);
    ferry_shm_backlog_write(peer);
    ferry_shm_helper_alert(helper);
    pthread_mutex_unlock(&helper->courier_lock);
    peer->shm->counters.stalls++;
    ferry_shm_peer_make_busy(peer);
}

bool ferry_shm_send(struct ferry_shm_peer *peer, struct ferry_shm_message *message)
{
    struct ferry_shm_record *record = ferry_shm_reserve(peer, length_of(message));
    message->task.failed = false;
    ferry_shm_count_message(peer->shm, length_of(message));
    if (ferry_unlikely(!record)) {
        join_backlog(peer, message);
        return false;
    }
    write_message(&peer->outlet, record, message);
    ferry_shm_wake(peer);
    return true;
}

int ferry_shm_backlog_write(struct ferry_shm_peer *peer)
{
    int count = 0;
    for (; peer->backlog.first; count++) {
        struct ferry_shm_message *message =
            FERRY_CONTAINER(peer->backlog.first, struct ferry_shm_message, task.queued);
        struct ferry_shm_record *record = ferry_shm_outlet_reserve(&peer->parked, length_of(message));
        if (!record)
            break;
        write_message(&peer->parked, record, message);
        ferry_queue_push(&peer->sent, ferry_queue_take(&peer->backlog));
    }
    if (count)
        ferry_shm_wake(peer);
    return count;
}

static int defer_all(struct ferry_shm *shm, struct ferry_queue *queue, bool failed)
{
    int count = 0;
    for (struct ferry_queued *item; (item = ferry_queue_take(queue)); count++) {
        struct ferry_shm_task *task = FERRY_CONTAINER(item, struct ferry_shm_task, queued);
        task->failed = failed;
        ferry_shm_defer(shm, task);
    }
    return count;
}

/* A peer that has finalized wants nothing more, so what is left for it counts as sent. */
int ferry_shm_backlog_attend(struct ferry_shm_peer *peer)
{
    struct ferry_shm_helper *helper = &peer->shm->helper;
    pthread_mutex_lock(&helper->courier_lock);
    helper->is_attended = true;
    ferry_shm_backlog_write(peer);
    int count = defer_all(peer->shm, &peer->sent, false);
    if (peer->is_lost || ferry_shm_peer_has_left(peer))
        count += defer_all(peer->shm, &peer->backlog, peer->is_lost);
    if (!peer->backlog.first) {
        peer->is_stalled = false;
        peer->outlet = peer->parked;
        ferry_list_remove(&peer->stalled);
    }
    pthread_mutex_unlock(&helper->courier_lock);
    return count;
}
