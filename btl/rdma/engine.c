/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing the engine. */
#include "btl/rdma/channel.h"
#include "btl/rdma/connect.h"
#include "btl/rdma/inbox.h"
#include "btl/rdma/link.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/receive.h"

#include <errno.h>
#include <string.h>

static void add_port(struct ferry_rdma *engine, struct ferry_rail *rail)
{
    struct ferry_port *port = &engine->ports[engine->port_count];
    *port = (struct ferry_port){.rail = rail, .engine = engine, .index = engine->port_count++};
    while (port->domain < engine->domain_count && engine->domains[port->domain] != rail->domain)
        port->domain++;
    if (port->domain == engine->domain_count)
        engine->domains[engine->domain_count++] = rail->domain;
    ferry_table_init(&port->receivers);
    ferry_list_init(&port->inbox.blocks);
    rail->upcalls = &ferry_engine_upcalls;
    rail->owner = port;
}

static void init(struct ferry_rdma *engine)
{
    ferry_table_init(&engine->peers);
    ferry_table_init(&engine->links);
    ferry_table_init(&engine->regions);
    ferry_list_init(&engine->rings);
    ferry_list_init(&engine->channels);
    ferry_list_init(&engine->starved);
    ferry_list_init(&engine->timers);
    ferry_list_init(&engine->fenced);
    ferry_queue_init(&engine->finished);
    engine->now = 1;
    engine->clock = engine->host.now(engine->host.context);
    engine->next_deadline = UINT64_MAX;
}

static bool open_port(struct ferry_port *port)
{
    struct ferry_block_plan probe = {
        .size = FERRY_CACHE_LINE, .domains = 1U << port->domain, .access = FERRY_ACCESS_REMOTE_READ};
    struct ferry_block_plan sink = {.size = FERRY_CACHE_LINE,
                                    .domains = probe.domains,
                                    .access = FERRY_ACCESS_LOCAL_WRITE,
                                    .is_read_target = true};
    if (!(port->probe = ferry_block_make(port->engine, &probe)) ||
        !(port->sink = ferry_block_make(port->engine, &sink)))
        return false;
    memset(port->probe->memory, 0, probe.size);
    return !port->rail->post_shared || ferry_inbox_open_shared(port);
}

static bool open_memory(struct ferry_rdma *engine, char *why)
{
    enum { LEAST_KIB_PER_RAIL = 128 };
    bool is_open = ferry_pools_open(engine);
    for (unsigned at = 0; is_open && at < engine->port_count; at++)
        is_open = open_port(&engine->ports[at]);
    return is_open ||
           ferry_because(why,
                         "%s: no memory can be pinned for the queues (%s). They need %u KiB, and the memlock "
                         "limit is %zu KiB. Raise 'ulimit -l'",
                         engine->ports->rail->name, strerror(errno), LEAST_KIB_PER_RAIL * engine->port_count,
                         engine->host.pin_budget / FERRY_KIB);
}

static bool read_queues(struct ferry_rdma *engine, char *why)
{
    const struct ferry_queues *queues = &engine->queues;
    if (!ferry_queues_parse(engine->settings->receive_queues, &engine->queues, why))
        return false;
    if (queues->listed > 1)
        ferry_log(
            &engine->host.log, FERRY_NOTICE,
            "receive_queues lists %u queues. ferry needs one, and takes that of %u buffers of %u bytes.",
            queues->listed, queues->count, queues->size);
    return true;
}

struct ferry_rdma *ferry_rdma_open(const struct ferry_rdma_host *host,
                                   const struct ferry_rdma_settings *settings,
                                   struct ferry_rail *const *rails, unsigned rail_count, char *why)
{
    struct ferry_rdma *engine =
        rail_count && rail_count <= FERRY_MAX_RAILS ? calloc(1, sizeof *engine) : NULL;
    if (!engine) {
        for (unsigned at = 0; at < rail_count; at++)
            rails[at]->ops->close(rails[at]);
        ferry_because(why, "out of memory, or no rail to use");
        return NULL;
    }
    engine->host = *host;
    engine->settings = settings;
    init(engine);
    for (unsigned at = 0; at < rail_count; at++)
        add_port(engine, rails[at]);
    for (int at = 0; at < FERRY_POOLS; at++)
        ferry_list_init(&engine->pools[at].blocks);
    if (read_queues(engine, why) && open_memory(engine, why))
        return engine;
    ferry_rdma_close(engine);
    return NULL;
}

static void close_port(struct ferry_port *port)
{
    port->rail->ops->close(port->rail);
    ferry_blocks_destroy(port->engine, &port->inbox.blocks);
    ferry_block_destroy(port->engine, port->probe);
    ferry_block_destroy(port->engine, port->sink);
    ferry_table_release(&port->receivers);
}

static void end_all(struct ferry_rdma *engine)
{
    engine->is_leaving = engine->is_busy = true;
    ferry_list_for_each (node, &engine->channels)
        ferry_channel_end(FERRY_CONTAINER(node, struct ferry_channel, node));
    ferry_links_reap(engine, true);
    ferry_tasks_finish(engine);
}

void ferry_rdma_close(struct ferry_rdma *engine)
{
    end_all(engine);
    for (struct ferry_list *node; (node = ferry_list_take(&engine->channels));)
        ferry_channel_destroy(FERRY_CONTAINER(node, struct ferry_channel, node));
    for (uint32_t at = 0; at <= engine->peers.mask; at++)
        free(engine->peers.entries[at].value);
    for (unsigned at = 0; at < engine->port_count; at++)
        close_port(&engine->ports[at]);
    ferry_pools_close(engine);
    ferry_table_release(&engine->peers);
    ferry_table_release(&engine->links);
    ferry_table_release(&engine->regions);
    free(engine);
}

const struct ferry_rdma_counters *ferry_rdma_counters(const struct ferry_rdma *engine)
{
    return &engine->counters;
}

unsigned ferry_rdma_domains(const struct ferry_rdma *engine, struct ferry_domain **domains)
{
    for (unsigned at = 0; at < engine->domain_count; at++)
        domains[at] = engine->domains[at];
    return engine->domain_count;
}
