/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/probe.h"

#include "btl/verbs/address.h"
#include "btl/verbs/choice.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An address vector has 8 bits for the index of its GID. */
enum { MOST_GIDS = 256, MOST_PKEYS = 1024 };

static bool read_gid(struct ibv_context *context, uint8_t port, uint32_t index, struct ferry_verbs_gid *gid)
{
    struct ibv_gid_entry entry;
    if (ibv_query_gid_ex(context, port, index, &entry, 0))
        return false;
    *gid = (struct ferry_verbs_gid){entry.gid, index, entry.gid_type, entry.ndev_ifindex};
    return entry.gid.global.interface_id || entry.gid_type != IBV_GID_TYPE_IB;
}

static uint32_t gid_table_size(const struct ferry_verbs_port *port)
{
    return (uint32_t)FERRY_MAX(0, FERRY_MIN(port->attributes.gid_tbl_len, MOST_GIDS));
}

static bool read_gids(struct ibv_context *context, struct ferry_verbs_port *port)
{
    struct ferry_verbs_gid gids[MOST_GIDS];
    for (uint32_t index = 0; index < gid_table_size(port); index++)
        port->gid_count += read_gid(context, port->number, index, &gids[port->gid_count]);
    port->gids = calloc(port->gid_count + 1, sizeof *gids);
    if (port->gids)
        memcpy(port->gids, gids, port->gid_count * sizeof *gids);
    return port->gids;
}

int ferry_probe_gid_index(struct ibv_context *context, const struct ferry_verbs_port *port)
{
    struct ferry_verbs_gid gid;
    for (uint32_t index = 0; index < gid_table_size(port); index++)
        if (read_gid(context, port->number, index, &gid) && gid.type == port->gid.type &&
            gid.interface == port->gid.interface &&
            !memcmp(gid.gid.raw, port->gid.gid.raw, sizeof gid.gid.raw))
            return (int)index;
    return -1;
}

static size_t read_pkeys(struct ibv_context *context, const struct ferry_verbs_port *port, uint16_t *keys)
{
    int count =
        port->fabric == FERRY_FABRIC_INFINIBAND ? FERRY_MIN(port->attributes.pkey_tbl_len, MOST_PKEYS) : 0;
    for (int index = 0; index < count; index++) {
        __be16 key;
        keys[index] = ibv_query_pkey(context, port->number, index, &key) ? 0 : be16toh(key);
    }
    return (size_t)count;
}

int ferry_probe_pkey_index(struct ibv_context *context, const struct ferry_verbs_port *port)
{
    uint16_t keys[MOST_PKEYS];
    size_t count = read_pkeys(context, port, keys);
    for (size_t index = 0; index < count; index++)
        if (keys[index] == port->pkey)
            return (int)index;
    return port->fabric == FERRY_FABRIC_INFINIBAND ? -1 : 0;
}

static enum ferry_fabric fabric_of(const struct ibv_device *device, const struct ibv_port_attr *attributes)
{
    if (device->transport_type == IBV_TRANSPORT_IWARP)
        return FERRY_FABRIC_IWARP;
    if (device->transport_type != IBV_TRANSPORT_IB)
        return FERRY_FABRIC_OTHER;
    return attributes->link_layer == IBV_LINK_LAYER_ETHERNET ? FERRY_FABRIC_ROCE : FERRY_FABRIC_INFINIBAND;
}

static struct ferry_verbs_port *add_port(struct ferry_verbs_survey *survey, struct ibv_device *device,
                                         uint8_t number)
{
    struct ferry_verbs_port *ports = reallocarray(survey->ports, survey->port_count + 1, sizeof *ports);
    if (!ports)
        return NULL;
    survey->ports = ports;
    struct ferry_verbs_port *port = &ports[survey->port_count++];
    *port = (struct ferry_verbs_port){
        .number = number, .fabric = FERRY_FABRIC_OTHER, .numa_node = ferry_system_numa_node(device)};
    snprintf(port->device_name, sizeof port->device_name, "%s", ibv_get_device_name(device));
    snprintf(port->name, sizeof port->name, "%.40s:%u", ibv_get_device_name(device), number);
    return port;
}

static bool probe_port(struct ibv_context *context, struct ferry_verbs_port *port,
                       const struct ferry_verbs_settings *settings)
{
    uint16_t keys[MOST_PKEYS];
    int error = ibv_query_port(context, port->number, &port->attributes);
    if (error) {
        ferry_port_reject(port, FERRY_PORT_UNSUITABLE, "ibv_query_port failed (%s); see the kernel's log",
                          strerror(error));
        return true;
    }
    port->fabric = fabric_of(context->device, &port->attributes);
    port->megabits = ferry_port_megabits(&port->attributes);
    if (!read_gids(context, port))
        return false;
    if (ferry_port_admit(port, settings) && ferry_port_choose_gid(port, settings))
        ferry_port_choose_pkey(port, settings, keys, read_pkeys(context, port, keys));
    return true;
}

static bool probe_device(struct ferry_verbs_survey *survey, struct ibv_device *device,
                         const struct ferry_verbs_settings *settings)
{
    struct ibv_device_attr attributes;
    struct ibv_context *context = ibv_open_device(device);
    int error = context ? ibv_query_device(context, &attributes) : errno;
    bool is_usable = context && !error, has_memory = true;
    for (unsigned number = 1; has_memory && number <= (is_usable ? attributes.phys_port_cnt : 1); number++) {
        struct ferry_verbs_port *port = add_port(survey, device, (uint8_t)number);
        if (!port) {
            has_memory = false;
        } else if (!is_usable) {
            ferry_port_reject(port, FERRY_PORT_UNSUITABLE,
                              "cannot open and query the device (%s); check the rights on /dev/infiniband",
                              strerror(error));
        } else {
            port->device = attributes;
            has_memory = probe_port(context, port, settings);
        }
    }
    if (context)
        ibv_close_device(context);
    return has_memory;
}

bool ferry_probe_ports(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    bool has_memory = true;
    if (!devices && errno != ENOSYS)
        ferry_because(survey->why, "cannot list the RDMA devices (%s)", strerror(errno));
    else
        ferry_because(survey->why, "there is no RDMA device");
    if (!devices)
        return true;
    for (struct ibv_device **device = devices; *device && has_memory; device++)
        has_memory = probe_device(survey, *device, settings);
    ibv_free_device_list(devices);
    return has_memory;
}

/* Only rdmacm knows which port serves an IPoIB or iWARP address, and it tells by binding to it. */
static bool binds_to(struct rdma_event_channel *channel, const struct in6_addr *ip,
                     const struct ferry_verbs_port *port)
{
    union ferry_socket_address address;
    struct rdma_cm_id *id;
    if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
        return false;
    ferry_ip_to_socket(ip, 0, &address);
    bool binds = !rdma_bind_addr(id, &address.any) && id->verbs && id->port_num == port->number &&
                 !strcmp(ibv_get_device_name(id->verbs->device), port->device_name);
    rdma_destroy_id(id);
    return binds;
}

size_t ferry_probe_addresses(const struct ferry_verbs_port *port, const struct ferry_interface *all,
                             size_t count, struct ferry_interface *own)
{
    bool is_roce = port->fabric == FERRY_FABRIC_ROCE;
    struct rdma_event_channel *channel = is_roce ? NULL : rdma_create_event_channel();
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!ferry_ip_is_public(&all[i].ip))
            continue;
        if (is_roce ? !memcmp(all[i].ip.s6_addr, port->gid.gid.raw, sizeof all[i].ip)
                    : channel && binds_to(channel, &all[i].ip, port))
            own[found++] = all[i];
    }
    if (channel)
        rdma_destroy_event_channel(channel);
    return found;
}
