/* SPDX-License-Identifier: BSD-3-Clause */
/* LIDs, GIDs, partitions and IP addresses. Each holds its port's id, so a lookup is a decoding. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "test/model/fabric/world.h"

enum { FLAVOUR_V2 = 1, FLAVOUR_IPV4 = 2 };

static enum fabric_wire wire_of(const struct fabric_port *port)
{
    return port->adapter->profile->wire;
}

struct fabric_port *fabric_adapter_port(struct fabric_adapter *adapter, unsigned number)
{
    return number >= 1 && number <= adapter->spec.ports ? &adapter->ports[number - 1] : NULL;
}

uint16_t fabric_port_lid(const struct fabric_port *port)
{
    return wire_of(port) == FABRIC_INFINIBAND ? (uint16_t)(port->id << FABRIC_LMC) : 0;
}

bool fabric_port_is_up(const struct fabric_port *port)
{
    return !port->down;
}

bool fabric_port_has_ip(const struct fabric_port *port)
{
    return !port->adapter->spec.no_ip && wire_of(port) != FABRIC_DATAGRAMS_ONLY;
}

/* 10.NETWORK.0.0/16. These addresses exist only inside the model. */
struct in_addr fabric_port_ip(const struct fabric_port *port)
{
    return (struct in_addr){htonl(10U << 24 | (uint32_t)port->network << 16 | port->id)};
}

struct fabric_port *fabric_port_by_ip(struct in_addr ip)
{
    struct fabric_port *port = fabric_table_find(&fabric_world.ports, ntohl(ip.s_addr) & 0xffff);

    return port && fabric_port_has_ip(port) && fabric_port_ip(port).s_addr == ip.s_addr ? port : NULL;
}

uint16_t fabric_port_pkey(const struct fabric_port *port, unsigned index)
{
    bool swapped = port->adapter->spec.second_pkey_first;
    uint16_t default_key = port->adapter->spec.limited_default ? 0x7fff : 0xffff;

    if (index == 0)
        return swapped ? FABRIC_SECOND_PKEY : default_key;
    if (wire_of(port) == FABRIC_INFINIBAND &&
        index == 1 + port->adapter->host->index % (FABRIC_PKEY_TABLE - 1))
        return swapped ? default_key : FABRIC_SECOND_PKEY;
    return 0;
}

static union ibv_gid link_local_gid(const struct fabric_port *port)
{
    union ibv_gid gid = {.raw = {0xfe, 0x80, [8] = 0x02, [11] = 0xff, [12] = 0xfe}};

    if (wire_of(port) == FABRIC_INFINIBAND && !port->adapter->spec.default_prefix)
        gid.raw[7] = port->network;
    gid.raw[14] = (uint8_t)(port->id >> 8);
    gid.raw[15] = (uint8_t)port->id;
    return gid;
}

static union ibv_gid ipv4_gid(const struct fabric_port *port)
{
    union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};
    struct in_addr ip = fabric_port_ip(port);

    memcpy(&gid.raw[12], &ip, sizeof(ip));
    return gid;
}

/* An iWARP port's only GID is its MAC address. */
static union ibv_gid mac_gid(const struct fabric_port *port)
{
    return (union ibv_gid){.raw = {0x02, [4] = (uint8_t)(port->id >> 8), [5] = (uint8_t)port->id}};
}

/* A RoCE table lists each address as version 1 and 2, with a hole whose size differs between hosts. */
static unsigned first_ipv4_index(const struct fabric_port *port)
{
    return 2 + port->adapter->host->index % 3 * 2;
}

bool fabric_port_gid(const struct fabric_port *port, uint32_t index, struct ibv_gid_entry *entry)
{
    *entry =
        (struct ibv_gid_entry){.gid = link_local_gid(port), .gid_index = index, .port_num = port->number};
    if (wire_of(port) == FABRIC_IWARP) {
        entry->gid = mac_gid(port);
        entry->ndev_ifindex = port->ifindex;
    }
    if (wire_of(port) != FABRIC_ROCE)
        return index == 0;
    entry->ndev_ifindex = port->ifindex;
    entry->gid_type = index % 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    if (index < 2)
        return true;
    entry->gid = ipv4_gid(port);
    return fabric_port_has_ip(port) && (index & ~1U) == first_ipv4_index(port);
}

bool fabric_ports_linked(const struct fabric_port *from, const struct fabric_port *to)
{
    if (!to || from->down || to->down || from->blocked || to->blocked)
        return false;
    return from->network == to->network && wire_of(from) == wire_of(to);
}

static bool is_ipv4(const union ibv_gid *gid)
{
    return gid->raw[0] == 0 && gid->raw[10] == 0xff && gid->raw[11] == 0xff;
}

static struct fabric_port *port_by_gid(const union ibv_gid *gid)
{
    struct fabric_port *port =
        fabric_table_find(&fabric_world.ports, (uint32_t)gid->raw[14] << 8 | gid->raw[15]);

    if (!port)
        return NULL;
    union ibv_gid own = is_ipv4(gid) ? ipv4_gid(port) : link_local_gid(port);

    return memcmp(&own, gid, sizeof(own)) == 0 ? port : NULL;
}

/* The kernel looks the neighbour up at once, so on RoCE an unreachable address fails the call. */
static int resolve_roce(struct fabric_process *process, struct fabric_port *from,
                        const struct ibv_ah_attr *address, const struct ibv_gid_entry *source,
                        struct fabric_path *path)
{
    struct fabric_port *to = port_by_gid(&address->grh.dgid);

    if (is_ipv4(&source->gid) != is_ipv4(&address->grh.dgid))
        return fabric_breach(process, FABRIC_RULE_ADDRESS, "source and destination differ in family");
    path->flavour = (uint8_t)((source->gid_type == IBV_GID_TYPE_ROCE_V2 ? FLAVOUR_V2 : 0) |
                              (is_ipv4(&source->gid) ? FLAVOUR_IPV4 : 0));
    if (!to || to->network != from->network || from->down)
        return ETIMEDOUT;
    bool routed = to != from && (from->adapter->spec.behind_router || to->adapter->spec.behind_router);

    path->to = routed && path->flavour != (FLAVOUR_V2 | FLAVOUR_IPV4) ? NULL : to;
    return 0;
}

int fabric_path_resolve(struct fabric_process *process, struct fabric_port *from,
                        const struct ibv_ah_attr *address, struct fabric_path *path)
{
    struct ibv_gid_entry source = {0};

    *path = (struct fabric_path){.global = address->is_global, .gid_index = address->grh.sgid_index};
    if (!from || address->port_num != from->number || address->sl > 15 ||
        address->src_path_bits >> FABRIC_LMC)
        return fabric_breach(process, FABRIC_RULE_ADDRESS, "bad port, service level or path bits");
    if (address->is_global && !fabric_port_gid(from, address->grh.sgid_index, &source))
        return fabric_breach(process, FABRIC_RULE_ADDRESS, "no GID at index %u", address->grh.sgid_index);
    if (address->is_global && address->grh.hop_limit < 64)
        return fabric_breach(process, FABRIC_RULE_ADDRESS, "hop limit %u", address->grh.hop_limit);
    if (wire_of(from) == FABRIC_INFINIBAND) {
        path->to = fabric_table_find(&fabric_world.ports, address->dlid >> FABRIC_LMC);
        if (address->is_global && port_by_gid(&address->grh.dgid) != path->to)
            path->to = NULL;
        return 0;
    }
    if (!address->is_global)
        return fabric_breach(process, FABRIC_RULE_ADDRESS, "no global route on a port without LIDs");
    return resolve_roce(process, from, address, &source, path);
}

struct ibv_ah_attr fabric_address_between(const struct fabric_port *from, const struct fabric_port *to)
{
    struct ibv_ah_attr address = {.dlid = fabric_port_lid(to), .port_num = from->number};

    if (wire_of(from) == FABRIC_ROCE) {
        address.is_global = 1;
        address.grh.dgid = ipv4_gid(to);
        address.grh.sgid_index = (uint8_t)(first_ipv4_index(from) + 1);
        address.grh.hop_limit = 64;
    }
    return address;
}
