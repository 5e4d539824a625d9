/* SPDX-License-Identifier: BSD-3-Clause */
/* Connection events and alarms. They are first noted in their endpoints, and told to the engine later, since
 * the engine may make and free endpoints while it is being told. */
#include "btl/dat/rail.h"
#include "opal/base/clock.h"

/* No transport gives up on a request sooner than this. Soft iWARP waits 10 s. */
#define SHORTEST_TIMEOUT (5 * FERRY_SECOND)
#define LONGEST_CONFIRMATION (2 * FERRY_SECOND)

static const struct ferry_dat_ending dropped = {
    FERRY_LOSS_CLOSED, "the peer dropped the request (DAT_CONNECTION_EVENT_PEER_REJECTED)"};
static const struct ferry_dat_ending stranger = {FERRY_LOSS_GONE,
                                                 "another program answered on the peer's DAT port"};
static const struct ferry_dat_ending no_listener = {
    FERRY_LOSS_GONE, "nobody listens on the peer's DAT port (DAT_CONNECTION_EVENT_NON_PEER_REJECTED)"};
static const struct ferry_dat_ending no_socket = {
    FERRY_LOSS_UNREACHABLE, "the peer's DAT port cannot be reached (DAT_CONNECTION_EVENT_NON_PEER_REJECTED)"};
static const struct ferry_dat_ending gave_up = {
    FERRY_LOSS_CLOSED, "the caller gave up (DAT_CONNECTION_EVENT_NON_PEER_REJECTED)"};
static const struct ferry_dat_ending not_completed = {
    FERRY_LOSS_CLOSED, "the caller gave up (DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR)"};
static const struct ferry_dat_ending disconnected = {
    FERRY_LOSS_CLOSED, "the peer disconnected (DAT_CONNECTION_EVENT_DISCONNECTED)"};
static const struct ferry_dat_ending broken = {FERRY_LOSS_CLOSED,
                                               "the connection broke (DAT_CONNECTION_EVENT_BROKEN)"};
static const struct ferry_dat_ending not_made = {
    FERRY_LOSS_UNREACHABLE, "the provider could not connect (DAT_CONNECTION_EVENT_BROKEN)"};
static const struct ferry_dat_ending timed_out = {FERRY_LOSS_SILENCE,
                                                  "no answer (DAT_CONNECTION_EVENT_TIMED_OUT)"};
static const struct ferry_dat_ending unreachable = {FERRY_LOSS_UNREACHABLE,
                                                    "no route (DAT_CONNECTION_EVENT_UNREACHABLE)"};
static const struct ferry_dat_ending unanswered = {FERRY_LOSS_SILENCE,
                                                   "no answer (DAT_CONNECTION_EVENT_UNREACHABLE)"};
static const struct ferry_dat_ending unconfirmed = {FERRY_LOSS_CLOSED,
                                                    "DAT_CONNECTION_EVENT_ESTABLISHED did not come"};
static const struct ferry_dat_ending failed = {FERRY_LOSS_LOCAL,
                                               "the endpoint failed (DAT_ASYNC_ERROR_EP_BROKEN)"};

static const struct ferry_dat_ending *ending_of(const struct ferry_dat_endpoint *endpoint,
                                                DAT_EVENT_NUMBER event)
{
    switch (event) {
    case DAT_CONNECTION_EVENT_PEER_REJECTED:
        return &dropped;
    case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
        if (endpoint->is_accepted)
            return &gave_up;
        /* The socket provider says this of any failure to connect, a cut link included. */
        return ferry_dat_uses_sockets(endpoint->rail) ? &no_socket : &no_listener;
    case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
        return &not_completed;
    case DAT_CONNECTION_EVENT_DISCONNECTED:
        return &disconnected;
    case DAT_CONNECTION_EVENT_TIMED_OUT:
        return &timed_out;
    case DAT_CONNECTION_EVENT_UNREACHABLE:
        /* Only the time tells a missing route from a peer that is computing. */
        return endpoint->rail->now - endpoint->made_at < SHORTEST_TIMEOUT ? &unreachable : &unanswered;
    default:
        return endpoint->is_shaking_hands ? &not_made : &broken;
    }
}

void ferry_dat_set_shaking_hands(struct ferry_dat_endpoint *endpoint, bool is_shaking_hands)
{
    endpoint->rail->handshakes += (uint32_t)(is_shaking_hands - endpoint->is_shaking_hands);
    endpoint->is_shaking_hands = is_shaking_hands;
}

static void note_connection(struct ferry_dat_endpoint *endpoint, const DAT_EVENT *event)
{
    const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;
    bool is_established = event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
    if (is_established || event->event_number == DAT_CONNECTION_EVENT_PEER_REJECTED) {
        endpoint->answer = ferry_dat_read_greeting(data->private_data, data->private_data_size);
        endpoint->has_answer = is_established || ferry_le32(endpoint->answer.verb) == FERRY_DAT_REFUSE;
    }
    /* A connection event says more than an alarm about the same failure. */
    if (!is_established && (!endpoint->ending || endpoint->ending == &failed))
        endpoint->ending = ending_of(endpoint, event->event_number);
    ferry_dat_set_shaking_hands(endpoint, false);
}

static struct ferry_dat_endpoint *concerned(struct ferry_dat_rail *rail, DAT_HANDLE handle)
{
    struct ferry_dat_endpoint *endpoint = ferry_table_find(&rail->endpoints, (uintptr_t)handle);
    if (endpoint && !endpoint->is_fenced)
        ferry_list_enlist(&rail->newsworthy, &endpoint->link);
    return endpoint;
}

/* libdapl calls a new subnet manager catastrophic, and gives a port's return no number at all. So any alarm
 * is only a reason to look at the port. */
static void note_alarm(struct ferry_dat_rail *rail, const DAT_EVENT *event)
{
    DAT_HANDLE subject = event->event_data.asynch_error_event_data.dat_handle;
    struct ferry_dat_endpoint *endpoint = concerned(rail, subject);
    if (endpoint && !endpoint->ending)
        endpoint->ending = &failed;
    if (endpoint)
        return;
    rail->port_is_stale = true;
    for (unsigned at = 0; at < rail->dispatcher_count; at++)
        rail->has_overflowed |= subject == rail->dispatchers[at].handle;
}

void ferry_dat_gather(struct ferry_dat_rail *rail)
{
    DAT_EVENT event;
    while (rail->library.evd_dequeue(rail->alarms, &event) == DAT_SUCCESS)
        note_alarm(rail, &event);
    while (rail->library.evd_dequeue(rail->connections, &event) == DAT_SUCCESS) {
        struct ferry_dat_endpoint *endpoint = concerned(rail, event.event_data.connect_event_data.ep_handle);
        if (endpoint)
            note_connection(endpoint, &event);
    }
}

/* Ending such a connection also makes libdapl forget the record that swallowed its event. */
static void end_unconfirmed(struct ferry_dat_rail *rail)
{
    for (uint32_t at = 0; at <= rail->endpoints.mask; at++) {
        struct ferry_dat_endpoint *endpoint = rail->endpoints.entries[at].value;
        if (endpoint && endpoint->is_accepted && endpoint->is_shaking_hands && !endpoint->ending &&
            rail->now - endpoint->made_at >= LONGEST_CONFIRMATION)
            concerned(rail, endpoint->handle)->ending = &unconfirmed;
    }
}

static void tell_answer(struct ferry_dat_endpoint *endpoint)
{
    const struct ferry_rail_upcalls *upcalls = endpoint->rail->rail.upcalls;
    uint32_t verb = ferry_le32(endpoint->answer.verb);
    endpoint->has_answer = false;
    if (endpoint->is_accepted) {
        endpoint->was_established = true;
        upcalls->established(&endpoint->qp, NULL);
    } else if (verb == FERRY_DAT_ACCEPT) {
        endpoint->was_established = true;
        ferry_dat_set_tag(endpoint, ferry_le32(endpoint->answer.tag));
        upcalls->established(&endpoint->qp, &endpoint->answer.hello);
    } else if (verb == FERRY_DAT_REFUSE) {
        endpoint->has_ended = true;
        upcalls->refused(&endpoint->qp, &endpoint->answer.hello);
    } else {
        endpoint->ending = &stranger;
    }
}

static void tell(struct ferry_dat_endpoint *endpoint)
{
    if (endpoint->has_answer && !endpoint->has_ended)
        tell_answer(endpoint);
    if (endpoint->ending && !endpoint->has_ended && !endpoint->is_fenced) {
        endpoint->has_ended = true;
        endpoint->rail->rail.upcalls->lost(&endpoint->qp, endpoint->ending->loss, endpoint->ending->why);
    }
}

static void tell_port(struct ferry_dat_rail *rail)
{
    bool was_up = rail->rail.is_up;
    rail->port_is_stale = false;
    if (rail->rail.is_dead)
        return;
    ferry_dat_query_port(rail);
    if (rail->has_overflowed) {
        ferry_log(&rail->log, FERRY_EVENT,
                  "%s: completions were lost (DAT_ASYNC_ERROR_EVD_OVERFLOW), and the "
                  "adapter cannot be used any more. Look in the kernel's log for the cause",
                  rail->rail.name);
        rail->rail.is_dead = true;
        rail->rail.is_up = false;
    }
    if (rail->rail.is_up != was_up || rail->rail.is_dead)
        rail->rail.upcalls->port_changed(&rail->rail);
}

bool ferry_dat_service(struct ferry_rail *base, uint64_t now)
{
    struct ferry_dat_rail *rail = ferry_dat_rail_of(base);
    bool was_absent = now - rail->now >= SHORTEST_TIMEOUT;
    rail->now = now;
    ferry_dat_gather(rail);
    if (rail->may_lose_events && rail->handshakes)
        end_unconfirmed(rail);
    if (rail->port_is_stale)
        tell_port(rail);
    for (struct ferry_list *link; (link = ferry_list_take(&rail->newsworthy));)
        tell(FERRY_CONTAINER(link, struct ferry_dat_endpoint, link));
    ferry_dat_take_requests(rail, was_absent);
    if (rail->shared.is_low) {
        rail->shared.is_low = false;
        rail->shared.limit = 0;
        base->upcalls->shared_low(base);
    }
    ferry_dat_reap(rail);
    return rail->handshakes > 0;
}
