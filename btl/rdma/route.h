/* SPDX-License-Identifier: BSD-3-Clause */
/* Cards, and which rails of two ranks go together. */
#ifndef FERRY_BTL_RDMA_ROUTE_H
#define FERRY_BTL_RDMA_ROUTE_H

#include "btl/rdma/state.h"

/* Whether `size` bytes are a card that this version can use. */
bool ferry_card_is_valid(const struct ferry_card *card, size_t size, char *why);
bool ferry_card_fetch(const struct ferry_rdma *engine, uint64_t id, struct ferry_card *card, char *why);

/* Fills up to FERRY_MAX_RAILS routes, best first, and returns their number. None comes with `why`. */
unsigned ferry_routes_find(const struct ferry_rdma *engine, const struct ferry_card *card,
                           struct ferry_route *routes, char *why);

static inline const struct ferry_address *ferry_address_in(const struct ferry_card_rail *rail)
{
    return (const struct ferry_address *)(const void *)rail->address;
}

#endif
