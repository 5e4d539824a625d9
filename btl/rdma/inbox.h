/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive buffers, and the window that they let this rank grant. */
#ifndef FERRY_BTL_RDMA_INBOX_H
#define FERRY_BTL_RDMA_INBOX_H

#include "btl/rdma/state.h"

/* False comes with errno. Both settle for fewer and smaller buffers where memory cannot be pinned. */
bool ferry_inbox_open_shared(struct ferry_port *port);
bool ferry_inbox_open(struct ferry_link *link);

void ferry_inbox_grow_shared(struct ferry_port *port);

/* Posts the used buffers, which at first are all. `link` matters only for a queue of its own. Returns 0 or an
 * error. */
int ferry_inbox_post(struct ferry_inbox *inbox, const struct ferry_port *port, const struct ferry_link *link);

/* Returns whether a batch is ready to be posted. */
FERRY_INLINE bool ferry_inbox_return(struct ferry_inbox *inbox, struct ferry_buffer *buffer)
{
    buffer->request.next = inbox->used;
    inbox->used = &buffer->request;
    return !--inbox->until_batch;
}

#endif
