/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/listener.h"

#include "btl/verbs/adapter.h"
#include "btl/verbs/filter.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Higher is better, and 0 will not do. */
static int merit_of(const struct ferry_interface *interface, const char *allowed, const struct in6_addr *own)
{
    if (IN6_IS_ADDR_LINKLOCAL(&interface->ip) || (*allowed && !ferry_text_lists(allowed, interface->name) &&
                                                  !ferry_list_holds_ip(allowed, &interface->ip)))
        return 0;
    return 1 + ferry_ip_is_v4(&interface->ip) + 2 * ferry_ip_is_public(&interface->ip) +
           4 * IN6_ARE_ADDR_EQUAL(&interface->ip, own);
}

bool ferry_listener_choose_ip(const struct ferry_verbs_settings *settings, const struct in6_addr *own,
                              const struct ferry_interface *interfaces, size_t count, struct in6_addr *ip)
{
    int best = 0;
    for (size_t i = 0; i < count; i++) {
        int merit = merit_of(&interfaces[i], settings->connect_socket_if, own);
        if (merit > best) {
            best = merit;
            *ip = interfaces[i].ip;
        }
    }
    return best;
}

static int listen_on(const struct in6_addr *ip, uint16_t *port)
{
    union ferry_socket_address address;
    socklen_t length = ferry_ip_to_socket(ip, *port, &address);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), yes = 1;
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) || bind(fd, &address.any, length) ||
        listen(fd, SOMAXCONN) || getsockname(fd, &address.any, &length)) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    *port = ntohs(ferry_ip_is_v4(ip) ? address.v4.sin_port : address.v6.sin6_port);
    return fd;
}

int ferry_listener_open(const struct ferry_verbs_settings *settings, const struct in6_addr *ip,
                        uint16_t *port, char *why)
{
    int first = (int)settings->connect_socket_port_min;
    int last = first ? FERRY_MIN(first + (int)settings->connect_socket_port_range - 1, UINT16_MAX) : 0;
    for (int next = first; next <= last; next++) {
        *port = (uint16_t)next;
        int fd = listen_on(ip, port);
        if (fd >= 0)
            return fd;
        if (errno != EADDRINUSE || !first) {
            ferry_call_failed(why, "listening on TCP", errno);
            return -1;
        }
    }
    ferry_because(why, "TCP ports %d to %d are all taken; widen btl_ferry_connect_socket_port_range", first,
                  last);
    errno = EADDRINUSE;
    return -1;
}
