/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of the uDAPL device. A rail is an interface adapter with its protection zone, and a queue pair
 * is an endpoint.
 *
 * The provider's own thread runs the handshakes and queues their events, so an endpoint's state can change at
 * any time. Everything here runs on the engine's thread, except pinning. */
#ifndef FERRY_BTL_DAT_RAIL_H
#define FERRY_BTL_DAT_RAIL_H

#include "btl/dat/address.h"
#include "btl/dat/dat.h"
#include "btl/dat/library.h"
#include "opal/base/list.h"
#include "opal/base/table.h"

#include <string.h>

/* Registered memory of the device's own. */
struct ferry_dat_area {
    void *memory;
    struct ferry_pin pin;
};

/* A posted request, which its DAT cookie points at. A completion names neither its kind nor a number for its
 * endpoint. */
struct ferry_dat_work {
    uint64_t id;                         /* the engine's wr_id */
    struct ferry_dat_endpoint *endpoint; /* NULL for a shared receive */
    enum ibv_wc_opcode opcode;
    bool is_posted; /* kept only for shared receives */
};

/* DAT does not say what it sends inline, so an inline request is copied into one of these. */
struct ferry_dat_slot {
    uint64_t tag;
    uint8_t data[120];
};

struct ferry_dat_shared_receive {
    uint64_t id;
    DAT_LMR_TRIPLET buffer;
};

struct ferry_dat_shared {
    DAT_SRQ_HANDLE handle;
    const struct ferry_dat_library *library;
    struct ferry_dat_work *works; /* a ring */
    struct ferry_dat_area tags;   /* a uint64_t for each work */
    uint32_t mask, next;
    struct ferry_dat_shared_receive *held; /* a stack of those that wait for their place in the ring */
    uint32_t held_count, depth;
    uint32_t posted; /* with those held */
    uint32_t burst;  /* completions since the dispatchers were last empty */
    uint32_t limit;  /* 0 when not watched */
    bool is_low;
};

/* An event dispatcher for completions. It is never resized: libdapl would lose its endpoints' events. */
struct ferry_dat_dispatcher {
    DAT_EVD_HANDLE handle;
    uint32_t room; /* entries that no queue has claimed */
};

enum {
    FERRY_DAT_MOST_DISPATCHERS = 64,
    /* libdapl counts every request after the last one to complete as pending, and on soft iWARP a read
     * completes after the sends behind it. So an endpoint is made this many times deeper than the engine is
     * told. */
    FERRY_DAT_REQUEST_SLACK = 2,
};

struct ferry_dat_rail {
    struct ferry_rail rail;
    struct ferry_dat_library library;
    bool polls_one; /* there is one dispatcher, and nothing is stashed */
    unsigned dispatcher_count, dispatcher_turn;
    uint32_t dispatcher_depth;
    struct ferry_dat_dispatcher dispatchers[FERRY_DAT_MOST_DISPATCHERS];
    struct ferry_dat_shared shared;
    struct { /* completions that the device had to see before the engine asked for them */
        struct ibv_wc *entries;
        size_t first, end, capacity;
    } stash;

    struct ferry_domain domain;
    struct ferry_log log;
    struct ferry_dat_address address;
    char hardware[FERRY_NAME_SIZE];      /* device and port, which several entries of the registry may name */
    uint32_t most_requests, most_events; /* in one queue */
    bool port_is_stale;                  /* an alarm has come since the port was last queried */
    bool has_overflowed;
    bool may_lose_events; /* an answer to a request has failed */
    bool is_stuck;        /* it holds an endpoint that cannot be freed */

    DAT_IA_HANDLE adapter;
    DAT_PZ_HANDLE zone;
    DAT_PSP_HANDLE listener;
    DAT_EVD_HANDLE requests, connections, alarms;
    uint32_t request_depth;

    struct ferry_table endpoints; /* by handle */
    struct ferry_list newsworthy; /* endpoints with something to tell the engine */
    struct ferry_list retired;    /* destroyed by the engine, and not freed yet */
    uint32_t last_number, handshakes;
    uint64_t now; /* at the last service */
};

struct ferry_dat_ending {
    enum ferry_loss loss;
    const char *why;
};

struct ferry_dat_endpoint {
    struct ferry_qp qp;
    const struct ferry_dat_library *library;
    DAT_EP_HANDLE handle;        /* NULL once freed */
    struct ferry_dat_area slots; /* one for each of `sends` */
    uint32_t tag_size;           /* 0 unless the peer receives in a shared queue */
    uint32_t sends_posted, receives_posted, receives_ended, receive_mask;
    bool has_failed; /* work has failed or been flushed, so the queue pair is in the error state */

    bool is_accepted, is_shaking_hands, was_established, has_ended, is_fenced;
    bool is_refusal; /* accepted only to carry a refusal */
    bool has_answer; /* `answer`, or just the fact of a connection, is yet to be told */
    struct ferry_dat_greeting answer;
    const struct ferry_dat_ending *ending;
    struct ferry_list link; /* in `newsworthy` or `retired` */
    uint64_t made_at;
    uint64_t quiet_since; /* when it was first seen retired and disconnected, or 0 */

    struct ferry_dat_rail *rail;
    struct ferry_dat_dispatcher *dispatcher;
    uint32_t claim; /* on that dispatcher */
    struct ferry_dat_work sends[FERRY_SEND_DEPTH];
    struct ferry_dat_work receives[];
};

static inline struct ferry_dat_rail *ferry_dat_rail_of(struct ferry_rail *rail)
{
    return FERRY_CONTAINER(rail, struct ferry_dat_rail, rail);
}

static inline struct ferry_dat_endpoint *ferry_dat_endpoint_of(struct ferry_qp *qp)
{
    return FERRY_CONTAINER(qp, struct ferry_dat_endpoint, qp);
}

static inline bool ferry_dat_is_iwarp(const struct ferry_dat_rail *rail)
{
    return rail->address.traits & FERRY_DAT_IWARP;
}

static inline bool ferry_dat_uses_sockets(const struct ferry_dat_rail *rail)
{
    return strcmp(rail->address.provider, "SCM") == 0;
}

static inline DAT_LMR_TRIPLET ferry_dat_segment(const struct ibv_sge *element)
{
    return (DAT_LMR_TRIPLET){element->addr, element->length, element->lkey};
}

/* The size of a ring for that many entries. */
static inline uint32_t ferry_dat_ring_size(uint32_t least)
{
    uint32_t size = 1;
    while (size < least)
        size *= 2;
    return size;
}

/* adapter.c */

/* Opens the adapter and learns its address and abilities. NULL comes with `why`, and `is_present` says
 * whether there is such a device at all. */
struct ferry_dat_rail *ferry_dat_probe(const struct ferry_dat_library *library, DAT_PROVIDER_INFO *entry,
                                       const struct ferry_dat_plan *plan, bool *is_present, char *why);
/* Updates `is_up` and `is_dead`. */
void ferry_dat_query_port(struct ferry_dat_rail *rail);
/* How many connection events may wait in a job of this size. */
uint32_t ferry_dat_event_depth(uint32_t ranks);

/* rail.c */

uint32_t ferry_dat_dispatcher_depth(const struct ferry_dat_rail *rail, const struct ferry_dat_plan *plan);
/* Makes the queues and listens. */
bool ferry_dat_start(struct ferry_dat_rail *rail, const struct ferry_dat_plan *plan, char *why);
/* For a probed rail in any state. */
void ferry_dat_free_rail(struct ferry_dat_rail *rail);

/* memory.c */

int ferry_dat_pin(struct ferry_domain *domain, void *start, size_t length, unsigned access, bool is_user,
                  struct ferry_pin *pin);
void ferry_dat_unpin(struct ferry_domain *domain, struct ferry_pin *pin);
/* The memory is zeroed. Failure sets errno. */
bool ferry_dat_make_area(struct ferry_dat_rail *rail, struct ferry_dat_area *area, size_t size, char *why);
void ferry_dat_free_area(struct ferry_dat_rail *rail, struct ferry_dat_area *area);

/* post.c */

int ferry_dat_post_send(struct ibv_qp *queue, struct ibv_send_wr *first, struct ibv_send_wr **bad);
int ferry_dat_post_receive(struct ibv_qp *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad);

/* shared.c */

/* The depth may come out lower. */
bool ferry_dat_make_shared(struct ferry_dat_rail *rail, uint32_t depth, char *why);
void ferry_dat_free_shared(struct ferry_dat_rail *rail);
int ferry_dat_post_shared(struct ibv_srq *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad);
/* Finishes the completion of a shared receive, whose status and length are filled in. */
void ferry_dat_end_shared(struct ferry_dat_shared *shared, struct ferry_dat_work *work,
                          struct ibv_wc *completion);

/* poll.c */

/* Claims room for that many completions, in a new dispatcher if need be. NULL comes with errno and `why`. */
struct ferry_dat_dispatcher *ferry_dat_claim(struct ferry_dat_rail *rail, uint32_t entries, char *why);
int ferry_dat_poll(struct ibv_cq *queue, int most, struct ibv_wc *completions);
/* Empties the dispatchers, and keeps the completions for the engine's next polls. Returns false if memory is
 * short. */
bool ferry_dat_stash(struct ferry_dat_rail *rail);

/* endpoint.c */

/* NULL comes with errno and `why`. */
struct ferry_dat_endpoint *ferry_dat_make_endpoint(struct ferry_dat_rail *rail,
                                                   const struct ferry_qp_plan *plan,
                                                   const struct ferry_dat_address *peer, char *why);
void ferry_dat_set_tag(struct ferry_dat_endpoint *endpoint, uint32_t tag);
/* Frees the provider's endpoint, and leaves the struct. */
void ferry_dat_free_handle(struct ferry_dat_endpoint *endpoint);
void ferry_dat_free_endpoint(struct ferry_dat_endpoint *endpoint);

/* connect.c */

struct ferry_qp *ferry_dat_dial(struct ferry_rail *base, const struct ferry_qp_plan *plan,
                                const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                                char *why);
struct ferry_qp *ferry_dat_accept(struct ferry_rail *base, void *request, const struct ferry_qp_plan *plan,
                                  const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                                  char *why);
void ferry_dat_refuse(struct ferry_rail *base, void *request, const struct ferry_hello_bytes *hello);
/* Passes the waiting requests to the engine. `was_absent` says that some may have waited for many seconds. */
void ferry_dat_take_requests(struct ferry_dat_rail *rail, bool was_absent);
void ferry_dat_drop_requests(struct ferry_dat_rail *rail);

/* events.c */

/* Notes the waiting events in their endpoints, and calls nothing in the engine. */
void ferry_dat_gather(struct ferry_dat_rail *rail);
void ferry_dat_set_shaking_hands(struct ferry_dat_endpoint *endpoint, bool is_shaking_hands);
bool ferry_dat_service(struct ferry_rail *base, uint64_t now);

/* retire.c */

void ferry_dat_fence(struct ferry_qp *qp);
void ferry_dat_destroy(struct ferry_qp *qp);
/* Frees the retired endpoints that are safe to free. */
void ferry_dat_reap(struct ferry_dat_rail *rail);
/* Frees them all, after a bounded wait. Returns false if one had to be left to the process's exit. */
bool ferry_dat_reap_all(struct ferry_dat_rail *rail);

#endif
