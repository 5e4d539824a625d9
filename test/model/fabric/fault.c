/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that a test orders: failed calls, mistreated messages, cut ports and killed processes. */
#include <string.h>

#include "test/model/fabric/cm.h"

static struct {
    uint64_t doomed_call, doomed_message;
    enum fabric_fate fate;
    const char *function, *failed;
    unsigned times;
    struct fabric_weather weather;
} faults;

void fabric_faults_reset(void)
{
    memset(&faults, 0, sizeof(faults));
}

void fabric_fail_call(uint64_t nth)
{
    faults.doomed_call = fabric_world.counts.calls + nth;
}

void fabric_fail_function(const char *name, unsigned times)
{
    faults.function = name;
    faults.times = times;
}

void fabric_withhold_errno(void)
{
    fabric_world.withholds_errno = true;
}

void fabric_limit_backlog(unsigned requests)
{
    fabric_world.most_backlog = requests;
}

const char *fabric_failed_call(void)
{
    return faults.failed;
}

bool fabric_poll_fails(const char *call)
{
    if (!faults.times || strcmp(call, faults.function) != 0)
        return false;
    faults.times--;
    faults.failed = call;
    return true;
}

bool fabric_call_fails(const char *call)
{
    if (++fabric_world.counts.calls != faults.doomed_call)
        return fabric_poll_fails(call);
    faults.failed = call;
    return true;
}

void fabric_set_weather(struct fabric_weather weather)
{
    faults.weather = weather;
}

void fabric_doom_message(uint64_t nth, enum fabric_fate fate)
{
    faults.doomed_message = fabric_world.counts.connection_messages + nth;
    faults.fate = fate;
}

static enum fabric_fate next_fate(void)
{
    if (++fabric_world.counts.connection_messages == faults.doomed_message)
        return faults.fate;
    if (fabric_chance(faults.weather.lost))
        return FABRIC_DROP;
    if (fabric_chance(faults.weather.duplicated))
        return FABRIC_DUPLICATE;
    return fabric_chance(faults.weather.delayed) ? FABRIC_DELAY : FABRIC_DELIVER;
}

unsigned fabric_message_copies(uint64_t delays[2])
{
    enum fabric_fate fate = next_fate();
    uint64_t longest = faults.weather.longest_delay ? faults.weather.longest_delay : 2 * FABRIC_SECOND;

    if (fate == FABRIC_DROP) {
        fabric_world.counts.messages_lost++;
        return 0;
    }
    delays[0] = fabric_latency();
    if (fate == FABRIC_DELIVER)
        return 1;
    /* Every order of magnitude is as likely, so that a late copy meets each stage of a handshake. */
    delays[fate == FABRIC_DUPLICATE] = 1 + fabric_random(1 + (longest >> fabric_random(20)));
    return fate == FABRIC_DUPLICATE ? 2 : 1;
}

void fabric_set_tap(fabric_tap_fn *tap, void *context)
{
    fabric_world.tap = tap;
    fabric_world.tap_context = context;
}

void fabric_tap(enum fabric_traffic traffic, struct fabric_process *receiver, uint8_t *bytes, uint32_t *size)
{
    if (fabric_world.tap)
        fabric_world.tap(fabric_world.tap_context, traffic, receiver, bytes, size);
}

void fabric_raise_port_event(struct fabric_port *port, enum ibv_event_type type)
{
    struct fabric_context *context;

    LIST_FOREACH(context, &port->adapter->contexts, link)
    fabric_raise(context, (struct ibv_async_event){.element.port_num = port->number, .event_type = type},
                 NULL);
}

void fabric_cut_port(struct fabric_port *port)
{
    port->down = true;
    fabric_raise_port_event(port, IBV_EVENT_PORT_ERR);
}

void fabric_restore_port(struct fabric_port *port)
{
    port->down = false;
    fabric_raise_port_event(port, IBV_EVENT_PORT_ACTIVE);
    if (port->adapter->profile->wire == FABRIC_INFINIBAND)
        fabric_raise_port_event(port, IBV_EVENT_CLIENT_REREGISTER);
}

void fabric_block_port(struct fabric_port *port, bool blocked)
{
    port->blocked = blocked;
}

bool fabric_break_connection(struct fabric_process *process)
{
    struct fabric_qp *victim = NULL;
    unsigned candidates = 0;

    for (unsigned i = 0; i < process->host->adapter_count; i++) {
        const struct fabric_table *qps = &process->host->adapters[i]->qps;

        for (uint32_t number = 1; number <= qps->size; number++) {
            struct fabric_qp *qp = fabric_table_find(qps, number);

            if (qp && qp->process == process && qp->ibv.qp_type != IBV_QPT_UD && fabric_qp_receives(qp) &&
                fabric_random(++candidates) == 0)
                victim = qp;
        }
    }
    if (victim)
        fabric_qp_fail(victim, IBV_EVENT_QP_FATAL);
    return victim != NULL;
}

void fabric_kill(struct fabric_process *process)
{
    fabric_cm_abandon(process);
    process->dead = true;
    for (unsigned i = 0; i < process->host->adapter_count; i++) {
        const struct fabric_table *qps = &process->host->adapters[i]->qps;

        for (uint32_t number = 1; number <= qps->size; number++) {
            struct fabric_qp *qp = fabric_table_find(qps, number);

            if (qp && qp->process == process && qp->holders == 1)
                fabric_qp_enter_error(qp);
        }
    }
}
