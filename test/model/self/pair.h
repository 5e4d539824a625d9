/* SPDX-License-Identifier: BSD-3-Clause */
/* Two processes on two hosts, driven by hand through the verbs calls. */
#ifndef FERRY_TEST_MODEL_SELF_PAIR_H
#define FERRY_TEST_MODEL_SELF_PAIR_H

#include "test/unit/unit.h"

#include <rdma/rdma_cma.h>

#include "test/model/fabric/fabric.h"

enum {
    DEPTH = 4,
    BUFFER_SIZE = 8192,
    QKEY = 0x1234,
    ALL_RIGHTS =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
    INIT_MASK = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
    PATH_MASK = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RTR_MASK = PATH_MASK | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RTS_MASK = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC,
};

struct end {
    struct fabric_process *process;
    struct fabric_port *port;
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener, *id;
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    struct ibv_qp_attr attr; /* what connect_by_hand sets; a test may change it first */
    struct ibv_sge sge;
    uint64_t buffer[BUFFER_SIZE / 8];
};

extern struct end left, right;

/* Resets the model, and gives each end everything up to a queue pair. */
void open_pair(const struct fabric_profile *profile, uint64_t seed);
struct ibv_qp_init_attr qp_plan(const struct end *end, enum ibv_qp_type type);
void create_qps(enum ibv_qp_type type);
void move(struct end *end, enum ibv_qp_state state, int mask);
void connect_by_hand(void);
void open_connected(const struct fabric_profile *profile, uint64_t seed);
void open_datagram_pair(const struct fabric_profile *profile);
/* The left end sends to the right one's XRC queue. Returns that queue's number. */
uint32_t open_xrc_pair(void);

/* Runs the model until the end has an event, which must be of this type. Returns its status. */
int await_cm_event(struct end *end, enum rdma_cm_event_type type);
/* The left end gets as far as a resolved route to the right end's listener. */
void resolve_route(void);
void connect_by_rdmacm(void);

/* A signaled request between the starts of the two buffers. */
struct ibv_send_wr request(struct end *end, enum ibv_wr_opcode opcode, uint32_t size);
int post(struct end *end, struct ibv_send_wr wr);
int post_simple(struct end *end, enum ibv_wr_opcode opcode, uint32_t size);
int post_receive(struct end *end, uint32_t size);
int post_datagram(struct ibv_ah *ah, uint32_t size);
struct ibv_wc await_completion(struct end *end);
enum ibv_event_type take_async_event(struct end *end);

#endif
