/* SPDX-License-Identifier: BSD-3-Clause */
/* What progress does only now and then: events, timers, late acknowledgements and the watch on silent links.
 */
#ifndef FERRY_BTL_RDMA_CHORES_H
#define FERRY_BTL_RDMA_CHORES_H

#include "btl/rdma/state.h"

void ferry_do_chores(struct ferry_rdma *engine);

void ferry_port_changed(struct ferry_port *port);
void ferry_port_poll_failed(struct ferry_port *port) FERRY_COLD;

#endif
