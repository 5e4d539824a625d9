/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/address.h"

#include <endian.h>

/* How much each sign of a common network adds to a pair's merit. InfiniBand without IPoIB must beat the
 * management Ethernet beside it, which can often do RoCE. */
enum { POSSIBLE = 1, SAME_PORT = 1, SAME_IP_SUBNET = 2, SAME_IB_SUBNET = 4 };

/* Converts in both directions. */
static void swap(struct ferry_verbs_address *address)
{
    address->layout = htole16(address->layout);
    address->identity = htole64(address->identity);
    address->lid = htole16(address->lid);
    address->pkey = htole16(address->pkey);
    address->rdmacm_port = htole16(address->rdmacm_port);
    address->socket_port = htole16(address->socket_port);
    address->largest_piece = htole32(address->largest_piece);
    address->srq_number = htole32(address->srq_number);
    address->datagram_qp = htole32(address->datagram_qp);
    address->datagram_key = htole32(address->datagram_key);
}

void ferry_address_pack(const struct ferry_verbs_address *address, struct ferry_address *packed)
{
    struct ferry_verbs_address copy = *address;
    swap(&copy);
    memcpy(packed, &copy, sizeof copy);
}

bool ferry_address_unpack(const struct ferry_address *packed, struct ferry_verbs_address *address, char *why)
{
    memcpy(address, packed, sizeof *address);
    swap(address);
    if (address->layout != FERRY_VERBS_LAYOUT)
        return ferry_because(why,
                             "the peer's rail is not a verbs one of this version; give all ranks the same "
                             "ferry and the same btl_ferry_transports");
    if (address->fabric >= FERRY_FABRIC_OTHER || address->mtu < IBV_MTU_256 || address->mtu > IBV_MTU_4096 ||
        !address->read_depth || address->read_depth & (address->read_depth - 1) || !address->largest_piece ||
        (address->datagram_qp | address->srq_number) > FERRY_24_BITS || address->datagram_key > INT32_MAX)
        return ferry_because(why, "the peer's address is damaged");
    return true;
}

bool ferry_address_shares_ip_subnet(const struct ferry_verbs_address *own,
                                    const struct ferry_verbs_address *remote)
{
    return ferry_ip_is_set(&own->ip) && ferry_ip_is_set(&remote->ip) &&
           ferry_ip_shares_prefix(&own->ip, &remote->ip, FERRY_MAX(own->ip_prefix, remote->ip_prefix));
}

static bool shares_ib_subnet(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote)
{
    return own->fabric == FERRY_FABRIC_INFINIBAND &&
           own->gid.global.subnet_prefix == remote->gid.global.subnet_prefix;
}

bool ferry_address_needs_global_route(const struct ferry_verbs_address *own,
                                      const struct ferry_verbs_address *remote)
{
    return !shares_ib_subnet(own, remote) || (own->flags | remote->flags) & FERRY_NEEDS_GLOBAL_ROUTE;
}

/* Within an InfiniBand subnet udcm spares the subnet administrator a query for each connection. Elsewhere
 * rdmacm costs nothing, finds routers, and can tell a dead peer from a busy one. */
unsigned ferry_address_manager(const struct ferry_verbs_address *own,
                               const struct ferry_verbs_address *remote)
{
    unsigned common = own->managers & remote->managers;
    if (common & FERRY_UDCM && shares_ib_subnet(own, remote))
        return FERRY_UDCM;
    if (common & FERRY_RDMACM && ferry_ip_is_v4(&own->ip) == ferry_ip_is_v4(&remote->ip))
        return FERRY_RDMACM;
    return common & FERRY_UDCM ? FERRY_UDCM : common & FERRY_SOCKET;
}

static bool crosses_subnets(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote)
{
    return (own->flags | remote->flags) & FERRY_CROSSES_SUBNETS;
}

static bool check_infiniband(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote,
                             char *why)
{
    if (!shares_ib_subnet(own, remote) && !crosses_subnets(own, remote))
        return ferry_because(
            why,
            "the ports are in different subnets, %016llx and %016llx; if a router joins them, "
            "set btl_ferry_allow_different_subnets",
            (unsigned long long)be64toh(own->gid.global.subnet_prefix),
            (unsigned long long)be64toh(remote->gid.global.subnet_prefix));
    if ((own->pkey ^ remote->pkey) & FERRY_PKEY_PARTITION ||
        !((own->pkey | remote->pkey) & FERRY_PKEY_FULL_MEMBER))
        return ferry_because(why,
                             "the partition keys %#x and %#x keep the ports apart; set btl_ferry_pkey to a "
                             "partition that both are in, one of them as a full member",
                             own->pkey, remote->pkey);
    return true;
}

static bool check_roce(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote,
                       char *why)
{
    struct in6_addr here = ferry_gid_as_ip(&own->gid), there = ferry_gid_as_ip(&remote->gid);
    char one[FERRY_IP_TEXT_SIZE], other[FERRY_IP_TEXT_SIZE];
    if (own->gid_type != remote->gid_type || ferry_ip_is_v4(&here) != ferry_ip_is_v4(&there) ||
        ferry_ip_is_public(&here) != ferry_ip_is_public(&there))
        return ferry_because(
            why,
            "the GIDs %s (%s) and %s (%s) differ in kind; give both ports like addresses, or "
            "set btl_ferry_gid_index",
            ferry_ip_show(&here, one), ferry_gid_type_name(own->gid_type), ferry_ip_show(&there, other),
            ferry_gid_type_name(remote->gid_type));
    if (own->gid_type != IBV_GID_TYPE_ROCE_V2 && ferry_ip_is_public(&here) &&
        !ferry_address_shares_ip_subnet(own, remote) && !crosses_subnets(own, remote))
        return ferry_because(why,
                             "RoCE v1 cannot be routed from %s to %s; if they share a link, set "
                             "btl_ferry_allow_different_subnets",
                             ferry_ip_show(&here, one), ferry_ip_show(&there, other));
    return true;
}

static bool can_send(const struct ferry_verbs_address *from, const struct ferry_verbs_address *to)
{
    return !(to->flags & FERRY_RECEIVES_XRC) || from->flags & FERRY_SENDS_XRC;
}

static bool check_pair(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote,
                       char *why)
{
    if (own->fabric != remote->fabric)
        return ferry_because(why, "this port is %s and the peer's is %s; see ferry_info on both hosts",
                             ferry_fabric_name(own->fabric), ferry_fabric_name(remote->fabric));
    if ((own->fabric == FERRY_FABRIC_INFINIBAND && !check_infiniband(own, remote, why)) ||
        (own->fabric == FERRY_FABRIC_ROCE && !check_roce(own, remote, why)))
        return false;
    if (!can_send(own, remote) || !can_send(remote, own))
        return ferry_because(why, "one rank asks for XRC and the other's device lacks it; use S queues in "
                                  "btl_ferry_receive_queues");
    return ferry_address_manager(own, remote) ||
           ferry_because(why, "the ports have no connection manager in common; give all ranks the same "
                              "btl_ferry_cpc_include, and for rdmacm IP addresses of one family");
}

/* Separate InfiniBand fabrics often keep the same default prefix, and on Ethernet a router may or may not
 * join two subnets, so these signs rank the pairs and rule none out. */
unsigned ferry_address_reach(const struct ferry_verbs_address *own, const struct ferry_verbs_address *remote,
                             char *why)
{
    if (!check_pair(own, remote, why))
        return 0;
    bool is_same_port = !memcmp(own->gid.raw, remote->gid.raw, sizeof own->gid.raw) &&
                        IN6_ARE_ADDR_EQUAL(&own->ip, &remote->ip);
    return POSSIBLE + (is_same_port ? SAME_PORT : 0U) +
           (shares_ib_subnet(own, remote) ? SAME_IB_SUBNET : 0U) +
           (ferry_address_shares_ip_subnet(own, remote) ? SAME_IP_SUBNET : 0U);
}
