/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/chores.h"

#include "btl/rdma/connect.h"
#include "btl/rdma/inbox.h"
#include "btl/rdma/leave.h"
#include "btl/rdma/link.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/receive.h"
#include "btl/rdma/rma.h"

#define LONGEST_COUNTED_ABSENCE (250 * FERRY_MILLISECOND)
#define BUSY_SERVICE_INTERVAL (100 * FERRY_MICROSECOND)
#define SWEEP_INTERVAL (10 * FERRY_MILLISECOND)
#define PROBE_AFTER FERRY_SECOND

enum { CALLS_BETWEEN_CHORES = 1023, CHANNELS_PER_SWEEP = 32 };

void ferry_rdma_wake(struct ferry_rdma *engine)
{
    __atomic_store_n(&engine->is_woken, true, __ATOMIC_RELAXED);
    ferry_chores_soon(engine);
}

void ferry_rdma_arm(struct ferry_rdma *engine)
{
    for (unsigned at = 0; at < engine->port_count; at++)
        engine->ports[at].rail->ops->arm(engine->ports[at].rail);
}

/* A link on a port that is down may outlast the fault, so it is given up only if there is another way to go.
 */
void ferry_port_changed(struct ferry_port *port)
{
    const struct ferry_rdma *engine = port->engine;
    const struct ferry_rail *rail = port->rail;
    const char *why = rail->is_dead ? "the device has failed" : "the port is down";
    bool is_up = rail->is_up && !rail->is_dead;
    ferry_log(&engine->host.log, engine->is_leaving ? FERRY_DETAIL : FERRY_EVENT, "%s: %s.", rail->name,
              is_up ? "the port is up again" : why);
    for (uint32_t at = 0; !is_up && at <= engine->links.mask; at++) {
        struct ferry_link *link = engine->links.entries[at].value;
        if (link && link->port == port && (rail->is_dead || link->channel->route_count > 1))
            ferry_link_break(link, FERRY_LOSS_UNREACHABLE, "%s", why);
    }
}

void ferry_port_poll_failed(struct ferry_port *port)
{
    ferry_log(&port->engine->host.log, FERRY_DETAIL, "%s: a completion queue could not be polled.",
              port->rail->name);
    if (++port->failed_polls != UINT8_MAX || port->rail->is_dead)
        return;
    port->rail->is_dead = true;
    port->rail->is_up = false;
    ferry_port_changed(port);
}

static void read_clock(struct ferry_rdma *engine)
{
    uint64_t clock = engine->host.now(engine->host.context);
    engine->now += FERRY_MIN(clock - engine->clock, LONGEST_COUNTED_ABSENCE);
    engine->clock = clock;
}

static bool is_unsettled(const struct ferry_rdma *engine)
{
    return engine->needs_service || engine->is_leaving || !ferry_list_is_empty(&engine->timers) ||
           !ferry_list_is_empty(&engine->fenced);
}

static void service_rails(struct ferry_rdma *engine)
{
    bool is_woken = __atomic_exchange_n(&engine->is_woken, false, __ATOMIC_RELAXED);
    if (!is_woken &&
        engine->now - engine->serviced_at < (is_unsettled(engine) ? BUSY_SERVICE_INTERVAL : SWEEP_INTERVAL))
        return;
    engine->serviced_at = engine->now;
    engine->needs_service = false;
    for (unsigned at = 0; at < engine->port_count; at++) {
        struct ferry_port *port = &engine->ports[at];
        engine->needs_service |= port->rail->ops->service(port->rail, engine->clock);
        if (port->inbox.used)
            ferry_inbox_post(&port->inbox, port, NULL);
    }
}

/* Returns whether a completion is due. */
static bool watch(struct ferry_link *link)
{
    const struct ferry_rdma *engine = link->port->engine;
    bool is_due = (int16_t)(link->signalled - link->retired) > 0;
    if (!is_due || link->watched != link->retired || !link->quiet_since) {
        link->watched = link->retired;
        link->quiet_since = is_due ? engine->now : 0;
    } else if (engine->now - link->quiet_since >= (uint64_t)engine->settings->link_timeout * FERRY_SECOND) {
        ferry_link_break(link, FERRY_LOSS_UNREACHABLE, "its adapter stopped answering");
    }
    return is_due;
}

static bool needs_watching(const struct ferry_link *link)
{
    return link && link->is_open && !link->is_broken && link->port->rail->needs_watchdog;
}

/* A missing acknowledgement may be a computing peer, but a probe is answered by its adapter alone. */
static void watch_links(struct ferry_channel *channel)
{
    uint64_t now = channel->engine->now;
    for (unsigned route = 0; channel->lanes && route < FERRY_MAX_RAILS; route++)
        if (needs_watching(channel->lanes[route].link))
            watch(channel->lanes[route].link);
    if (!needs_watching(channel->link) || watch(channel->link))
        return;
    if (!channel->unacknowledged.first || channel->swept_acknowledged != channel->heard.delivered) {
        channel->swept_acknowledged = channel->heard.delivered;
        channel->acknowledged_at = now;
    } else if (now - channel->acknowledged_at >= PROBE_AFTER && ferry_link_takes_piece(channel->link)) {
        struct ferry_burst burst;
        channel->acknowledged_at = now;
        channel->fast_below = 0;
        ferry_burst_begin(&burst, channel->link);
        ferry_burst_add_probe(&burst, NULL);
        ferry_burst_post(&burst);
    }
}

/* A peer keeps every message until it is acknowledged, so one that has gone quiet is told. */
static void acknowledge_late(struct ferry_channel *channel)
{
    uint16_t delivered = channel->counts.delivered;
    if (channel->link && delivered != channel->told.delivered && delivered == channel->swept_delivered) {
        channel->must_ack = true;
        ferry_pump(channel);
    }
    channel->swept_delivered = delivered;
}

/* Takes turns among the channels, so that its cost does not grow with their number. */
static void sweep(struct ferry_rdma *engine)
{
    struct ferry_list swept, *node;
    ferry_list_init(&swept);
    engine->swept_at = engine->now;
    for (int left = CHANNELS_PER_SWEEP; left && (node = ferry_list_take(&engine->channels)); left--) {
        struct ferry_channel *channel = FERRY_CONTAINER(node, struct ferry_channel, node);
        ferry_list_append(&swept, node);
        acknowledge_late(channel);
        watch_links(channel);
    }
    ferry_list_splice(&engine->channels, &swept);
}

static void pump_starved(struct ferry_rdma *engine)
{
    struct ferry_list starved;
    ferry_list_init(&starved);
    ferry_list_splice(&starved, &engine->starved);
    for (struct ferry_list *node; (node = ferry_list_take(&starved));)
        ferry_pump(FERRY_CONTAINER(node, struct ferry_channel, starved));
}

void ferry_do_chores(struct ferry_rdma *engine)
{
    __atomic_store_n(&engine->until_chores, CALLS_BETWEEN_CHORES, __ATOMIC_RELAXED);
    read_clock(engine);
    service_rails(engine);
    if (engine->now >= engine->next_deadline) {
        /* A goodbye may stand before the disconnect that was just seen. */
        ferry_receive_all(engine);
        ferry_conns_run_timers(engine);
    }
    if (engine->now - engine->swept_at >= SWEEP_INTERVAL)
        sweep(engine);
    if (engine->is_leaving && engine->serviced_at == engine->now) /* it walks every channel */
        ferry_leave_continue(engine);
    ferry_links_reap(engine, engine->is_leaving);
    pump_starved(engine);
    if (is_unsettled(engine))
        ferry_chores_soon(engine);
}
