/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses of both families in one form: IPv6, with IPv4 mapped into it. All zeros is no address. */
#ifndef FERRY_BTL_VERBS_IP_H
#define FERRY_BTL_VERBS_IP_H

#include "opal/base/text.h"

#include <netinet/in.h>

enum { FERRY_IP_BITS = 128, FERRY_IPV4_MAPPED_BITS = 96, FERRY_IP_TEXT_SIZE = INET6_ADDRSTRLEN };

union ferry_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static inline bool ferry_ip_is_set(const struct in6_addr *ip)
{
    return !IN6_IS_ADDR_UNSPECIFIED(ip);
}

static inline bool ferry_ip_is_v4(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip);
}

/* Neither loopback nor IPv6 link-local: it means the same on another host. */
bool ferry_ip_is_public(const struct in6_addr *ip);
bool ferry_ip_shares_prefix(const struct in6_addr *one, const struct in6_addr *other, unsigned bits);

/* "192.0.2.0/24", "2001:db8::/32", or a bare address. */
bool ferry_ip_parse_subnet(struct ferry_text text, struct in6_addr *ip, unsigned *bits);
/* Returns `text`, which holds FERRY_IP_TEXT_SIZE. */
const char *ferry_ip_show(const struct in6_addr *ip, char *text);

/* Returns the length of the socket address. */
socklen_t ferry_ip_to_socket(const struct in6_addr *ip, uint16_t port, union ferry_socket_address *address);
/* False for another family. */
bool ferry_ip_from_socket(const struct sockaddr *address, struct in6_addr *ip);

#endif
