/* SPDX-License-Identifier: BSD-3-Clause */
/* What the uDAPL device tells other ranks: a rail's address, and the private data of a handshake. Numbers are
 * little-endian. */
#ifndef FERRY_BTL_DAT_ADDRESS_H
#define FERRY_BTL_DAT_ADDRESS_H

#include "btl/rdma/device.h"
#include "btl/rdma/wire.h"

#include <netinet/in.h>

enum {
    FERRY_DAT_MAGIC = 0x31746164, /* "dat1" */
    /* A connection qualifier becomes a port, to which the socket provider adds 1000. */
    FERRY_DAT_LOWEST_PORT = 1024,
    FERRY_DAT_HIGHEST_PORT = 64535,
};

enum ferry_dat_trait {
    FERRY_DAT_ATOMICS = 1,
    FERRY_DAT_IWARP = 2,  /* or anything else that does not claim to be InfiniBand or RoCE */
    FERRY_DAT_SHARED = 4, /* it receives in a shared queue, so each send to it begins with a tag */
};

struct ferry_dat_address {
    uint32_t magic;
    uint32_t largest_piece;
    uint16_t port;
    uint8_t traits;
    uint8_t read_depth;
    union { /* the provider's own, and opaque unless it is IPv4 */
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } socket;
    uint32_t netmask; /* of an IPv4 address, in network order; 0 if unknown */
    char provider[8]; /* such as "CMA"; empty if it does not say */
    char name[44];    /* in the registry, perhaps cut short */
};

_Static_assert(sizeof(struct ferry_dat_address) == FERRY_ADDRESS_SIZE, "address");

enum ferry_dat_verb { FERRY_DAT_CALL = 0x6463, FERRY_DAT_ACCEPT = 0x6461, FERRY_DAT_REFUSE = 0x6472 };

struct ferry_dat_greeting {
    struct ferry_hello_bytes hello;
    uint32_t tag; /* what sends to the greeter begin with, if its rail is FERRY_DAT_SHARED */
    uint32_t verb;
};

/* The most that a request can carry through rdmacm on InfiniBand. */
_Static_assert(sizeof(struct ferry_dat_greeting) == 56, "greeting");

/* Copies and checks what a peer published. */
bool ferry_dat_read_address(const struct ferry_address *bytes, struct ferry_dat_address *address, char *why);

/* The contract's `reach`. */
unsigned ferry_dat_affinity(const struct ferry_dat_address *local, const struct ferry_address *remote,
                            char *why);

/* Copies private data, which may be padded. What is too short to be a greeting gets the verb 0. */
struct ferry_dat_greeting ferry_dat_read_greeting(const void *data, int size);

#endif
