/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, and the state of the port. */
#include "btl/verbs/connection.h"
#include "btl/verbs/probe.h"
#include "opal/base/clock.h"

#include <errno.h>

#define PORT_CHECK_INTERVAL (100 * FERRY_MILLISECOND)

void ferry_rail_die(struct ferry_verbs_rail *rail, const char *cause)
{
    if (rail->base.is_dead)
        return;
    ferry_log(&rail->log, FERRY_EVENT, "%s is lost for good: %s; see the kernel's log", rail->base.name,
              cause);
    rail->base.is_dead = true;
    rail->base.is_up = false;
    rail->base.upcalls->port_changed(&rail->base);
}

/* Soft iWARP keeps its port active when the cable is pulled. */
bool ferry_rail_has_link(const struct ferry_verbs_rail *rail)
{
    return !rail->adapter->is_iwarp || ferry_system_has_carrier(rail->port.interface);
}

/* Peers know only the published address, so the port counts as down while it has another. The indexes of its
 * GID and its partition are local, and may move. */
static bool is_still_at_address(struct ferry_verbs_rail *rail)
{
    struct ibv_context *context = rail->adapter->context;
    struct ibv_port_attr attributes;
    if (ibv_query_port(context, rail->port.number, &attributes) || attributes.state != IBV_PORT_ACTIVE)
        return false;
    if (rail->adapter->is_iwarp)
        return true;
    int gid_index = ferry_probe_gid_index(context, &rail->port);
    int pkey_index = ferry_probe_pkey_index(context, &rail->port);
    if (attributes.lid != rail->address.lid || gid_index < 0 || pkey_index < 0)
        return false;
    if (!rail->base.is_up || (uint32_t)gid_index != rail->port.gid.index ||
        pkey_index != rail->port.pkey_index)
        rail->port_epoch++;
    rail->port.gid.index = (uint32_t)gid_index;
    rail->port.pkey_index = (uint16_t)pkey_index;
    return true;
}

void ferry_rail_check_port(struct ferry_verbs_rail *rail)
{
    bool is_polled = rail->adapter->is_iwarp || !rail->base.is_up;
    if (rail->base.is_dead || !(rail->is_port_suspect || (is_polled && rail->now >= rail->next_port_check)))
        return;
    bool is_trusted = rail->base.is_up && !rail->is_port_suspect;
    bool is_up = ferry_rail_has_link(rail) && (is_trusted || is_still_at_address(rail));
    rail->is_port_suspect = false;
    rail->next_port_check = rail->now + PORT_CHECK_INTERVAL;
    if (is_up == rail->base.is_up)
        return;
    rail->base.is_up = is_up;
    rail->base.upcalls->port_changed(&rail->base);
}

static void note_qp_event(const struct ferry_adapter *adapter, const struct ibv_async_event *event)
{
    const struct ibv_qp *queue = event->element.qp;
    if ((adapter->is_iwarp && queue->pd != adapter->pd) || !queue->qp_context)
        return;
    struct ferry_connection *connection = queue->qp_context;
    if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
        connection->may_hold_receives &= queue != connection->base.receive_queue;
    else if (event->event_type == IBV_EVENT_COMM_EST)
        ferry_connection_heard(&connection->base);
    else
        ferry_connection_lose(connection, FERRY_LOSS_LOCAL, ibv_event_type_str(event->event_type));
}

static bool concerns(const struct ferry_verbs_rail *rail, const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
        return true;
    case IBV_EVENT_CQ_ERR:
        return event->element.cq->cq_context == &rail->completions;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return event->element.srq == rail->base.shared;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
        return event->element.port_num == rail->port.number;
    default:
        return false;
    }
}

static void note_rail_event(struct ferry_verbs_rail *rail, enum ibv_event_type type)
{
    if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR)
        ferry_rail_die(rail, ibv_event_type_str(type));
    else if (type == IBV_EVENT_SRQ_LIMIT_REACHED)
        rail->base.upcalls->shared_low(&rail->base);
    else
        rail->is_port_suspect = true;
}

static bool is_qp_event(enum ibv_event_type type)
{
    return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR ||
           type == IBV_EVENT_COMM_EST || type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

/* No upcall may destroy anything, so acknowledging an event after acting on it cannot block. */
void ferry_adapter_read_events(struct ferry_adapter *adapter)
{
    struct ibv_async_event event;
    while (!ibv_get_async_event(adapter->context, &event)) {
        if (is_qp_event(event.event_type))
            note_qp_event(adapter, &event);
        for (size_t i = 0; i < FERRY_MAX_RAILS; i++)
            if (adapter->rails[i] && concerns(adapter->rails[i], &event))
                note_rail_event(adapter->rails[i], event.event_type);
        ibv_ack_async_event(&event);
    }
}
