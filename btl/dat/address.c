/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/dat/address.h"

#include <string.h>

bool ferry_dat_read_address(const struct ferry_address *bytes, struct ferry_dat_address *address, char *why)
{
    memcpy(address, bytes, sizeof *address);
    if (ferry_le32(address->magic) != FERRY_DAT_MAGIC)
        return ferry_because(why,
                             "its rail is not a DAT adapter. Give every rank the same btl_ferry_transports");
    address->provider[sizeof address->provider - 1] = '\0';
    address->name[sizeof address->name - 1] = '\0';
    uint16_t port = ferry_le16(address->port);
    if (port < FERRY_DAT_LOWEST_PORT || port > FERRY_DAT_HIGHEST_PORT || !address->read_depth ||
        !address->largest_piece)
        return ferry_because(why, "its DAT address is damaged. Install the same ferry on every host");
    return true;
}

static bool share_subnet(const struct ferry_dat_address *a, const struct ferry_dat_address *b)
{
    return a->netmask && a->netmask == b->netmask &&
           !((a->socket.v4.sin_addr.s_addr ^ b->socket.v4.sin_addr.s_addr) & a->netmask);
}

unsigned ferry_dat_affinity(const struct ferry_dat_address *local, const struct ferry_address *remote,
                            char *why)
{
    struct ferry_dat_address peer;
    if (!ferry_dat_read_address(remote, &peer, why))
        return 0;
    if (strcmp(local->provider, peer.provider) != 0)
        return ferry_because(
            why,
            "%s uses the DAT provider %s, and its %s uses %s. Name adapters of one provider in "
            "btl_ferry_if_include",
            local->name, local->provider, peer.name, peer.provider);
    if ((local->traits ^ peer.traits) & FERRY_DAT_IWARP)
        return ferry_because(why,
                             "of %s and its %s, only one is iWARP. Name adapters of one fabric in "
                             "btl_ferry_if_include",
                             local->name, peer.name);
    /* The socket provider gives all of a host's adapters one address, and then only their names tell them
     * apart. */
    return 1U + (share_subnet(local, &peer) ? 2 : 0) + (strcmp(local->name, peer.name) == 0);
}

struct ferry_dat_greeting ferry_dat_read_greeting(const void *data, int size)
{
    struct ferry_dat_greeting greeting = {0};
    if (data && size >= (int)sizeof greeting)
        memcpy(&greeting, data, sizeof greeting);
    return greeting;
}
