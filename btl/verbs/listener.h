/* SPDX-License-Identifier: BSD-3-Clause */
/* The TCP socket on which the socket manager listens. */
#ifndef FERRY_BTL_VERBS_LISTENER_H
#define FERRY_BTL_VERBS_LISTENER_H

#include "btl/verbs/system.h"

/* The first address that btl_ferry_connect_socket_if allows; or else the port's own, a public one, loopback.
 */
bool ferry_listener_choose_ip(const struct ferry_verbs_settings *settings, const struct in6_addr *own,
                              const struct ferry_interface *interfaces, size_t count, struct in6_addr *ip);

/* Returns a non-blocking socket on the first free port of the range, or -1 with errno and `why`. */
int ferry_listener_open(const struct ferry_verbs_settings *settings, const struct in6_addr *ip,
                        uint16_t *port, char *why);

#endif
