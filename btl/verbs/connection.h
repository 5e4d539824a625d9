/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection, and what it needs of the manager that carries its handshake. */
#ifndef FERRY_BTL_VERBS_CONNECTION_H
#define FERRY_BTL_VERBS_CONNECTION_H

#include "btl/verbs/rail.h"

enum ferry_connection_state {
    FERRY_CALLING,
    FERRY_ANSWERING,
    FERRY_ESTABLISHED,
    FERRY_FAILING, /* the engine will be told by the timer */
    FERRY_ENDED,   /* it has been told, or it has fenced the connection */
};

struct ferry_connection {
    struct ferry_qp base;
    struct ferry_verbs_rail *rail;
    const struct ferry_manager *manager;
    enum ferry_connection_state state;
    bool is_caller, was_heard, is_fenced, may_hold_receives;
    struct ferry_verbs_address remote;
    struct ferry_hello_bytes hello; /* this end's */
    struct ferry_timer timer;

    struct ferry_cq *cq;
    uint32_t entries; /* reserved there */
    uint32_t receive_depth;

    struct {
        enum ferry_loss loss;
        int error; /* if not 0, `what` names the call that failed */
        const char *what;
    } failure;

    union {
        struct {
            struct rdma_cm_id *id;
            struct ferry_list link; /* while it lingers */
            bool owes_answer, awaits_answer, is_joined;
        } cm;
        struct {
            uint64_t call;
            uint32_t psn, tries;
            bool is_listed, has_sent;
            struct ferry_stream *stream;
        } notes; /* udcm and socket */
    };
};

/* The start of each manager's own record of a request. */
struct ferry_call {
    const struct ferry_manager *manager;
};

/* Apart from `open`, these report a failure through ferry_connection_fail or ferry_connection_lose. */
struct ferry_manager {
    const char *name;
    /* Adds to the rail's address. A failure sets errno. `close` follows either way, and may be repeated. */
    bool (*open)(struct ferry_verbs_rail *rail, char *why);
    void (*close)(struct ferry_verbs_rail *rail);
    /* Returns whether it must be called again soon. */
    bool (*service)(struct ferry_verbs_rail *rail);

    void (*dial)(struct ferry_connection *connection);
    void (*accept)(struct ferry_connection *connection, struct ferry_call *call);
    /* With no hello, the request is dropped. */
    void (*refuse)(struct ferry_verbs_rail *rail, struct ferry_call *call,
                   const struct ferry_hello_bytes *hello);
    /* From `service`: data has arrived on a connection that is still answering. */
    void (*heard)(struct ferry_connection *connection);
    /* The connection's timer has run out, if the manager starts it. */
    void (*expire)(struct ferry_connection *connection);
    void (*hang_up)(struct ferry_connection *connection);
    /* Ends with ferry_connection_free, now or later. */
    void (*destroy)(struct ferry_connection *connection);
};

extern const struct ferry_manager ferry_rdmacm_manager, ferry_udcm_manager, ferry_socket_manager;

/* From an enum ferry_manager_bit. */
const struct ferry_manager *ferry_manager_of(unsigned bit);

/* udcm's completion queue, or NULL. It shares the rail's channel, and must be told of its events. */
const struct ibv_cq *ferry_udcm_inbox(const struct ferry_verbs_rail *rail);
void ferry_udcm_woken(struct ferry_verbs_rail *rail);

static inline bool ferry_connection_is_live(const struct ferry_connection *connection)
{
    return connection->state <= FERRY_ESTABLISHED;
}

/* For managers. The first two return false, and leave the upcall to the next `service`. `what` is kept. */
bool ferry_connection_fail(struct ferry_connection *connection, const char *call, int error);
bool ferry_connection_lose(struct ferry_connection *connection, enum ferry_loss loss, const char *what);
void ferry_connection_establish(struct ferry_connection *connection, const struct ferry_hello_bytes *hello);
void ferry_connection_refused(struct ferry_connection *connection, const struct ferry_hello_bytes *hello);
void ferry_connection_free(struct ferry_connection *connection);

/* The rail's operations. */
struct ferry_qp *ferry_connection_dial(struct ferry_rail *base, const struct ferry_qp_plan *plan,
                                       const struct ferry_address *remote,
                                       const struct ferry_hello_bytes *hello, char *why);
struct ferry_qp *ferry_connection_accept(struct ferry_rail *base, void *request,
                                         const struct ferry_qp_plan *plan, const struct ferry_address *remote,
                                         const struct ferry_hello_bytes *hello, char *why);
void ferry_connection_refuse(struct ferry_rail *base, void *request, const struct ferry_hello_bytes *hello);
void ferry_connection_heard(struct ferry_qp *qp);
void ferry_connection_fence(struct ferry_qp *qp);
bool ferry_connection_is_drained(struct ferry_qp *qp);
void ferry_connection_destroy(struct ferry_qp *qp);

#endif
