/* SPDX-License-Identifier: BSD-3-Clause */
/* The network interfaces of a modelled host: loopback, one on no adapter, and one for each port with an
 * address. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>

#include "test/model/fabric/objects.h"

struct interface {
    struct ifaddrs entry;
    struct sockaddr_in address, mask;
    char name[IF_NAMESIZE];
};

static struct interface *describe(struct interface *interface, const char *name, unsigned index,
                                  in_addr_t address, unsigned flags)
{
    snprintf(interface->name, sizeof(interface->name), "%s%u", name, index % 100);
    interface->address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = address};
    interface->mask = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(0xffff0000)};
    interface->entry = (struct ifaddrs){.ifa_next = &interface[1].entry,
                                        .ifa_name = interface->name,
                                        .ifa_flags = IFF_UP | flags,
                                        .ifa_addr = (struct sockaddr *)&interface->address,
                                        .ifa_netmask = (struct sockaddr *)&interface->mask};
    return interface + 1;
}

int getifaddrs(struct ifaddrs **ifap)
{
    struct fabric_host *host = fabric_world.current->host;
    const struct fabric_port *port;

    if (fabric_call_fails(__func__)) {
        errno = ENOMEM;
        return -1;
    }
    struct interface *list = fabric_alloc((host->port_count + 2) * sizeof(*list));
    struct interface *next = describe(list, "lo", 0, htonl(INADDR_LOOPBACK), IFF_LOOPBACK | IFF_RUNNING);

    next = describe(next, "mgmt", 0, htonl(0xc6120001U + host->index), IFF_RUNNING);
    for (unsigned i = 0; (port = fabric_host_port(host, i)); i++)
        if (fabric_port_has_ip(port))
            next = describe(next, "net", i, fabric_port_ip(port).s_addr, port->down ? 0 : IFF_RUNNING);
    next[-1].entry.ifa_next = NULL;
    fabric_world.current->held[FABRIC_INTERFACE_LIST]++;
    *ifap = &list->entry;
    return 0;
}

void freeifaddrs(struct ifaddrs *ifa)
{
    fabric_world.current->held[FABRIC_INTERFACE_LIST]--;
    fabric_free(ifa);
}
