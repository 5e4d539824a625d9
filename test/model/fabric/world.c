/* SPDX-License-Identifier: BSD-3-Clause */
/* Hosts, adapters and processes. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "test/model/fabric/world.h"

#define SHARED_DESCRIPTORS 64

struct fabric_world fabric_world;

/* The nth descriptor of every process is the same eventfd, so thousands of processes fit any file limit. */
static int descriptors[SHARED_DESCRIPTORS];
static unsigned descriptor_count;

void fabric_reset(uint64_t seed)
{
    while (descriptor_count)
        close(descriptors[--descriptor_count]);
    fabric_free_all();
    fabric_world = (struct fabric_world){.now = FABRIC_SECOND};
    STAILQ_INIT(&fabric_world.stirred);
    fabric_schedule_reset(seed);
    fabric_faults_reset();
    fabric_verdict_reset();
}

struct fabric_descriptor fabric_descriptor_open(struct fabric_process *process)
{
    unsigned index = process->descriptors++ % SHARED_DESCRIPTORS;

    if (index == descriptor_count)
        descriptors[descriptor_count++] = eventfd(0, EFD_CLOEXEC);
    return (struct fabric_descriptor){.fd = descriptors[index]};
}

int fabric_descriptor_empty(struct fabric_descriptor *descriptor, struct fabric_process *process,
                            const char *call)
{
    if (!descriptor->seen_nonblocking && !(fcntl(descriptor->fd, F_GETFL) & O_NONBLOCK))
        fabric_breach(process, FABRIC_RULE_BLOCKING_READ, "%s", call);
    descriptor->seen_nonblocking = true;
    errno = EAGAIN;
    return -1;
}

struct fabric_host *fabric_add_host(void)
{
    struct fabric_host *host = fabric_alloc(sizeof(*host));

    host->index = fabric_world.host_count++;
    return host;
}

static void name_device(struct fabric_adapter *adapter)
{
    struct ibv_device *device = &adapter->device;
    enum fabric_wire wire = adapter->profile->wire;

    device->node_type = wire == FABRIC_IWARP ? IBV_NODE_RNIC : IBV_NODE_CA;
    device->transport_type = wire == FABRIC_IWARP ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    if (wire == FABRIC_DATAGRAMS_ONLY) {
        device->node_type = IBV_NODE_UNSPECIFIED;
        device->transport_type = IBV_TRANSPORT_UNSPECIFIED;
    }
    snprintf(device->name, sizeof(device->name), "%s_%u", adapter->profile->name, adapter->index);
    snprintf(device->dev_name, sizeof(device->dev_name), "uverbs%u", adapter->index);
    snprintf(device->ibdev_path, sizeof(device->ibdev_path), "/nonexistent/%s_%u", adapter->profile->name,
             adapter->index);
}

struct fabric_port *fabric_add_adapter(struct fabric_host *host, const struct fabric_adapter_spec *spec)
{
    struct fabric_adapter *adapter = fabric_alloc(sizeof(*adapter));

    assert(host->adapter_count < FABRIC_MAX_ADAPTERS && spec->ports <= 2);
    adapter->host = host;
    adapter->profile = spec->profile;
    adapter->spec = *spec;
    adapter->spec.ports = spec->ports ? spec->ports : 1;
    adapter->spec.mtu = spec->mtu ? spec->mtu : spec->profile->mtu;
    adapter->index = host->adapter_count++;
    host->adapters[adapter->index] = adapter;
    name_device(adapter);
    for (unsigned i = 0; i < adapter->spec.ports; i++) {
        struct fabric_port *port = &adapter->ports[i];

        port->adapter = adapter;
        port->id = fabric_table_add(&fabric_world.ports, port);
        port->ifindex = 2 + host->port_count++;
        port->number = (uint8_t)(i + 1);
        port->network = spec->network[i];
    }
    return adapter->ports;
}

struct fabric_port *fabric_host_port(const struct fabric_host *host, unsigned index)
{
    for (unsigned i = 0; i < host->adapter_count; i++) {
        if (index < host->adapters[i]->spec.ports)
            return &host->adapters[i]->ports[index];
        index -= host->adapters[i]->spec.ports;
    }
    return NULL;
}

struct fabric_process *fabric_add_process(struct fabric_host *host)
{
    struct fabric_process *process = fabric_alloc(sizeof(*process));

    process->host = host;
    process->index = fabric_world.process_count++;
    process->memlock_limit = SIZE_MAX;
    return process;
}

void fabric_enter(struct fabric_process *process)
{
    fabric_world.current = process;
}

unsigned fabric_process_index(const struct fabric_process *process)
{
    return process->index;
}

void fabric_stir(struct fabric_process *process)
{
    if (process->stirred)
        return;
    process->stirred = true;
    STAILQ_INSERT_TAIL(&fabric_world.stirred, process, stirred_link);
}

struct fabric_process *fabric_take_stirred(void)
{
    struct fabric_process *process = STAILQ_FIRST(&fabric_world.stirred);

    if (process) {
        STAILQ_REMOVE_HEAD(&fabric_world.stirred, stirred_link);
        process->stirred = false;
    }
    return process;
}

bool fabric_would_wake(const struct fabric_process *process)
{
    return process->unread_events > 0;
}
