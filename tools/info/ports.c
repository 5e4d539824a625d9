/* SPDX-License-Identifier: BSD-3-Clause */
/* The RDMA ports in the list. */
#include "tools/info/info.h"

#include <arpa/inet.h>
#include <net/if.h>

enum { MAPPED_IPV4_OFFSET = 12, MTU_UNIT = 128 };

static int64_t mtu_in_bytes(enum ibv_mtu mtu)
{
    return mtu ? MTU_UNIT << mtu : 0;
}

static void show_address(struct outline *outline, const char *key, const struct in6_addr *address)
{
    char text[INET6_ADDRSTRLEN];

    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + MAPPED_IPV4_OFFSET, text, sizeof(text));
    else
        inet_ntop(AF_INET6, address, text, sizeof(text));
    outline_text(outline, key, IN6_IS_ADDR_UNSPECIFIED(address) ? NULL : text);
}

static void show_gids(struct outline *outline, const struct ferry_verbs_port *port)
{
    outline_begin_list(outline, "gids");
    for (const struct ferry_verbs_gid *gid = port->gids; gid < port->gids + port->gid_count; gid++) {
        char interface[IF_NAMESIZE];
        char text[INET6_ADDRSTRLEN];

        outline_begin_group(outline, NULL);
        outline_number(outline, "index", gid->index);
        outline_text(outline, "gid", inet_ntop(AF_INET6, gid->gid.raw, text, sizeof(text)));
        outline_text(outline, "type", ferry_gid_type_name(gid->type));
        outline_text(outline, "interface", if_indextoname(gid->interface, interface));
        outline_end_group(outline);
    }
    outline_end_list(outline);
}

static void show_limits(struct outline *outline, const struct ferry_verbs_port *port)
{
    const struct ibv_device_attr *device = &port->device;

    outline_begin_group(outline, "limits");
    outline_number(outline, "queue_pairs", device->max_qp);
    outline_number(outline, "queue_depth", device->max_qp_wr);
    outline_number(outline, "completion_queue_depth", device->max_cqe);
    outline_number(outline, "shared_queues", device->max_srq);
    outline_number(outline, "registrations", device->max_mr);
    outline_bytes(outline, "largest_registration", device->max_mr_size);
    outline_bytes(outline, "largest_message", port->attributes.max_msg_sz);
    outline_flag(outline, "atomics", device->atomic_cap != IBV_ATOMIC_NONE);
    outline_flag(outline, "xrc", device->device_cap_flags & IBV_DEVICE_XRC);
    outline_end_group(outline);
}

static void show_choices(struct outline *outline, const struct ferry_verbs_port *port)
{
    outline_begin_group(outline, "would_use");
    outline_number(outline, "gid_index", port->gid.index);
    show_address(outline, "address", &port->ip);
    outline_number(outline, "mtu", mtu_in_bytes(port->mtu));
    outline_number(outline, "pkey_index", port->pkey_index);
    outline_end_group(outline);
}

static void show_port(struct outline *outline, const struct ferry_verbs_port *port)
{
    outline_begin_group(outline, NULL);
    outline_text(outline, "name", port->name);
    outline_flag(outline, "chosen", port->verdict == FERRY_PORT_CHOSEN);
    outline_text(outline, "why", port->why);
    outline_text(outline, "link_layer", ferry_fabric_name(port->fabric));
    outline_text(outline, "state", ibv_port_state_str(port->attributes.state));
    outline_number(outline, "megabits_per_second", port->megabits);
    outline_number(outline, "active_mtu", mtu_in_bytes(port->attributes.active_mtu));
    outline_number(outline, "largest_mtu", mtu_in_bytes(port->attributes.max_mtu));
    if (port->fabric == FERRY_FABRIC_INFINIBAND)
        outline_number(outline, "lid", port->attributes.lid);
    if (port->numa_node >= 0)
        outline_number(outline, "numa_node", port->numa_node);
    if (port->distance > 0)
        outline_number(outline, "numa_distance", port->distance);
    if (port->verdict == FERRY_PORT_CHOSEN || port->verdict == FERRY_PORT_SPARE)
        show_choices(outline, port);
    show_gids(outline, port);
    show_limits(outline, port);
    outline_end_group(outline);
}

void show_ports(struct outline *outline, const struct ferry_verbs_survey *survey)
{
    outline_begin_list(outline, "ports");
    for (unsigned i = 0; i < survey->port_count; i++)
        show_port(outline, &survey->ports[i]);
    outline_end_list(outline);
}
