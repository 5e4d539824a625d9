/* SPDX-License-Identifier: BSD-3-Clause */
/* Inside the model: librdmacm, and the kernel's connection managers behind it. */
#ifndef FERRY_TEST_MODEL_FABRIC_CM_H
#define FERRY_TEST_MODEL_FABRIC_CM_H

#include <rdma/rdma_cma.h>

#include "test/model/fabric/objects.h"

enum { FABRIC_REQUEST_DATA = 56, FABRIC_REPLY_DATA = 196, FABRIC_REJECT_DATA = 148, FABRIC_IWARP_DATA = 255 };
enum { FABRIC_GAVE_UP = 4, FABRIC_NO_LISTENER = 8, FABRIC_STALE = 10, FABRIC_BY_PEER = 28 };

enum fabric_id_state {
    FABRIC_ID_IDLE,
    FABRIC_ID_BOUND,
    FABRIC_ID_LISTENING,
    FABRIC_ID_FINDING_ADDRESS,
    FABRIC_ID_HAS_ADDRESS,
    FABRIC_ID_FINDING_ROUTE,
    FABRIC_ID_HAS_ROUTE,
    FABRIC_ID_REQUEST_SENT,
    FABRIC_ID_REQUEST_HEARD,
    FABRIC_ID_REPLY_SENT,
    FABRIC_ID_REPLY_HEARD,
    FABRIC_ID_ESTABLISHED,
    FABRIC_ID_DISCONNECT_SENT,
    FABRIC_ID_DISCONNECT_HEARD,
    FABRIC_ID_CLOSED,
};

enum fabric_leg_kind {
    FABRIC_LEG_REQUEST,
    FABRIC_LEG_REPLY,
    FABRIC_LEG_READY,
    FABRIC_LEG_REJECT,
    FABRIC_LEG_DISCONNECT,
    FABRIC_LEG_DISCONNECTED,
};

/* One side's terms for a connection. */
struct fabric_offer {
    uint32_t qpn, psn;
    uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count, ack_timeout, srq;
};

struct fabric_private_data {
    uint32_t size;
    uint8_t bytes[FABRIC_IWARP_DATA];
};

/* A message between two kernels. Ids are named by numbers that are never used again. */
struct fabric_leg {
    struct fabric_timer timer;
    enum fabric_leg_kind kind;
    struct fabric_port *from, *to;
    uint32_t sender, receiver;
    uint16_t service;
    int reason;
    unsigned tcp_tries;
    struct fabric_offer offer;
    struct fabric_private_data data;
};

struct fabric_cm_event {
    struct rdma_cm_event rdma;
    struct fabric_id *account; /* whose destruction waits for it: for a request, the listener */
    struct fabric_private_data data;
    TAILQ_ENTRY(fabric_cm_event) link;
};

struct fabric_cm_channel {
    struct rdma_event_channel rdma;
    struct fabric_process *process;
    struct fabric_descriptor descriptor;
    unsigned ids;
    TAILQ_HEAD(, fabric_cm_event) events;
};

struct fabric_id {
    struct rdma_cm_id rdma;
    struct fabric_process *process;
    struct fabric_port *port, *peer_port;
    struct fabric_qp *qp; /* rdma.qp, or one that the program named by its number; NULL once destroyed */
    enum fabric_id_state state;
    uint32_t number, peer;
    uint16_t service, peer_service;
    unsigned unacked, queued, backlog, waiting_requests, tries;
    bool is_bound, is_passive;
    uint8_t tos;
    struct fabric_offer own, theirs;
    struct fabric_leg *unanswered; /* sent again until it is answered */
    struct fabric_timer timer;
    LIST_ENTRY(fabric_id) bound_link;
};

static inline bool fabric_id_is_iwarp(const struct fabric_id *id)
{
    return id->port && id->port->adapter->profile->wire == FABRIC_IWARP;
}

/* How an rdmacm call ends. */
static inline int fabric_cm_result(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* cm_event.c */
struct fabric_cm_event *fabric_cm_raise(struct fabric_id *id, enum rdma_cm_event_type type, int status,
                                        const struct fabric_leg *leg);
void fabric_cm_forget_events(struct fabric_id *id);

/* cm_id.c */
struct fabric_id *fabric_id_create(struct rdma_event_channel *channel, void *context);
void fabric_id_attach(struct fabric_id *id, struct fabric_port *port);
void fabric_id_destroy(struct fabric_id *id);
struct fabric_id *fabric_id_listening(struct fabric_port *port, uint16_t service);
int fabric_cm_misuse(const struct fabric_id *id, const char *call);

/* cm_connect.c */
void fabric_cm_qp_destroyed(struct fabric_qp *qp);
bool fabric_cm_awaits_confirmation(const struct fabric_qp *qp);
/* Takes the id's queue pair to RTS. */
int fabric_cm_start_qp(struct fabric_id *id);
/* What librdmacm does with a reply before the program sees it. */
void fabric_cm_finish_connect(struct fabric_id *id, struct rdma_cm_event *event);

/* cm_wire.c */
struct fabric_leg fabric_leg_from(const struct fabric_id *id, enum fabric_leg_kind kind);
void fabric_leg_send(const struct fabric_leg *leg);
void fabric_leg_insist(struct fabric_id *id, const struct fabric_leg *leg);
/* Changes state, and stops sending the unanswered leg. */
void fabric_id_enter(struct fabric_id *id, enum fabric_id_state state);
/* Tells the peer what the kernel does when an id goes away. */
void fabric_id_hang_up(struct fabric_id *id);
void fabric_cm_stream_broken(struct fabric_id *id);
void fabric_cm_abandon(struct fabric_process *process);

#endif
