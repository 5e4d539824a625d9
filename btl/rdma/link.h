/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of one queue pair. */
#ifndef FERRY_BTL_RDMA_LINK_H
#define FERRY_BTL_RDMA_LINK_H

#include "btl/rdma/state.h"

/* With its receive buffers, and no queue pair yet. NULL comes with errno. */
struct ferry_link *ferry_link_make(struct ferry_conn *conn, struct ferry_port *port,
                                   const struct ferry_card_rail *remote);
bool ferry_link_prepare(struct ferry_qp *qp);

/* Stops its use for sending, and has the chores deal with the loss. The first cause is kept, unless it was a
 * mere closing. */
void ferry_link_break(struct ferry_link *link, enum ferry_loss loss, const char *format, ...)
    FERRY_PRINTF(3, 4) FERRY_COLD;
/* The peer has broken the protocol, which ends the channel. Returns false. */
bool ferry_link_malformed(struct ferry_link *link, const char *what) FERRY_COLD;

/* Nothing more arrives on it. Its memory stays until the chores reap it. */
void ferry_link_fence(struct ferry_link *link);
/* Destroys the fenced links that have drained, or all. */
void ferry_links_reap(struct ferry_rdma *engine, bool is_impatient);

#endif
