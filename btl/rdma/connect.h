/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries out what the state machine decides. */
#ifndef FERRY_BTL_RDMA_CONNECT_H
#define FERRY_BTL_RDMA_CONNECT_H

#include "btl/rdma/state.h"

/* A request that has passed its checks. */
struct ferry_call {
    struct ferry_port *port;
    void *request;
    struct ferry_hello hello;
    struct ferry_card card;
};

/* The only functions that change a connection's state. */
void ferry_conn_handle(struct ferry_conn *conn, enum ferry_conn_event event);
void ferry_conn_answer(struct ferry_conn *conn, enum ferry_conn_event event, const struct ferry_call *call);

void ferry_conn_set_timer(struct ferry_conn *conn, uint64_t delay);
void ferry_conns_run_timers(struct ferry_rdma *engine);

void ferry_refuse(struct ferry_port *port, void *request, enum ferry_verdict verdict);

/* The peer's first packet has come. */
void ferry_link_greeted(struct ferry_link *link);
/* Opens the connection if nothing more is awaited. */
void ferry_link_check_ready(struct ferry_link *link);

extern const struct ferry_rail_upcalls ferry_engine_upcalls;

#endif
