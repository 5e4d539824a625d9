/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's own structures.
 *
 * A channel is all that this rank keeps for a peer in use. It has one connection for messages and, once bulk
 * data has flowed, lanes: connections that carry only their caller's puts and gets. A link is one queue pair
 * of a connection. Links are made, opened and destroyed only by progress, outside `deliver`; elsewhere a link
 * is at most marked broken. */
#ifndef FERRY_BTL_RDMA_STATE_H
#define FERRY_BTL_RDMA_STATE_H

#include "btl/rdma/conn.h"
#include "btl/rdma/engine.h"
#include "btl/rdma/queues.h"
#include "opal/base/clock.h"
#include "opal/base/table.h"

enum {
    FERRY_SMALL_PAYLOAD = 352,
    FERRY_MOST_MESSAGE = 4 * FERRY_MIB,
    FERRY_COPIED_PIECE = 8 * FERRY_KIB, /* of a put or get by messages */
    FERRY_COPY_TICKETS = 8, /* of the requests that may await an answer; the rest are kept for atomics */
    FERRY_TICKETS = 16,
    FERRY_FENCE_TICKET = FERRY_TICKETS,
};

/* Memory from the host, pinned in one domain or in all. */
struct ferry_block {
    struct ferry_list node;
    char *memory;
    size_t size;
    unsigned pinned; /* a bit for each domain */
    struct ferry_pin pins[FERRY_MAX_RAILS];
    uint32_t count, idle; /* items, and while a pool is trimmed how many of them are free */
    _Alignas(16) char items[];
};

struct ferry_pool {
    struct ferry_queued *free;
    struct ferry_list blocks;
    uint32_t capacity, count;
    uint64_t grow_after; /* pinning has failed, and is not tried again before this time */
};

enum { FERRY_POOL_SMALL, FERRY_POOL_EAGER, FERRY_POOL_LARGE, FERRY_POOL_BOUNCE, FERRY_POOLS };

struct ferry_buffer {
    struct ibv_recv_wr request; /* its wr_id is this buffer */
    struct ibv_sge element;
};

/* A receive queue, a link's own or a rail's shared one. Used buffers go back in chains of `batch`. */
struct ferry_inbox {
    struct ibv_recv_wr *used;
    uint32_t until_batch, batch;
    uint32_t buffer_size, count;
    struct ferry_list blocks;
};

struct ferry_port {
    struct ferry_rail *rail;
    struct ferry_rdma *engine;
    struct ferry_table receivers; /* unfenced links, by the number in their receive completions */
    struct ferry_inbox inbox;     /* if the rail has a shared queue */
    unsigned index, domain, failed_polls;
    struct ferry_block *probe; /* peers read its first byte */
    struct ferry_block *sink;  /* where this rank's own probes land */
};

/* Where a peer's eager ring stands, at either end. */
struct ferry_ring {
    uint64_t address;
    uint32_t key;
    uint16_t slots, slot; /* no slots: there is no ring */
    uint16_t written;     /* the sender's count */
    uint8_t lap;
    bool has_checksum;
};

/* A signalled request holds one of these until it completes. */
struct ferry_held {
    struct ferry_frag *frag;
    struct ferry_piece *piece;
};

struct ferry_link {
    struct ferry_qp *qp;
    struct ferry_conn *conn;
    struct ferry_channel *channel;
    struct ferry_port *port;
    struct ferry_inbox *inbox;
    uint32_t serial; /* its low half is the epoch */
    uint32_t attempt;
    bool is_caller, is_established, is_greeted, is_open, is_broken, is_fenced, was_offered_ring;
    bool has_completed; /* a request */

    /* Positions in the send queue. Slots before `retired` are free; none from `signalled` on will complete.
     */
    uint16_t posted, signalled, completed, retired, depth, holding;
    uint64_t bytes_in_flight;
    uint16_t watched;     /* `retired`, when last seen to move */
    uint64_t quiet_since; /* and when that was */

    uint16_t window;               /* that this end grants */
    struct ferry_hello peer_hello; /* in host order */
    uint64_t probe_address;
    uint32_t probe_key;
    uint8_t peer_domain;
    uint16_t gigabits;

    struct ferry_ring ring; /* that this end reads */
    struct ferry_block *ring_block;
    struct ferry_list node; /* in the engine's rings, and after the fence in its fenced links */
    uint64_t destroy_after;
    enum ferry_loss loss;
    char *why; /* it broke; may be NULL */

    struct ferry_inbox own_inbox;
    struct ferry_held held[FERRY_SEND_DEPTH];
};

enum ferry_role { FERRY_ROLE_MESSAGES, FERRY_ROLE_LANE_OUT, FERRY_ROLE_LANE_IN };

struct ferry_conn {
    struct ferry_channel *channel;
    struct ferry_link *link; /* while dialing, accepting or open */
    enum ferry_conn_state state;
    enum ferry_role role;
    uint8_t route;         /* of the lane, or of the next call */
    bool was_lost;         /* the user has been told, and is to be told of its return */
    uint32_t failures;     /* attempts since it was last open */
    uint32_t seen_attempt; /* the peer's */
    uint64_t deadline;
    struct ferry_list timer;
};

struct ferry_route {
    uint8_t local, remote;
    bool is_striped;
};

/* How long and why a peer has been out of reach. Times are 0 while they do not apply. */
struct ferry_trouble {
    uint64_t calling_since, failing_since, gone_since;
    uint32_t fruitless;      /* connections in a row that were lost with the same message unacknowledged */
    uint16_t stuck_sequence; /* that message */
    bool is_recovering, lacks_memory, has_told_of_silence;
};

/* The adapter adds, and compares and swaps. Any other operation swaps in its outcome for a guess at the old
 * value. */
enum ferry_atomic_way { FERRY_BY_MESSAGE, FERRY_BY_ADAPTER, FERRY_BY_GUESSING };

struct ferry_channel {
    /* Messages shorter than `fast_below` go inline with no other check, `fast_left` more
     * times. */
    uint32_t fast_below, fast_left;
    struct ferry_rdma *engine;
    struct ferry_link *link; /* for messages, while it is open */
    struct ferry_peer *peer;

    /* What the next header will say, what the last one said, and what the peer has said. All in host order.
     */
    struct ferry_counts counts, told, heard;
    uint16_t sequence;    /* of the next message */
    uint16_t epoch;       /* expected */
    uint16_t packets;     /* sent on credit */
    uint16_t half_window; /* so many reposted receives are worth a packet of their own */
    bool must_greet, must_ack, is_mirror, has_left, has_failed, has_said_bye;

    /* Sent messages wait in `unacknowledged`, the first of them numbered heard.delivered; unsent ones in
     * `backlog`. */
    struct ferry_queue unacknowledged, backlog;
    /* Bulk messages join the backlog one at a time: the rest wait in `bulk` until `leading_bulk` has gone. */
    struct ferry_queue bulk;
    struct ferry_queued *leading_bulk;
    uint32_t sent_of_first; /* payload bytes of the backlog's first message that have gone as pieces */
    uint32_t assembled, assembly_size;
    char *assembly;
    struct ferry_ring ring; /* that this end writes */

    struct ibv_send_wr fast_request;
    struct ibv_sge fast_element;

    struct ferry_queue transfers, atomics; /* pieces that have not started */
    struct ferry_queue again;              /* pieces whose link was lost */
    struct ferry_piece *asked[FERRY_TICKETS];
    uint64_t atomic_guess;
    uint32_t atomics_in_flight; /* all in one way, which keeps their order */
    enum ferry_atomic_way atomic_way;
    uint32_t fences; /* lost lanes that the peer has yet to close; `again` waits for them */

    struct ferry_conn conn;
    struct ferry_conn *lanes; /* NULL, or FERRY_MAX_RAILS out and as many in */
    struct ferry_route routes[FERRY_MAX_RAILS];
    uint8_t route_count;
    uint32_t attempts;
    struct ferry_trouble trouble;
    uint16_t swept_delivered, swept_acknowledged;
    uint64_t acknowledged_at;
    struct ferry_list node, starved;
};

struct ferry_rdma {
    uint32_t until_chores; /* progress calls; ferry_rdma_wake writes it from any thread */
    bool is_busy, is_woken, is_leaving, needs_service, has_told_of_version;
    unsigned port_count, domain_count, ring_count;
    struct ferry_list rings;
    struct ferry_queue finished;
    int happened;
    struct ferry_rdma_counters counters;
    struct ferry_pool pools[FERRY_POOLS];
    struct ferry_port ports[FERRY_MAX_RAILS];

    struct ferry_rdma_host host;
    const struct ferry_rdma_settings *settings;
    struct ferry_queues queues;
    struct ferry_domain *domains[FERRY_MAX_RAILS];
    size_t pinned_bytes;

    struct ferry_table peers, links, regions; /* by id, by serial while unfenced, and by number */
    uint32_t link_count;                      /* the fenced ones too */
    uint32_t last_link, last_region, laned_channels;
    struct ferry_channel *mirror; /* the other end of this rank's connection to itself */
    struct ferry_list channels, starved, timers, fenced;

    /* `now` is never 0, and stands almost still while the application computes: only time spent trying
     * counts. */
    uint64_t now, clock, next_deadline, serviced_at, swept_at, leaving_since;
    struct ferry_channel untouched; /* of every peer before first contact */
};

static inline struct ferry_frag *ferry_frag_of(struct ferry_queued *queued)
{
    return FERRY_CONTAINER(queued, struct ferry_frag, queued);
}

static inline void ferry_header_fill(struct ferry_header *header, enum ferry_kind kind, uint8_t tag,
                                     size_t length)
{
    header->length = ferry_le32(length);
    header->kind = (uint8_t)kind;
    header->tag = tag;
}

static inline struct ferry_counts ferry_counts_swap(struct ferry_counts counts)
{
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    counts = (struct ferry_counts){ferry_le16(counts.epoch), ferry_le16(counts.reposted),
                                   ferry_le16(counts.delivered), ferry_le16(counts.ring_read)};
#endif
    return counts;
}

static inline void ferry_chores_soon(struct ferry_rdma *engine)
{
    __atomic_store_n(&engine->until_chores, 0, __ATOMIC_RELAXED);
}

#endif
