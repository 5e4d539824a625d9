/* SPDX-License-Identifier: BSD-3-Clause */
/* What progress does besides delivering messages. */
#include "btl/shm/internal.h"
#include "btl/shm/receive.h"

#include <sys/socket.h>

/* Other threads could feed a lingering call for ever. */
enum { MOST_CALLBACKS_WHILE_LINGERING = 4096 };

void ferry_shm_defer(struct ferry_shm *shm, struct ferry_shm_task *task)
{
    ferry_queue_push(&shm->finished, &task->queued);
    ferry_shm_note_chores(shm);
}

static int run_callbacks(struct ferry_shm *shm)
{
    int count = 0;
    for (struct ferry_queued *item;
         count < MOST_CALLBACKS_WHILE_LINGERING && (item = ferry_queue_take(&shm->finished)); count++) {
        struct ferry_shm_task *task = FERRY_CONTAINER(item, struct ferry_shm_task, queued);
        ferry_shm_unlock(shm);
        task->done(task);
        ferry_shm_lock(shm);
    }
    return count;
}

static bool has_ops(const struct ferry_shm_peer *peer)
{
    return !ferry_list_is_empty(&peer->active) || !ferry_list_is_empty(&peer->waiting);
}

/* Returns how much happened, and sets `should_linger` if this rank's operations are worth staying for. */
static int attend(struct ferry_shm_peer *peer, bool *should_linger)
{
    int events = peer->is_stalled ? ferry_shm_backlog_attend(peer) : 0;
    if (peer->jobs.first)
        events += ferry_shm_jobs_advance(peer);
    enum ferry_shm_pace pace = has_ops(peer) ? ferry_shm_ops_advance(peer) : FERRY_SHM_STUCK;
    events += pace == FERRY_SHM_MOVING;
    *should_linger |= pace != FERRY_SHM_STUCK && has_ops(peer);

    bool is_idle = !peer->is_stalled && !peer->jobs.first && !has_ops(peer);
    if (events || is_idle)
        peer->check_at = 0;
    else if (pace == FERRY_SHM_STUCK)
        ferry_shm_peer_watch(peer);
    if (is_idle)
        ferry_list_remove(&peer->busy);
    return events;
}

static int poll_all(struct ferry_shm *shm)
{
    struct ferry_shm_inlet *ready = ferry_shm_next_ready(shm, shm->inlets);
    return ready ? ferry_shm_poll(shm, ready, NULL) : 0;
}

int ferry_shm_do_chores(struct ferry_shm *shm)
{
    int events = 0, callbacks = 0;
    for (;;) {
        bool should_linger = false;
        ferry_list_for_each_safe (node, &shm->busy)
            events += attend(FERRY_CONTAINER(node, struct ferry_shm_peer, busy), &should_linger);
        callbacks += run_callbacks(shm);
        if (!should_linger || callbacks >= MOST_CALLBACKS_WHILE_LINGERING)
            break;
        ferry_shm_unlock(shm);
        ferry_shm_lock(shm);
        events += poll_all(shm);
    }
    if (ferry_unlikely(shm->should_sweep) && !shm->is_polling)
        ferry_shm_sweep(shm);
    __atomic_store_n(&shm->has_chores,
                     shm->finished.first || !ferry_list_is_empty(&shm->busy) || shm->should_sweep,
                     __ATOMIC_RELAXED);
    return events + callbacks;
}

int ferry_shm_progress(struct ferry_shm *shm)
{
    int events = poll_all(shm);
    return shm->has_chores ? events + ferry_shm_do_chores(shm) : events;
}

void ferry_shm_arm(struct ferry_shm *shm)
{
    shm->sleepers++;
    __atomic_store_n(&shm->segment->sleeping.value, 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* A ring may land after this has looked. It then cuts the next nap short, and is read after that one. */
void ferry_shm_disarm(struct ferry_shm *shm)
{
    char ring;
    if (--shm->sleepers == 0)
        __atomic_store_n(&shm->segment->sleeping.value, 0, __ATOMIC_RELAXED);
    for (int i = 0; i < FERRY_SHM_BATCH && recv(shm->bell, &ring, sizeof ring, MSG_DONTWAIT) >= 0; i++)
        ;
}
