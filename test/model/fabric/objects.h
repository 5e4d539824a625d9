/* SPDX-License-Identifier: BSD-3-Clause */
/* Inside the model: the verbs objects. Each begins with the structure that the program sees. */
#ifndef FERRY_TEST_MODEL_FABRIC_OBJECTS_H
#define FERRY_TEST_MODEL_FABRIC_OBJECTS_H

#include <errno.h>

#include "test/model/fabric/world.h"

#define FABRIC_SEND_SGES 4
#define FABRIC_CQ_SRQS 16
#define FABRIC_FIRST_QPN 0x40U
#define FABRIC_24_BITS 0xffffffU

struct fabric_async_event {
    struct ibv_async_event ibv;
    unsigned *unacked; /* the count in the object that it concerns, if any */
    TAILQ_ENTRY(fabric_async_event) link;
};

struct fabric_context {
    struct verbs_context verbs;
    struct fabric_process *process;
    struct fabric_adapter *adapter;
    struct fabric_descriptor descriptor;
    unsigned users;
    TAILQ_HEAD(, fabric_async_event) events;
    LIST_ENTRY(fabric_context) link;
};

struct fabric_pd {
    struct ibv_pd ibv;
    unsigned users;
};

struct fabric_mr {
    struct ibv_mr ibv;
    unsigned access;
    size_t pinned;
};

struct fabric_channel {
    struct ibv_comp_channel ibv;
    struct fabric_descriptor descriptor;
    TAILQ_HEAD(, fabric_cq) ready;
};

/* A queue of fixed-size items that takes memory only for what it holds. */
struct fabric_ring {
    char *items;
    uint32_t first, count, capacity;
};

struct fabric_receive {
    uint64_t id;
    struct ibv_sge sge;
};

struct fabric_receive_queue {
    struct fabric_ring posted;
    uint32_t depth, unpolled; /* a slot is taken from its post until its completion is polled */
};

struct fabric_completion {
    struct ibv_wc wc;
    struct fabric_qp *qp; /* NULL once that is destroyed, like `srq` */
    struct fabric_srq *srq;
    bool is_send;
    uint32_t retires; /* the send queue's count of posts, up to and including this request */
};

struct fabric_cq {
    struct ibv_cq ibv;
    struct fabric_ring entries;
    uint32_t owed; /* requests that may yet need an entry, those of shared queues aside */
    struct {
        struct fabric_srq *srq;
        unsigned users;
    } feeders[FABRIC_CQ_SRQS];
    unsigned feeder_count, users, unacked_async, unacked, unread;
    bool armed;
    TAILQ_ENTRY(fabric_cq) ready_link;
};

/* What the processes of a host share when they open one XRC domain. */
struct fabric_domain {
    uint64_t device, inode;
    unsigned handles;
    LIST_ENTRY(fabric_domain) link;
};

struct fabric_xrcd {
    struct ibv_xrcd ibv;
    struct fabric_domain *domain;
    unsigned users;
};

struct fabric_srq {
    struct ibv_srq ibv;
    struct fabric_receive_queue queue;
    uint32_t limit, number;
    struct fabric_xrcd *xrcd;
    struct fabric_cq *cq;
    unsigned users, unacked;
};

struct fabric_ah {
    struct ibv_ah ibv;
    struct fabric_path path;
    uint32_t last_qpn, last_post; /* its latest use */
    uint64_t last_qp_serial;
};

/* A posted send-queue request. It is freed once it has been both executed and completed. */
struct fabric_request {
    struct fabric_request *next;
    uint64_t id, remote_address, operand, swap, fingerprint, result;
    enum ibv_wr_opcode opcode;
    uint32_t size, rkey, immediate, number, remote_number, qkey;
    struct fabric_path path; /* of a datagram */
    bool signaled, fenced, executed, completed;
    int sge_count;
    struct ibv_sge sges[FABRIC_SEND_SGES];
    uint8_t *payload; /* set once the adapter has read the buffer */
};

/* A write that the responder has acknowledged and that is not yet wholly visible. */
struct fabric_placement {
    TAILQ_ENTRY(fabric_placement) link;
    uint8_t *payload;
    uint64_t address;
    uint32_t size, rkey;
    unsigned pieces_left; /* a bit for each */
};

struct fabric_qp {
    struct ibv_qp ibv;
    struct fabric_qp *shared; /* itself, unless this is a handle from ibv_open_qp */
    struct fabric_process *process;
    struct fabric_adapter *adapter;
    struct fabric_port *port;
    struct fabric_xrcd *xrcd;
    struct fabric_domain *domain;
    struct fabric_id *id; /* the rdmacm id that created it or, on iWARP, connects it */
    uint64_t serial;
    enum ibv_qp_state state; /* ibv.state is only what the program last learned */
    struct ibv_qp_cap cap;
    size_t ring_bytes;
    unsigned holders, unacked, unpolled;
    bool signal_all, recycled, has_received, must_hear_first, last_wqe_due, closed;

    struct fabric_path path;
    uint8_t service_level, traffic_class;
    uint32_t peer_qpn, send_psn, receive_psn, qkey;
    unsigned access;
    enum ibv_mtu mtu;
    uint16_t pkey_index;
    uint8_t timeout, retry_count, rnr_retry, rnr_timer, read_depth, responder_depth;

    struct fabric_receive_queue receives;
    struct fabric_request *oldest, *newest, *to_execute, *to_complete;
    uint32_t posted, retired, last_signaled;
    unsigned reads_in_flight, retries, rnr_retries;
    uint64_t paused_until;
    enum ibv_wc_status failure; /* for the first request that is flushed */
    struct fabric_timer timer, placement_timer;
    TAILQ_HEAD(, fabric_placement) placements;
};

static inline struct fabric_context *fabric_context(struct ibv_context *context)
{
    return FABRIC_OWNER(context, struct fabric_context, verbs.context);
}

static inline struct fabric_process *fabric_process_of(struct ibv_context *context)
{
    return fabric_context(context)->process;
}

static inline const struct fabric_profile *fabric_profile_of(struct ibv_context *context)
{
    return fabric_context(context)->adapter->profile;
}

static inline bool fabric_qp_is_iwarp(const struct fabric_qp *qp)
{
    return qp->adapter->profile->wire == FABRIC_IWARP;
}

static inline bool fabric_qp_receives(const struct fabric_qp *qp)
{
    return qp->state == IBV_QPS_RTR || qp->state == IBV_QPS_RTS;
}

static inline bool fabric_is_atomic(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

/* Whether the operation brings data back. */
static inline bool fabric_is_fetch(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_RDMA_READ || fabric_is_atomic(opcode);
}

static inline void *fabric_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): verbs addresses are integers */
}

/* How a call that returns an object fails. */
static inline void *fabric_refuse(int error)
{
    if (!fabric_world.withholds_errno)
        errno = error;
    return NULL;
}

/* ring.c */
void *fabric_ring_at(const struct fabric_ring *ring, uint32_t index, size_t item_size);
void *fabric_ring_push(struct fabric_ring *ring, size_t item_size);
void *fabric_ring_pop(struct fabric_ring *ring, size_t item_size);

/* device.c */
struct ibv_context *fabric_context_open(struct fabric_process *process, struct fabric_adapter *adapter);
void *fabric_object_create(struct ibv_context *context, enum fabric_kind kind, size_t size);
void fabric_object_release(struct ibv_context *context, enum fabric_kind kind);
/* Frees the object. Made to fail, it still does, as when a device is removed. */
int fabric_object_destroy(struct ibv_context *context, enum fabric_kind kind, void *object, const char *call);
int fabric_still_used(struct ibv_context *context, const char *call);

/* async.c */
void fabric_raise(struct fabric_context *context, struct ibv_async_event event, unsigned *unacked);
/* Before an object goes: drops its unread events, and checks that those read were acknowledged. */
void fabric_forget_events(struct fabric_context *context, const unsigned *unacked, const char *call);

/* memory.c */
bool fabric_charge_ring(struct ibv_context *context, size_t bytes);
void fabric_refund_ring(struct ibv_context *context, size_t bytes);
size_t fabric_ring_bytes(uint32_t entries, size_t entry_size);
bool fabric_local_access(struct ibv_pd *pd, const struct ibv_sge *sge, unsigned access);
/* The region, or NULL. `pd` is NULL where any will do. */
struct fabric_mr *fabric_remote_access(struct fabric_adapter *adapter, const struct ibv_pd *pd,
                                       struct ibv_sge range, unsigned access);

/* cq.c */
int fabric_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);
int fabric_req_notify_cq(struct ibv_cq *ibv, int solicited_only);
void fabric_cq_push(struct fabric_cq *cq, struct fabric_completion completion);
void fabric_cq_owe(struct fabric_cq *cq, uint32_t requests);
void fabric_cq_attach(struct fabric_cq *cq, struct fabric_srq *srq);
void fabric_cq_detach(struct fabric_cq *cq, struct fabric_srq *srq);
void fabric_cq_forget_qp(struct fabric_cq *cq, struct fabric_qp *qp);

/* receive.c */
int fabric_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int fabric_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
bool fabric_has_receive(const struct fabric_qp *qp, const struct fabric_srq *srq);
/* Takes the next receive, copies `bytes` (if any) into it and completes it. Returns the completion's status.
 */
enum ibv_wc_status fabric_consume_receive(struct fabric_qp *qp, struct fabric_srq *srq, const void *bytes,
                                          struct ibv_wc wc);

/* srq.c */
struct ibv_srq *fabric_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init);
int fabric_get_srq_num(struct ibv_srq *ibv, uint32_t *number);
struct ibv_xrcd *fabric_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init);
int fabric_close_xrcd(struct ibv_xrcd *ibv);

/* qp.c and qp_state.c */
struct ibv_qp *fabric_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init);
struct ibv_qp *fabric_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr);
struct fabric_qp *fabric_qp_find(const struct fabric_adapter *adapter, uint32_t qpn);
/* Drops its requests with no completions. */
void fabric_qp_empty(struct fabric_qp *qp);
int fabric_qp_modify(struct fabric_qp *qp, const struct ibv_qp_attr *attr, int mask);
void fabric_qp_enter_error(struct fabric_qp *qp);
void fabric_qp_raise(struct fabric_qp *qp, enum ibv_event_type type);
void fabric_qp_fail(struct fabric_qp *qp, enum ibv_event_type type);

/* post.c */
int fabric_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int fabric_post_error(struct ibv_context *context, int error);
/* Checks that the request's buffers are still registered and unchanged. */
bool fabric_request_intact(struct fabric_qp *qp, const struct fabric_request *request);
void fabric_request_read_buffers(struct fabric_request *request);

/* requester.c */
void fabric_requester_wake(struct fabric_qp *qp);

/* responder.c */
enum fabric_answer { FABRIC_ACK, FABRIC_SILENCE, FABRIC_NOT_READY, FABRIC_NAK_ACCESS, FABRIC_NAK_INVALID };

struct fabric_qp *fabric_responder_of(struct fabric_qp *qp);
enum fabric_answer fabric_respond(struct fabric_qp *qp, struct fabric_qp *responder,
                                  struct fabric_request *request);
enum fabric_answer fabric_respond_to_read(struct fabric_qp *qp, const struct fabric_request *request);

/* placement.c */
void fabric_place_later(struct fabric_qp *responder, struct fabric_request *write);
void fabric_place_all(struct fabric_qp *responder);
uint64_t fabric_atomic_begin(struct fabric_adapter *adapter, struct fabric_process *owner,
                             const struct fabric_request *request);
void fabric_atomic_finish(struct fabric_adapter *adapter);

/* straggler.c */
void fabric_leave_straggler(struct fabric_qp *qp);

/* datagram.c */
void fabric_datagram_send(struct fabric_qp *qp, const struct fabric_request *request);

#endif
