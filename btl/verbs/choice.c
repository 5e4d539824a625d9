/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/choice.h"

#include "btl/verbs/address.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *ferry_fabric_name(enum ferry_fabric fabric)
{
    static const char *const names[] = {"InfiniBand", "RoCE", "iWARP"};
    return fabric < FERRY_COUNT_OF(names) ? names[fabric] : "other";
}

const char *ferry_gid_type_name(uint32_t type)
{
    return type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1" : "IB";
}

bool ferry_port_reject(struct ferry_verbs_port *port, enum ferry_port_verdict verdict, const char *format,
                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(port->why, sizeof port->why, format, arguments);
    va_end(arguments);
    port->verdict = verdict;
    return false;
}

bool ferry_port_admit(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings)
{
    if (*settings->if_include && !ferry_list_names_port(settings->if_include, port))
        return ferry_port_reject(port, FERRY_PORT_EXCLUDED, "not in btl_ferry_if_include");
    if (ferry_list_names_port(settings->if_exclude, port))
        return ferry_port_reject(port, FERRY_PORT_EXCLUDED, "in btl_ferry_if_exclude");
    if (!ferry_settings_allow_fabric(settings, port->fabric))
        return ferry_port_reject(port, FERRY_PORT_EXCLUDED, "%s is not the btl_ferry_device_type",
                                 ferry_fabric_name(port->fabric));
    if (port->fabric == FERRY_FABRIC_OTHER || port->device.max_qp_rd_atom < 1 ||
        port->device.max_qp_init_rd_atom < 1)
        return ferry_port_reject(port, FERRY_PORT_UNSUITABLE,
                                 "the device has no reliable connections; use another transport for it");
    if (port->attributes.state == IBV_PORT_INIT || port->attributes.state == IBV_PORT_ARMED)
        return ferry_port_reject(port, FERRY_PORT_DOWN, "the port is not active yet; start a subnet manager");
    if (port->attributes.state != IBV_PORT_ACTIVE)
        return ferry_port_reject(port, FERRY_PORT_DOWN,
                                 "the port is down; check its cable and its interface");
    return true;
}

/* On RoCE a GID is an IP address. Higher is more routable. */
static int merit_of(const struct ferry_verbs_gid *gid)
{
    struct in6_addr ip = ferry_gid_as_ip(&gid->gid);
    int scope = ferry_ip_is_v4(&ip) ? 3 : ferry_ip_is_public(&ip) ? 2 : 1;
    return gid->type == IBV_GID_TYPE_ROCE_V2 ? 3 + scope : scope;
}

/* Excluding a port's addresses must not leave it to be used by its link-local one. */
static bool may_use(const struct ferry_verbs_gid *gid, const struct ferry_verbs_settings *settings,
                    bool has_public)
{
    struct in6_addr ip = ferry_gid_as_ip(&gid->gid);
    if (*settings->ipaddr_exclude && has_public && !ferry_ip_is_public(&ip))
        return false;
    return ferry_settings_allow_ip(settings, &ip);
}

static const struct ferry_verbs_gid *best_roce_gid(const struct ferry_verbs_port *port,
                                                   const struct ferry_verbs_settings *settings)
{
    const struct ferry_verbs_gid *best = NULL, *end = port->gids + port->gid_count;
    bool has_public = false;
    for (const struct ferry_verbs_gid *gid = port->gids; gid < end; gid++) {
        struct in6_addr ip = ferry_gid_as_ip(&gid->gid);
        has_public |= ferry_ip_is_public(&ip);
    }
    for (const struct ferry_verbs_gid *gid = port->gids; gid < end; gid++)
        if (may_use(gid, settings, has_public) && (!best || merit_of(gid) > merit_of(best)))
            best = gid;
    return best;
}

static bool reject_by_address(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings)
{
    return ferry_port_reject(port, FERRY_PORT_EXCLUDED, "btl_ferry_ipaddr_%s leaves it no address",
                             *settings->ipaddr_include ? "include" : "exclude");
}

bool ferry_port_choose_gid(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings)
{
    const struct ferry_verbs_gid *gid = NULL;
    if (port->fabric == FERRY_FABRIC_IWARP)
        return true;
    if (!port->gid_count)
        return ferry_port_reject(port, FERRY_PORT_NO_ADDRESS,
                                 "it has no GID; give its interface an IP address");
    if (settings->gid_index < 0) {
        gid = port->fabric == FERRY_FABRIC_ROCE ? best_roce_gid(port, settings) : port->gids;
        if (!gid)
            return reject_by_address(port, settings);
    }
    for (unsigned i = 0; i < port->gid_count; i++)
        if (port->gids[i].index == settings->gid_index)
            gid = &port->gids[i];
    if (!gid)
        return ferry_port_reject(port, FERRY_PORT_MISMATCH,
                                 "it has no GID at index %d; unset btl_ferry_gid_index, or see ferry_info",
                                 (int)settings->gid_index);
    port->gid = *gid;
    return true;
}

/* Higher is better, and 0 will not do. Of equals the first is the administrator's choice. The default
 * partition gets no preference, since often only the hosts that manage the fabric are full members of it. */
static int merit_of_pkey(uint16_t key, unsigned wanted)
{
    unsigned partition = key & FERRY_PKEY_PARTITION;
    if (!partition || (wanted && partition != wanted))
        return 0;
    return key & FERRY_PKEY_FULL_MEMBER ? 2 : 1;
}

bool ferry_port_choose_pkey(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings,
                            const uint16_t *keys, size_t count)
{
    unsigned wanted = (unsigned)settings->pkey & FERRY_PKEY_PARTITION;
    int best = 0;
    port->pkey = UINT16_MAX;
    if (port->fabric != FERRY_FABRIC_INFINIBAND)
        return true;
    for (size_t i = 0; i < count; i++) {
        if (merit_of_pkey(keys[i], wanted) <= best)
            continue;
        best = merit_of_pkey(keys[i], wanted);
        port->pkey = keys[i];
        port->pkey_index = (uint16_t)i;
    }
    if (!best && wanted)
        return ferry_port_reject(port, FERRY_PORT_MISMATCH,
                                 "it is not in partition %#x; check btl_ferry_pkey", wanted);
    return best ||
           ferry_port_reject(port, FERRY_PORT_NO_ADDRESS, "it is in no partition; check the subnet manager");
}

bool ferry_port_choose_ip(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings,
                          const struct ferry_interface *own, size_t count)
{
    const struct ferry_interface *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (ferry_settings_allow_ip(settings, &own[i].ip) &&
            (!best || ferry_ip_is_v4(&own[i].ip) > ferry_ip_is_v4(&best->ip)))
            best = &own[i];
    if (best) {
        port->ip = best->ip;
        port->ip_prefix = best->prefix;
        memcpy(port->interface, best->name, sizeof port->interface);
    } else if (count || *settings->ipaddr_include) {
        return reject_by_address(port, settings);
    } else if (port->fabric == FERRY_FABRIC_IWARP) {
        return ferry_port_reject(
            port, FERRY_PORT_NO_ADDRESS,
            "rdmacm finds no IP address for it; give its interface one, and load rdma_ucm");
    }
    return true;
}

unsigned ferry_port_managers(const struct ferry_verbs_port *port)
{
    unsigned by_hand = port->fabric == FERRY_FABRIC_IWARP ? 0 : FERRY_UDCM | FERRY_SOCKET;
    return by_hand | (ferry_ip_is_set(&port->ip) ? FERRY_RDMACM : 0U);
}

bool ferry_port_check_managers(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings)
{
    if (ferry_port_managers(port) & ferry_settings_managers(settings))
        return true;
    return ferry_port_reject(port, FERRY_PORT_MISMATCH, "btl_ferry_cpc_%s leaves no connection manager%s",
                             *settings->cpc_include ? "include" : "exclude",
                             port->fabric == FERRY_FABRIC_IWARP ? ": iWARP needs rdmacm"
                             : ferry_ip_is_set(&port->ip)       ? ""
                                                                : ": rdmacm needs an IP address on the port");
}

/* Width and speed are each one bit of a mask. */
uint32_t ferry_port_megabits(const struct ibv_port_attr *attributes)
{
    static const uint32_t lanes[] = {1, 4, 8, 12, 2};
    static const uint32_t per_lane[] = {2000, 4000, 8000, 10000, 13636, 25000, 50000, 100000};
    unsigned width = (unsigned)ffs(attributes->active_width), speed = (unsigned)ffs(attributes->active_speed);
    return (width && width <= FERRY_COUNT_OF(lanes) ? lanes[width - 1] : 1) * per_lane[speed ? speed - 1 : 0];
}

static int compare(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

/* A port at an unknown distance counts as far. */
static int compare_ports(const void *first, const void *second)
{
    const struct ferry_verbs_port *one = first, *other = second;
    int order = compare(one->verdict != FERRY_PORT_CHOSEN, other->verdict != FERRY_PORT_CHOSEN);
    if (!order && one->verdict == FERRY_PORT_CHOSEN) {
        order = compare(one->distance - 1, other->distance - 1);
        order = order ? order : compare(other->megabits, one->megabits);
        order = order ? order : compare(one->fabric, other->fabric);
    }
    return order ? order : strverscmp(one->name, other->name);
}

/* The port that came nearest to being used has the most useful reason. */
static void explain(struct ferry_verbs_survey *survey)
{
    const struct ferry_verbs_port *nearest = survey->ports;
    for (unsigned i = 1; i < survey->port_count; i++)
        if (survey->ports[i].verdict > nearest->verdict)
            nearest = &survey->ports[i];
    ferry_because(survey->why, "%s: %s", nearest->name, nearest->why);
}

void ferry_survey_choose(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings)
{
    unsigned most = settings->max_btls < 0 ? FERRY_MAX_RAILS : (unsigned)settings->max_btls;
    qsort(survey->ports, survey->port_count, sizeof *survey->ports, compare_ports);
    for (unsigned i = 0; i < survey->port_count && survey->ports[i].verdict == FERRY_PORT_CHOSEN; i++) {
        if (i >= most) {
            ferry_port_reject(&survey->ports[i], FERRY_PORT_SPARE,
                              "a rank uses at most %u (btl_ferry_max_btls)", most);
            continue;
        }
        ferry_because(survey->ports[i].why,
                      i ? "a further rail" : "the nearest and fastest port that is usable");
        survey->chosen_count++;
    }
    if (!survey->chosen_count)
        explain(survey);
}
