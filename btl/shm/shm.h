/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport between ranks on one host: ordered messages, put, get and atomics.
 *
 * It has no globals. Hold ferry_shm_lock for every call unless its comment says otherwise; the lock is
 * dropped around `deliver` and `done`, which may call anything but close. Nothing is refused for want of
 * room. The inline fast paths are in send.h and receive.h. */
#ifndef FERRY_BTL_SHM_SHM_H
#define FERRY_BTL_SHM_SHM_H

#include "btl/common/atomic.h"
#include "btl/shm/ring.h"
#include "btl/shm/settings.h"
#include "btl/shm/tuner.h"
#include "opal/base/list.h"
#include "opal/base/table.h"

#include <pthread.h>

struct ferry_shm;

typedef void ferry_shm_deliver(struct ferry_shm_peer *peer, uint8_t tag, void *data, size_t length);

struct ferry_shm_host {
    struct ferry_log log;
    uint64_t id;
    uint32_t ranks; /* of its job, on this host */
    bool may_sleep;
    bool is_crowded; /* no processor is spare, so the peer's help would only be taken from another rank */
    const bool *is_threaded; /* read at each call: whether the lock is needed */

    bool (*fetch_card)(uint64_t id, struct ferry_shm_card *card);
    void (*name_peer)(uint64_t id, char *name, size_t size);
    /* Fills the key, and returns true, if peers can map this range. */
    bool (*describe)(const void *start, size_t length, struct ferry_shm_key *key);
    /* The data is aligned to 8 bytes, and valid until this returns. Progress inside it delivers nothing. */
    ferry_shm_deliver *deliver;
    /* The peer, or every peer if that is NULL, is lost, and the log has said why. Its unfinished work is done
     * with `failed` set. Called with the lock held. */
    void (*fail)(struct ferry_shm_peer *peer);
};

/* Work that ends with a callback, which comes from progress and may itself call progress. */
struct ferry_shm_task {
    struct ferry_queued queued;
    void (*done)(struct ferry_shm_task *task);
    bool failed;
};

/* A message in two parts, which stay as they are until it has gone. */
struct ferry_shm_message {
    struct ferry_shm_task task;
    const void *head, *body;
    size_t head_length, body_length;
    uint8_t tag;
};

enum ferry_shm_op_kind { FERRY_SHM_OP_PUT, FERRY_SHM_OP_GET, FERRY_SHM_OP_ATOMIC };

/* A one-sided operation. It is done when its effect is visible at both ends. The user fills in task.done and
 * the fields down to `atomic`. */
struct ferry_shm_op {
    struct ferry_shm_task task;
    enum ferry_shm_op_kind kind;
    char *local; /* for an atomic, where the old value goes, or NULL */
    uint64_t remote;
    size_t length;
    struct ferry_shm_key key;
    struct ferry_atomic atomic;

    struct ferry_list node; /* in its peer's `active` or `waiting` */
    struct ferry_shm_slot *slot;
    enum ferry_shm_method method;
    size_t offered;  /* bytes that the peer has been told of, or need not be */
    size_t finished; /* by this rank */
    size_t helped;   /* by the peer, when last seen */
    bool needs_peer; /* this rank cannot reach the remote memory */
    bool is_spoiled; /* it found that out after claiming some, so the operation must be run again */
    bool is_timed;
};

/* The origin's private side of a slot. */
struct ferry_shm_slot {
    struct ferry_shm_op *op;
    struct ferry_shm_peer *peer;
    struct ferry_shm_slot *next_free;
    uint64_t position; /* of the cursor, before this operation */
    uint64_t finished; /* of the outcome, likewise */
    uint32_t index;
};

enum ferry_shm_attach { FERRY_SHM_ATTACH_UNTRIED, FERRY_SHM_ATTACH_WORKS, FERRY_SHM_ATTACH_DENIED };

/* It lives until the transport closes. */
struct ferry_shm_peer {
    struct ferry_shm_outlet outlet; /* takes nothing while there is a backlog */
    bool may_sleep;
    bool is_counted, is_lost;
    struct ferry_shm *shm;
    struct ferry_shm_header
        *segment; /* NULL for this rank, and for a peer that has left or is out of reach */
    size_t segment_size;
    uint64_t id;
    struct ferry_shm_card card;
    int64_t queue_uses;
    struct ferry_list busy; /* in the transport's list while there is a backlog, an operation or a job */
    uint64_t check_at;      /* when to see whether a silent peer is alive; 0 after a sign of life */
    bool seems_gone;

    /* While is_stalled, the helper thread may write the backlog out, and the courier's lock guards these. */
    bool is_stalled;
    struct ferry_list stalled;
    struct ferry_shm_outlet parked;
    struct ferry_queue backlog, sent;

    struct ferry_list active, waiting; /* operations with a slot, and without */
    unsigned active_count;
    bool is_blocked; /* an operation found no room to announce itself, and later ones must not overtake it */
    bool has_helped; /* since the operations were last looked at */
    unsigned idle_looks;  /* since it last helped */
    uint64_t quiet_since; /* valid once there have been enough of those */
    unsigned solo_pieces; /* to copy without waiting for it, since it seems to be outside MPI */
    unsigned solo_run;    /* how many of those after the next disappointment */
    struct ferry_shm_tuner tuners[FERRY_SHM_SIZE_CLASSES];
    uint64_t timed_since; /* when the transfer that is being timed had its turn */
    unsigned timed_count; /* transfers */

    struct ferry_queue jobs; /* its requests that are not yet served in full */
    enum ferry_shm_attach attach;
    struct ferry_shm_mappings *mappings;
};

/* A thread that sleeps unless a peer knocks at the door or a backlog is left unattended. */
struct ferry_shm_helper {
    pthread_t thread;
    int alarm; /* an eventfd */
    bool is_running;
    pthread_mutex_t courier_lock; /* taken after the transport's; guards what follows */
    struct ferry_list stalled;
    bool is_ticking, is_attended, must_stop;
};

struct ferry_shm {
    /* These three are also read with no lock. */
    bool has_chores;
    struct ferry_shm_inlet *inlets_end;
    struct ferry_shm_inlet inlets[1 + FERRY_SHM_MAX_RINGS]; /* the queue, then the rings in use */

    bool is_polling;
    bool should_sweep; /* for peers that have left */
    bool has_told_of_attach;
    struct ferry_shm_counters counters;
    struct ferry_queue finished; /* tasks */
    struct ferry_list busy;      /* peers */
    pthread_mutex_t lock;
    unsigned sleepers;

    struct ferry_shm_host host;
    const struct ferry_shm_settings *settings;
    struct ferry_shm_card card;
    struct ferry_shm_header *segment;
    size_t segment_size;
    int door, bell;
    struct ferry_table peers;
    unsigned local_ranks;
    struct ferry_shm_helper helper;
    struct ferry_shm_slot *free_slots;
    struct ferry_shm_slot slots[FERRY_SHM_SLOTS];
};

FERRY_INLINE void ferry_shm_lock(struct ferry_shm *shm)
{
    if (ferry_unlikely(*shm->host.is_threaded))
        pthread_mutex_lock(&shm->lock);
}

FERRY_INLINE bool ferry_shm_try_lock(struct ferry_shm *shm)
{
    return !*shm->host.is_threaded || pthread_mutex_trylock(&shm->lock) == 0;
}

FERRY_INLINE void ferry_shm_unlock(struct ferry_shm *shm)
{
    if (ferry_unlikely(*shm->host.is_threaded))
        pthread_mutex_unlock(&shm->lock);
}

/* These two take no lock. The settings must outlive the transport, and the counters outlive close. */
bool ferry_shm_open(struct ferry_shm *shm, const struct ferry_shm_host *host,
                    const struct ferry_shm_settings *settings, char *why);
void ferry_shm_close(struct ferry_shm *shm);

/* The peer for a rank on this host, which may be this rank. NULL if shared memory does not reach it. */
struct ferry_shm_peer *ferry_shm_reach(struct ferry_shm *shm, uint64_t id);

/* Returns true if the message has gone. Otherwise it waits, and task.done is called when it has. */
bool ferry_shm_send(struct ferry_shm_peer *peer, struct ferry_shm_message *message);
void ferry_shm_start(struct ferry_shm_peer *peer, struct ferry_shm_op *op);
/* Has progress call task->done. */
void ferry_shm_defer(struct ferry_shm *shm, struct ferry_shm_task *task);

/* Returns how much happened. It stays until the puts and gets that it could finish alone are done, as the
 * caller may not be back for a long time. */
int ferry_shm_progress(struct ferry_shm *shm);

/* To sleep: arm, call progress, poll `bell` if nothing happened, and disarm. */
void ferry_shm_arm(struct ferry_shm *shm);
void ferry_shm_disarm(struct ferry_shm *shm);

#endif
