/* SPDX-License-Identifier: BSD-3-Clause */
/* The state machine of every connection, whichever manager carries its messages. */
#ifndef FERRY_BTL_RDMA_CONN_H
#define FERRY_BTL_RDMA_CONN_H

#include <stdint.h>

enum ferry_conn_state {
    FERRY_CONN_IDLE,
    FERRY_CONN_PAUSED, /* between attempts */
    FERRY_CONN_DIALING,
    FERRY_CONN_ACCEPTING,
    FERRY_CONN_OPEN,
    FERRY_CONN_ENDED, /* for good */
};

enum ferry_conn_event {
    FERRY_ON_NEED,
    FERRY_ON_TIMER,
    FERRY_ON_WINNING_REQUEST, /* from a peer whose call wins when two cross */
    FERRY_ON_LOSING_REQUEST,
    FERRY_ON_STALE_REQUEST,
    FERRY_ON_READY,
    FERRY_ON_LOSS,
    FERRY_ON_END,
};

/* Done in this order. */
enum ferry_conn_action {
    FERRY_DO_DROP = 1, /* fence the present link */
    FERRY_DO_DIAL = 2,
    FERRY_DO_ACCEPT = 4,
    FERRY_DO_REFUSE = 8,
    FERRY_DO_OPEN = 16,
    FERRY_DO_PAUSE = 32,
};

struct ferry_conn_step {
    enum ferry_conn_state state;
    unsigned actions;
};

struct ferry_conn_step ferry_conn_next(enum ferry_conn_state state, enum ferry_conn_event event);

#endif
