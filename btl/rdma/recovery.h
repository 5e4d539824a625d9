/* SPDX-License-Identifier: BSD-3-Clause */
/* How long to keep trying, and what to tell the user meanwhile. */
#ifndef FERRY_BTL_RDMA_RECOVERY_H
#define FERRY_BTL_RDMA_RECOVERY_H

#include "btl/rdma/state.h"

/* Returns how long to wait for an answer. */
uint64_t ferry_conn_begin_attempt(struct ferry_conn *conn);
/* How long to wait before the next attempt. */
uint64_t ferry_conn_pause(const struct ferry_conn *conn);

void ferry_conn_works(struct ferry_conn *conn);
/* An attempt has failed or an open link is lost. Called before the link is dropped; may end the channel. */
void ferry_conn_failed(struct ferry_conn *conn, const struct ferry_port *port, enum ferry_loss loss,
                       const char *why);

/* Logs the device, the peer's name and then the text. */
void ferry_channel_tell(const struct ferry_channel *channel, const struct ferry_port *port,
                        enum ferry_level level, const char *format, ...) FERRY_PRINTF(4, 5);
/* The same as an error, after which the peer is lost. */
void ferry_channel_fail(struct ferry_channel *channel, const struct ferry_port *port, const char *format, ...)
    FERRY_PRINTF(3, 4) FERRY_COLD;

#endif
