/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's queue pairs. One reliable queue pair serves both directions, unless either end receives by
 * XRC, which runs one way: then each end has one that sends and one that receives. */
#ifndef FERRY_BTL_VERBS_QUEUE_PAIR_H
#define FERRY_BTL_VERBS_QUEUE_PAIR_H

#include "btl/verbs/connection.h"

/* What two ends must tell each other, and the way between them. */
struct ferry_path {
    struct ibv_ah_attr route;
    enum ibv_mtu mtu;
    uint32_t remote_sender, remote_receiver; /* queue pair numbers */
    uint32_t send_psn, receive_psn;
};

/* Finds by trial how much the rail's queue pairs can send inline. Returns 0 or an errno. */
int ferry_queue_pair_find_inline_size(struct ferry_verbs_rail *rail);

/* These two fail the connection when they return false. The first also has the engine prepare it, and on
 * iWARP takes the connection's id. The second moves it to RTS, and is not for iWARP. */
bool ferry_queue_pair_create(struct ferry_connection *connection);
bool ferry_queue_pair_start(struct ferry_connection *connection, const struct ferry_path *path);

void ferry_queue_pair_stop(struct ferry_connection *connection);
/* May be repeated. */
void ferry_queue_pair_destroy(struct ferry_connection *connection);

static inline uint8_t ferry_connection_read_depth(const struct ferry_connection *connection)
{
    return FERRY_MIN(connection->rail->address.read_depth, connection->remote.read_depth);
}

static inline enum ibv_mtu ferry_connection_mtu(const struct ferry_connection *connection)
{
    return FERRY_MIN(connection->rail->address.mtu, connection->remote.mtu);
}

#endif
