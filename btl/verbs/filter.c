/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/filter.h"

#include <string.h>

/* The port is 0 if the item means all of a device's. */
static bool parse_port(struct ferry_text item, struct ferry_text *device, int64_t *port)
{
    *device = ferry_text_cut(&item, ':');
    *port = 0;
    return device->length && (!item.length || (ferry_text_number(item, port) && *port >= 1 && *port <= 255));
}

bool ferry_check_port_list(const char *text, char *why)
{
    struct ferry_text rest = ferry_text_of(text), item, device;
    int64_t port;
    while (ferry_text_next(&rest, ',', &item))
        if (!parse_port(item, &device, &port))
            return ferry_because(why, "devices or ports counted from 1, such as mlx5_0,mlx5_1:2");
    return true;
}

bool ferry_item_names_port(struct ferry_text item, const struct ferry_verbs_port *port)
{
    struct ferry_text device;
    int64_t number;
    return parse_port(item, &device, &number) && ferry_text_is(device, port->device_name) &&
           (!number || number == port->number);
}

bool ferry_list_names_port(const char *list, const struct ferry_verbs_port *port)
{
    struct ferry_text rest = ferry_text_of(list), item;
    while (ferry_text_next(&rest, ',', &item))
        if (ferry_item_names_port(item, port))
            return true;
    return false;
}

bool ferry_check_subnet_list(const char *text, char *why)
{
    struct ferry_text rest = ferry_text_of(text), item;
    struct in6_addr subnet;
    unsigned bits;
    while (ferry_text_next(&rest, ',', &item))
        if (!ferry_ip_parse_subnet(item, &subnet, &bits))
            return ferry_because(why, "subnets, such as 192.0.2.0/24,2001:db8::/32");
    return true;
}

bool ferry_list_holds_ip(const char *list, const struct in6_addr *ip)
{
    struct ferry_text rest = ferry_text_of(list), item;
    struct in6_addr subnet;
    unsigned bits;
    while (ferry_text_next(&rest, ',', &item))
        if (ferry_ip_parse_subnet(item, &subnet, &bits) && ferry_ip_shares_prefix(&subnet, ip, bits))
            return true;
    return false;
}

bool ferry_settings_allow_ip(const struct ferry_verbs_settings *settings, const struct in6_addr *ip)
{
    return (!*settings->ipaddr_include || ferry_list_holds_ip(settings->ipaddr_include, ip)) &&
           !ferry_list_holds_ip(settings->ipaddr_exclude, ip);
}

struct meaning {
    const char *word;
    unsigned bits;
};

/* The union of what the listed words mean, or 0 if one is unknown. `meanings` ends with a null word. */
static unsigned bits_of(const char *list, const struct meaning *meanings)
{
    struct ferry_text rest = ferry_text_of(list), item;
    unsigned bits = 0;
    while (ferry_text_next(&rest, ',', &item)) {
        const struct meaning *meaning = meanings;
        while (meaning->word && !ferry_text_is(item, meaning->word))
            meaning++;
        if (!meaning->word)
            return 0;
        bits |= meaning->bits;
    }
    return bits;
}

static const struct meaning managers[] = {
    {"rdmacm", FERRY_RDMACM}, {"udcm", FERRY_UDCM}, {"socket", FERRY_SOCKET}, {NULL, 0}};

bool ferry_check_manager_list(const char *text, char *why)
{
    return bits_of(text, managers) || ferry_because(why, "some of rdmacm, udcm and socket");
}

unsigned ferry_settings_managers(const struct ferry_verbs_settings *settings)
{
    unsigned included =
        *settings->cpc_include ? bits_of(settings->cpc_include, managers) : FERRY_ALL_MANAGERS;
    return included & ~bits_of(settings->cpc_exclude, managers);
}

enum {
    ROCE = 1 << FERRY_FABRIC_ROCE,
    IB_TRANSPORT = 1 << FERRY_FABRIC_INFINIBAND | ROCE,
    IWARP = 1 << FERRY_FABRIC_IWARP,
};

static const struct meaning device_types[] = {{"all", ~0U},
                                              {"infiniband", IB_TRANSPORT},
                                              {"ib", IB_TRANSPORT},
                                              {"roce", ROCE},
                                              {"iwarp", IWARP},
                                              {"iw", IWARP},
                                              {NULL, 0}};

bool ferry_check_device_type(const char *text, char *why)
{
    return bits_of(text, device_types) || ferry_because(why, "infiniband, roce, iwarp or all");
}

bool ferry_settings_allow_fabric(const struct ferry_verbs_settings *settings, enum ferry_fabric fabric)
{
    return bits_of(settings->device_type, device_types) >> fabric & 1;
}

int ferry_parse_mtu(struct ferry_text text)
{
    int64_t number;
    if (!ferry_text_number(text, &number))
        return -1;
    for (int code = IBV_MTU_256; code <= IBV_MTU_4096; code++)
        if (number == code || number == 128 << code)
            return code;
    return number ? -1 : 0;
}

bool ferry_check_mtu(const char *text, char *why)
{
    struct ferry_text rest = ferry_text_of(text), value = ferry_text_cut(&rest, ',');
    return (!rest.length && ferry_parse_mtu(value) >= 0) ||
           ferry_because(why, "256, 512, 1k, 2k or 4k, or a code from 1 to 5, or 0");
}
