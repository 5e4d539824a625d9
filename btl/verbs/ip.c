/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/ip.h"

#include <arpa/inet.h>
#include <string.h>

enum { IPV4_AT = 12 };

static struct in6_addr mapped(struct in_addr v4)
{
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&ip.s6_addr[IPV4_AT], &v4, sizeof v4);
    return ip;
}

bool ferry_ip_is_public(const struct in6_addr *ip)
{
    if (ferry_ip_is_v4(ip))
        return ip->s6_addr[IPV4_AT] != IN_LOOPBACKNET;
    return ferry_ip_is_set(ip) && !IN6_IS_ADDR_LOOPBACK(ip) && !IN6_IS_ADDR_LINKLOCAL(ip);
}

bool ferry_ip_shares_prefix(const struct in6_addr *one, const struct in6_addr *other, unsigned bits)
{
    bits = FERRY_MIN(bits, FERRY_IP_BITS);
    unsigned bytes = bits / 8, rest = bits % 8;
    if (ferry_ip_is_v4(one) != ferry_ip_is_v4(other) || memcmp(one->s6_addr, other->s6_addr, bytes))
        return false;
    return !rest || !((one->s6_addr[bytes] ^ other->s6_addr[bytes]) >> (8 - rest));
}

bool ferry_ip_parse_subnet(struct ferry_text text, struct in6_addr *ip, unsigned *bits)
{
    char written[FERRY_IP_TEXT_SIZE] = "";
    bool has_length = memchr(text.start, '/', text.length);
    struct ferry_text address = ferry_text_cut(&text, '/');
    struct in_addr v4;
    if (address.length >= sizeof written)
        return false;
    memcpy(written, address.start, address.length);
    if (inet_pton(AF_INET, written, &v4) == 1)
        *ip = mapped(v4);
    else if (inet_pton(AF_INET6, written, ip) != 1)
        return false;

    unsigned implied = strchr(written, ':') ? 0 : FERRY_IPV4_MAPPED_BITS;
    int64_t length = FERRY_IP_BITS - implied;
    if (has_length && (!ferry_text_number(text, &length) || length < 0 || length > FERRY_IP_BITS - implied))
        return false;
    *bits = implied + (unsigned)length;
    return true;
}

const char *ferry_ip_show(const struct in6_addr *ip, char *text)
{
    if (ferry_ip_is_v4(ip))
        inet_ntop(AF_INET, &ip->s6_addr[IPV4_AT], text, FERRY_IP_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, ip, text, FERRY_IP_TEXT_SIZE);
    return text;
}

socklen_t ferry_ip_to_socket(const struct in6_addr *ip, uint16_t port, union ferry_socket_address *address)
{
    memset(address, 0, sizeof *address);
    if (!ferry_ip_is_v4(ip)) {
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *ip};
        return sizeof address->v6;
    }
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(port);
    memcpy(&address->v4.sin_addr, &ip->s6_addr[IPV4_AT], sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

bool ferry_ip_from_socket(const struct sockaddr *address, struct in6_addr *ip)
{
    if (address && address->sa_family == AF_INET)
        *ip = mapped(((const struct sockaddr_in *)(const void *)address)->sin_addr);
    else if (address && address->sa_family == AF_INET6)
        *ip = ((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    else
        return false;
    return true;
}
