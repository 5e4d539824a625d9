/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages over the RDMA engine: descriptors, sending and delivery. */
#ifndef FERRY_BTL_MCA_RDMA_MESSAGES_H
#define FERRY_BTL_MCA_RDMA_MESSAGES_H

#include "btl/mca/rdma_module.h"

/* Each fragment has a descriptor behind it. */
extern const size_t ferry_rdma_descriptor_size;

void ferry_rdma_offer_messages(mca_btl_base_module_t *module);
void ferry_rdma_deliver(struct ferry_peer *peer, uint8_t tag, void *data, size_t length);

#endif
