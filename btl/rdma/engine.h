/* SPDX-License-Identifier: BSD-3-Clause */
/* The RDMA protocol engine: reliable, ordered messages and one-sided operations between ranks, over any
 * device.
 *
 * It has no globals and no lock: its user makes one call at a time. Upcalls may call anything here but close,
 * and so the user may drop its lock during `deliver` and during a `done` callback. Nothing is refused for
 * want of room: work waits in a queue. The inline fast paths are in btl/rdma/send.h. */
#ifndef FERRY_BTL_RDMA_ENGINE_H
#define FERRY_BTL_RDMA_ENGINE_H

#include "btl/common/atomic.h"
#include "btl/rdma/device.h"
#include "btl/rdma/settings.h"
#include "btl/rdma/wire.h"
#include "opal/base/counter.h"
#include "opal/base/list.h"

struct ferry_rdma;
struct ferry_channel;

/* All that a peer costs before first contact. It lives until the engine is closed. */
struct ferry_peer {
    struct ferry_channel *channel; /* never NULL: before first contact it is one that takes nothing */
    struct ferry_rdma *engine;
    uint64_t id;
    void *user; /* the engine does not touch it */
};

struct ferry_rdma_host {
    void *context;
    struct ferry_log log;
    uint64_t id;       /* this rank, unique among all jobs that it may meet */
    uint64_t token;    /* random: a request to connect must hold it */
    size_t frag_extra; /* bytes for the user behind each struct ferry_frag, zeroed when it is made */
    size_t pin_budget; /* the memlock limit, or 0: the engine's buffers grow by choice to half of it */
    bool may_sleep;    /* a write into a polled ring would not wake this rank, so it offers none */

    uint64_t (*now)(void *context);
    /* Page-aligned memory for the engine's own buffers, or NULL. */
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *memory, size_t size);
    /* Unpins cached user memory to make room. Returns whether there was any. */
    bool (*evict)(void *context);
    /* Copies what that rank published from ferry_rdma_card. Returns the bytes copied, or 0. */
    size_t (*fetch_card)(void *context, uint64_t id, struct ferry_card *card);
    /* Writes, for example, "rank 3 on node7". */
    void (*name_peer)(void *context, uint64_t id, char *name, size_t size);

    /* The data is aligned to 8 bytes, and valid until this returns. */
    void (*deliver)(struct ferry_peer *peer, uint8_t tag, void *data, size_t length);
    /* The peer is lost for good, and the log has said why. Its unfinished work is done with `failed` set. */
    void (*fail)(void *context, struct ferry_peer *peer);
};

/* Work that ends with a callback. That comes from progress, never from the call that began the work, and may
 * itself call progress. */
struct ferry_task {
    struct ferry_queued queued;
    void (*done)(struct ferry_task *task);
    bool failed;
};

/* A message and its buffer. */
struct ferry_frag {
    struct ferry_queued queued;
    struct ferry_header *header; /* the payload follows it */
    struct ferry_pool *pool;
    const struct ferry_block *block; /* NULL if the buffer is not registered */
    uint32_t holds;    /* by the user, by the peer until it acknowledges, by each request in flight */
    bool is_waiting;   /* for task.done */
    uint32_t capacity; /* of the payload */
    struct ferry_task task;
};

/* A range of the user's memory that takes part in one-sided operations. The user owns it and registers it. */
struct ferry_region {
    char *start;
    size_t length;
    unsigned access; /* enum ferry_access: what the engine allows to operations by message */
    bool is_pinned;  /* in every domain. If not, the keys mean nothing and messages serve it. */
    struct {
        uint32_t local, remote;
    } keys[FERRY_MAX_RAILS];     /* in the order of ferry_rdma_domains */
    struct ferry_remote_key key; /* for peers; filled by ferry_rdma_expose */
};

struct ferry_rdma_counters {
    uint64_t peers, messages, bytes; /* sent, by any path */
    uint64_t ring_messages, coalesced_messages, credit_stalls;
    uint64_t put_bytes, get_bytes, atomics, copied_bytes; /* the last: put or got by messages */
    uint64_t connections, retries, failovers;
    uint64_t connect_nanoseconds;
    uint64_t rail_bytes[FERRY_MAX_RAILS]; /* put and got */
};

extern const struct ferry_counters ferry_rdma_counter_table;

/* The settings and the rails must outlive the engine. NULL comes with the cause and the remedy in `why`.
 * Either this, when it fails, or ferry_rdma_close calls each rail's `close`. */
struct ferry_rdma *ferry_rdma_open(const struct ferry_rdma_host *host,
                                   const struct ferry_rdma_settings *settings,
                                   struct ferry_rail *const *rails, unsigned rail_count, char *why);

/* Says goodbye to every peer. Call progress until ferry_rdma_has_left, which has a deadline, and then close.
 */
void ferry_rdma_leave(struct ferry_rdma *engine);
bool ferry_rdma_has_left(const struct ferry_rdma *engine);
void ferry_rdma_close(struct ferry_rdma *engine);

/* What to publish. Returns its size. */
size_t ferry_rdma_card(const struct ferry_rdma *engine, struct ferry_card *card);
/* Fetches the rank's card, and says whether any two rails suit each other. */
bool ferry_rdma_reaches(struct ferry_rdma *engine, uint64_t id, char *why);
/* Finds or makes the peer, which may be this rank. NULL when memory is short. */
struct ferry_peer *ferry_rdma_peer(struct ferry_rdma *engine, uint64_t id);

const struct ferry_rdma_counters *ferry_rdma_counters(const struct ferry_rdma *engine);
/* Fills an array of FERRY_MAX_RAILS, and returns the count. */
unsigned ferry_rdma_domains(const struct ferry_rdma *engine, struct ferry_domain **domains);

/* Returns how much happened. Inside `deliver`, on any thread, it does nothing. */
int ferry_rdma_progress(struct ferry_rdma *engine);
/* A rail's event_fd is readable: the next progress will read it. Safe from any thread, with no lock. */
void ferry_rdma_wake(struct ferry_rdma *engine);
/* Before sleeping on the rails' event_fd: call this, then progress once more. Afterwards call
 * ferry_rdma_wake. */
void ferry_rdma_arm(struct ferry_rdma *engine);

/* A fragment with room for at least `size` bytes, up to max_send_size. NULL only when even malloc fails. */
struct ferry_frag *ferry_rdma_alloc(struct ferry_rdma *engine, size_t size);
/* Ends the user's hold. Call it once for each fragment, sent or not, but not between a send and its callback.
 */
void ferry_rdma_free(struct ferry_frag *frag);

static inline void *ferry_frag_payload(const struct ferry_frag *frag)
{
    return frag->header + 1;
}

static inline void *ferry_frag_extra(struct ferry_frag *frag)
{
    return frag + 1;
}

/* Returns true if the message has gone to the device. Otherwise it waits, and frag->task.done is called when
 * it has gone. The engine keeps the fragment for a replay, so it is sent only once and its payload is not
 * changed again. */
bool ferry_rdma_send(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length);
/* The same for a message that others may overtake. They wait behind one such message at most. */
bool ferry_rdma_send_bulk(struct ferry_peer *peer, struct ferry_frag *frag, uint8_t tag, size_t length);
/* Has progress call task->done. */
void ferry_rdma_defer(struct ferry_rdma *engine, struct ferry_task *task);

/* Fills region->key. With `adapter_atomics`, which needs the region to be pinned with remote atomic access,
 * all atomics on it go through the adapter if that is exact here. Returns false only when memory is short. */
bool ferry_rdma_expose(struct ferry_rdma *engine, struct ferry_region *region, bool adapter_atomics);
void ferry_rdma_withdraw(struct ferry_rdma *engine, struct ferry_region *region);

/* If so, every rank must send its 64-bit atomics on that region through ferry_rdma_start, the owner and its
 * host's too. If not, the owner's processor applies them, and so may any other processor that can reach the
 * word. */
static inline bool ferry_key_needs_adapter(const struct ferry_remote_key *key)
{
    return key->flags & FERRY_KEY_ADAPTER_ATOMICS;
}

enum ferry_op_kind { FERRY_OP_PUT, FERRY_OP_GET, FERRY_OP_ATOMIC };

/* The engine's: a part of a put or get, or an atomic. */
struct ferry_piece {
    struct ferry_queued queued;
    struct ferry_op *op;
    size_t offset, length;
    uint32_t failures;
    struct ferry_frag *result; /* where an adapter leaves the old value */
};

/* A one-sided operation. It is done when its effect is visible to everyone, at either end. The user owns it,
 * fills in task.done and the fields down to `atomic`, and leaves it alone until then. */
struct ferry_op {
    struct ferry_task task;
    enum ferry_op_kind kind;
    char *local;                       /* put and get */
    const struct ferry_region *region; /* holds `local`; NULL if that is not registered */
    size_t length;
    uint64_t remote;
    struct ferry_remote_key key;
    struct ferry_atomic atomic;
    uint64_t result; /* the word's old value */

    struct ferry_piece whole; /* what has not been split off */
    uint32_t unfinished;      /* pieces */
};

void ferry_rdma_start(struct ferry_peer *peer, struct ferry_op *op);

#endif
