/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/conn.h"

#include <stdbool.h>

static struct ferry_conn_step step(enum ferry_conn_state state, unsigned actions)
{
    return (struct ferry_conn_step){state, actions};
}

struct ferry_conn_step ferry_conn_next(enum ferry_conn_state state, enum ferry_conn_event event)
{
    bool is_shaking_hands = state == FERRY_CONN_DIALING || state == FERRY_CONN_ACCEPTING;
    unsigned drop = is_shaking_hands || state == FERRY_CONN_OPEN ? FERRY_DO_DROP : 0;
    switch (event) {
    case FERRY_ON_NEED:
        return state == FERRY_CONN_IDLE ? step(FERRY_CONN_DIALING, FERRY_DO_DIAL) : step(state, 0);
    case FERRY_ON_TIMER:
        if (is_shaking_hands)
            return step(FERRY_CONN_PAUSED, drop | FERRY_DO_PAUSE);
        return step(state == FERRY_CONN_PAUSED ? FERRY_CONN_IDLE : state, 0);
    case FERRY_ON_WINNING_REQUEST:
    case FERRY_ON_LOSING_REQUEST:
        if (state == FERRY_CONN_ENDED || (state == FERRY_CONN_DIALING && event == FERRY_ON_LOSING_REQUEST))
            return step(state, FERRY_DO_REFUSE);
        /* A fresh request means that the peer has given up whatever link there was. */
        return step(FERRY_CONN_ACCEPTING, drop | FERRY_DO_ACCEPT);
    case FERRY_ON_STALE_REQUEST:
        return step(state, FERRY_DO_REFUSE);
    case FERRY_ON_READY:
        return is_shaking_hands ? step(FERRY_CONN_OPEN, FERRY_DO_OPEN) : step(state, 0);
    case FERRY_ON_LOSS:
        return drop ? step(FERRY_CONN_PAUSED, drop | FERRY_DO_PAUSE) : step(state, 0);
    default:
        return step(FERRY_CONN_ENDED, drop);
    }
}
