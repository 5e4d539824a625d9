/* SPDX-License-Identifier: BSD-3-Clause */
/* openib's receive_queues grammar, and the one receive queue that ferry makes of it. */
#ifndef FERRY_BTL_RDMA_QUEUES_H
#define FERRY_BTL_RDMA_QUEUES_H

#include "opal/base/log.h"

enum ferry_queue_kind { FERRY_QUEUE_AUTO, FERRY_QUEUE_PER_PEER, FERRY_QUEUE_SHARED, FERRY_QUEUE_XRC };

/* A field that is 0 is left to ferry. */
struct ferry_queues {
    enum ferry_queue_kind kind;
    uint32_t size;    /* of a buffer */
    uint32_t count;   /* buffers for each peer, or the most in a shared queue */
    uint32_t initial; /* buffers that a shared queue starts with */
    uint32_t listed;  /* queues in the string */
};

enum { FERRY_DEFAULT_SHARED_DEPTH = 2048 };

/* An empty string is valid. Of several queues, the one with the largest buffers is taken. */
bool ferry_queues_parse(const char *text, struct ferry_queues *queues, char *why);

#endif
