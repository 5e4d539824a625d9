/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening an interface adapter, and what it says about itself. */
#include "btl/dat/rail.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_READ_DEPTH = 16,
    LEAST_SEND_DEPTH = 4,
    EVENTS_FOR_EACH_RANK = 16,
    SPARE_EVENTS = 1024,      /* for spawned peers */
    NOMINAL_MEGABITS = 10000, /* DAT does not give a port's speed */
};

struct attributes {
    DAT_IA_ATTR adapter;
    DAT_PROVIDER_ATTR provider;
};

uint32_t ferry_dat_event_depth(uint32_t ranks)
{
    return SPARE_EVENTS + FERRY_MIN(ranks, UINT16_MAX) * EVENTS_FOR_EACH_RANK;
}

static DAT_RETURN query(const struct ferry_dat_rail *rail, struct attributes *attributes)
{
    DAT_EVD_HANDLE alarms;
    return rail->library.ia_query(rail->adapter, &alarms, DAT_IA_FIELD_ALL, &attributes->adapter,
                                  DAT_PROVIDER_FIELD_ALL, &attributes->provider);
}

/* The values are good only until the next query. */
static const char *named(const struct attributes *attributes, const char *name, const char *fallback)
{
    for (DAT_COUNT at = 0; at < attributes->provider.num_provider_specific_attr; at++) {
        const DAT_NAMED_ATTR *attribute = &attributes->provider.provider_specific_attr[at];
        if (strcmp(attribute->name, name) == 0 && attribute->value)
            return attribute->value;
    }
    return fallback;
}

static bool affirms(const struct attributes *attributes, const char *name, const char *fallback)
{
    return strcmp(named(attributes, name, fallback), "TRUE") == 0;
}

static bool is_active(const struct attributes *attributes)
{
    return strcmp(named(attributes, "DAT_IB_PORT_STATUS", "ACTIVE"), "ACTIVE") == 0;
}

void ferry_dat_query_port(struct ferry_dat_rail *rail)
{
    struct attributes attributes = {0};
    rail->rail.is_dead = query(rail, &attributes) != DAT_SUCCESS;
    rail->rail.is_up = !rail->rail.is_dead && is_active(&attributes);
}

static bool is_adequate(const struct attributes *attributes, char *why)
{
    const DAT_IA_ATTR *adapter = &attributes->adapter;
    const char *remedy = "Choose another adapter with btl_ferry_if_include";
    if (!is_active(attributes))
        return ferry_because(why, "its port is %s. Check the cable and the subnet manager",
                             named(attributes, "DAT_IB_PORT_STATUS", ""));
    if (attributes->provider.max_private_data_size < (DAT_COUNT)sizeof(struct ferry_dat_greeting))
        return ferry_because(why, "its provider carries only %d bytes of private data. %s",
                             attributes->provider.max_private_data_size, remedy);
    if (!affirms(attributes, "DAT_IB_RDMA_READ", "TRUE") || adapter->max_rdma_read_per_ep_in < 1 ||
        adapter->max_rdma_read_per_ep_out < 1)
        return ferry_because(why, "its provider has no RDMA read. %s", remedy);
    if (adapter->max_dto_per_ep < LEAST_SEND_DEPTH * FERRY_DAT_REQUEST_SLACK || !adapter->max_message_size ||
        !adapter->max_rdma_size)
        return ferry_because(why, "its queues are too small. %s", remedy);
    return true;
}

static uint32_t netmask_of(struct in_addr address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces))
        return 0;
    uint32_t netmask = 0;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        const struct sockaddr_in *own = (const void *)at->ifa_addr, *mask = (const void *)at->ifa_netmask;
        if (own && mask && own->sin_family == AF_INET && own->sin_addr.s_addr == address.s_addr)
            netmask = mask->sin_addr.s_addr;
    }
    freeifaddrs(interfaces);
    return netmask;
}

static uint8_t traits_of(const struct ferry_dat_rail *rail, const struct attributes *attributes)
{
    if (attributes->adapter.extension_supported != DAT_EXTENSION_IB)
        return FERRY_DAT_IWARP;
    bool has_atomics = rail->library.extension_op && affirms(attributes, DAT_IB_ATTR_FETCH_AND_ADD, "") &&
                       affirms(attributes, DAT_IB_ATTR_CMP_AND_SWAP, "");
    return has_atomics ? FERRY_DAT_ATOMICS : 0;
}

static void fill_address(struct ferry_dat_rail *rail, const struct attributes *attributes)
{
    const DAT_IA_ATTR *adapter = &attributes->adapter;
    struct ferry_dat_address *address = &rail->address;
    DAT_COUNT read_depth = FERRY_MIN(adapter->max_rdma_read_per_ep_in, adapter->max_rdma_read_per_ep_out);
    address->magic = ferry_le32(FERRY_DAT_MAGIC);
    address->largest_piece = ferry_le32(FERRY_MIN(adapter->max_message_size, adapter->max_rdma_size));
    address->traits = traits_of(rail, attributes);
    address->read_depth = (uint8_t)FERRY_MIN(read_depth, MOST_READ_DEPTH);
    if (adapter->ia_address_ptr->sa_family == AF_INET) {
        memcpy(&address->socket, adapter->ia_address_ptr, sizeof address->socket.v4);
        address->netmask = netmask_of(address->socket.v4.sin_addr);
    } else {
        memcpy(&address->socket, adapter->ia_address_ptr, sizeof address->socket.v6);
    }
    snprintf(address->provider, sizeof address->provider, "%.7s",
             named(attributes, "DAT_IB_PROVIDER_NAME", ""));
    snprintf(address->name, sizeof address->name, "%.43s", rail->rail.name);
}

static bool learn(struct ferry_dat_rail *rail, char *why)
{
    DAT_PZ_HANDLE zone;
    DAT_RETURN status = rail->library.pz_create(rail->adapter, &zone);
    if (status != DAT_SUCCESS)
        return ferry_dat_blame(&rail->library, "dat_pz_create", status, why);
    rail->zone = zone;
    ferry_dat_keep_provider(zone);

    struct attributes attributes = {0};
    if ((status = query(rail, &attributes)) != DAT_SUCCESS)
        return ferry_dat_blame(&rail->library, "dat_ia_query", status, why);
    if (!is_adequate(&attributes, why))
        return false;
    fill_address(rail, &attributes);
    snprintf(rail->hardware, sizeof rail->hardware, "%.36s:%.8s", attributes.adapter.adapter_name,
             named(&attributes, "DAT_IB_PORT_NUMBER", "1"));
    rail->most_requests = (uint32_t)attributes.adapter.max_dto_per_ep;
    rail->most_events = (uint32_t)attributes.adapter.max_evd_qlen;
    rail->rail.needs_watchdog = ferry_dat_is_iwarp(rail);
    rail->rail.has_atomics = rail->address.traits & FERRY_DAT_ATOMICS;
    rail->domain.most_pins = (uint64_t)FERRY_MAX(attributes.adapter.max_lmrs, 0);
    return true;
}

struct ferry_dat_rail *ferry_dat_probe(const struct ferry_dat_library *library, DAT_PROVIDER_INFO *entry,
                                       const struct ferry_dat_plan *plan, bool *is_present, char *why)
{
    DAT_EVD_HANDLE alarms;
    DAT_IA_HANDLE adapter;
    DAT_RETURN status = ferry_dat_open_adapter(library, entry, (DAT_COUNT)ferry_dat_event_depth(plan->ranks),
                                               &alarms, &adapter);
    *is_present = status == DAT_SUCCESS;
    if (!*is_present) {
        ferry_dat_blame(library, "dat_ia_open", status, why);
        return NULL;
    }
    struct ferry_dat_rail *rail = malloc(sizeof *rail);
    if (!rail) {
        library->ia_close(adapter, DAT_CLOSE_ABRUPT_FLAG);
        ferry_because(why, "there is no memory for it");
        return NULL;
    }
    *rail =
        (struct ferry_dat_rail){.rail = {.megabits = NOMINAL_MEGABITS, .is_near = true, .is_up = true},
                                .domain = {.pin = ferry_dat_pin, .unpin = ferry_dat_unpin, .numa_node = -1},
                                .library = *library,
                                .log = plan->log,
                                .adapter = adapter,
                                .alarms = alarms};
    snprintf(rail->rail.name, sizeof rail->rail.name, "%.47s", entry->ia_name);
    memcpy(rail->domain.name, rail->rail.name, sizeof rail->domain.name);
    ferry_table_init(&rail->endpoints);
    ferry_list_init(&rail->newsworthy);
    ferry_list_init(&rail->retired);
    if (learn(rail, why))
        return rail;
    ferry_dat_free_rail(rail);
    return NULL;
}
