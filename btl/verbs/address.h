/* SPDX-License-Identifier: BSD-3-Clause */
/* What a rail publishes, and what follows from two such addresses. Each rule here is symmetric, so both ends
 * of a connection decide alike without asking. */
#ifndef FERRY_BTL_VERBS_ADDRESS_H
#define FERRY_BTL_VERBS_ADDRESS_H

#include "btl/verbs/filter.h"

#include <string.h>

enum { FERRY_PKEY_PARTITION = 0x7fff, FERRY_PKEY_FULL_MEMBER = 0x8000, FERRY_24_BITS = 0xffffff };

/* Any change to the address or to the managers' messages raises it. */
enum { FERRY_VERBS_LAYOUT = 0x7601 };

enum ferry_address_flag {
    FERRY_HAS_ATOMICS = 1,
    FERRY_NEEDS_GLOBAL_ROUTE = 2,
    FERRY_CROSSES_SUBNETS = 4,
    FERRY_SENDS_XRC = 8,    /* it can */
    FERRY_RECEIVES_XRC = 16 /* and nothing else */
};

/* Little-endian when packed. */
struct ferry_verbs_address {
    uint16_t layout;
    uint8_t fabric, managers, flags, mtu, read_depth, gid_type;
    uint64_t
        identity; /* random: tells a request for this rail from one for an earlier owner of its numbers */
    uint16_t lid, pkey, rdmacm_port, socket_port;
    uint32_t largest_piece, srq_number, datagram_qp, datagram_key;
    union ibv_gid gid;
    struct in6_addr ip, socket_ip;
    uint8_t ip_prefix;
    uint8_t unused[7];
};

_Static_assert(sizeof(struct ferry_verbs_address) == FERRY_ADDRESS_SIZE &&
                   offsetof(struct ferry_verbs_address, gid) == 40,
               "address");

static inline struct in6_addr ferry_gid_as_ip(const union ibv_gid *gid)
{
    struct in6_addr ip;
    memcpy(&ip, gid, sizeof ip);
    return ip;
}

void ferry_address_pack(const struct ferry_verbs_address *address, struct ferry_address *packed);
/* False if it is not the address of a verbs rail, or holds a value that no device would take. */
bool ferry_address_unpack(const struct ferry_address *packed, struct ferry_verbs_address *address, char *why);

/* As `reach` in the device contract. */
unsigned ferry_address_reach(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote,
                             char *why);
/* The best manager that both have, or 0. */
unsigned ferry_address_manager(const struct ferry_verbs_address *own,
                               const struct ferry_verbs_address *remote);
bool ferry_address_shares_ip_subnet(const struct ferry_verbs_address *own,
                                    const struct ferry_verbs_address *remote);
bool ferry_address_needs_global_route(const struct ferry_verbs_address *own,
                                      const struct ferry_verbs_address *remote);

#endif
