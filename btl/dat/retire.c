/* SPDX-License-Identifier: BSD-3-Clause */
/* Ending endpoints without tripping over libdapl, which has three traps here.
 *
 * Disconnecting a connected endpoint spins until its receives have been flushed, and on iWARP one that was
 * posted after the flush never is. Freeing an endpoint frees the cookies that its late completions point at.
 * And freeing one during its handshake races with the provider's thread.
 *
 * So a fence only stops the endpoint, and it is freed later, when it has been quiet for a while. */
#include "btl/dat/rail.h"
#include "opal/base/clock.h"

#include <unistd.h>

enum { NAP_MICROSECONDS = 1000, MOST_NAPS = 2000 };

/* Sends that were not signalled cannot be counted, so they get this long to be flushed. */
static const uint64_t grace = FERRY_SECOND;

static DAT_EP_STATE state_of(const struct ferry_dat_endpoint *endpoint)
{
    DAT_EP_STATE state = DAT_EP_STATE_DISCONNECTED;
    DAT_BOOLEAN receives_are_idle, sends_are_idle;
    if (endpoint->handle)
        endpoint->library->ep_get_status(endpoint->handle, &state, &receives_are_idle, &sends_are_idle);
    return state;
}

static bool is_pending(DAT_EP_STATE state)
{
    return state == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING || state == DAT_EP_STATE_COMPLETION_PENDING;
}

static bool has_receives(const struct ferry_dat_endpoint *endpoint)
{
    return endpoint->receives_posted != endpoint->receives_ended;
}

/* Such an endpoint is in the error state already, and the provider's thread is about to learn that. */
static bool may_have_unflushed_receives(const struct ferry_dat_endpoint *endpoint)
{
    return ferry_dat_is_iwarp(endpoint->rail) && endpoint->has_failed && has_receives(endpoint);
}

/* The graceful way does not sleep for the peer's answer, and in libdapl stops the queue pair just as soon. */
static void hang_up(struct ferry_dat_endpoint *endpoint)
{
    if (state_of(endpoint) == DAT_EP_STATE_CONNECTED && ferry_dat_stash(endpoint->rail) &&
        !may_have_unflushed_receives(endpoint))
        endpoint->library->ep_disconnect(endpoint->handle, DAT_CLOSE_GRACEFUL_FLAG);
}

/* The caller may be sending already. Its provider's thread answers by itself, so the wait is short unless the
 * network has failed. If the handshake does not succeed, only freeing is sure to stop the queue pair. */
static void settle_acceptance(struct ferry_dat_endpoint *endpoint)
{
    int naps = 0;
    for (; !endpoint->ending && naps < MOST_NAPS && is_pending(state_of(endpoint)); naps++)
        usleep(NAP_MICROSECONDS);
    DAT_EP_STATE state = state_of(endpoint);
    if (state == DAT_EP_STATE_CONNECTED)
        return;
    if (is_pending(state))
        endpoint->library->ep_disconnect(endpoint->handle, DAT_CLOSE_ABRUPT_FLAG);
    if (ferry_dat_is_iwarp(endpoint->rail))
        return;
    for (naps = 0; ferry_dat_stash(endpoint->rail) && has_receives(endpoint) && naps < MOST_NAPS / 10; naps++)
        usleep(NAP_MICROSECONDS);
    ferry_dat_free_handle(endpoint);
}

/* A call that is still unanswered is left to finish. Nothing can arrive on it, since the accepting side waits
 * for the caller's first message. */
void ferry_dat_fence(struct ferry_qp *qp)
{
    struct ferry_dat_endpoint *endpoint = ferry_dat_endpoint_of(qp);
    if (endpoint->is_fenced)
        return;
    endpoint->is_fenced = true;
    ferry_list_remove(&endpoint->link);
    if (endpoint->is_accepted && !endpoint->was_established)
        settle_acceptance(endpoint);
    hang_up(endpoint);
}

void ferry_dat_destroy(struct ferry_qp *qp)
{
    struct ferry_dat_endpoint *endpoint = ferry_dat_endpoint_of(qp);
    ferry_list_append(&endpoint->rail->retired, &endpoint->link);
}

static bool has_stopped(const struct ferry_dat_endpoint *endpoint)
{
    DAT_EP_STATE state = state_of(endpoint);
    return state == DAT_EP_STATE_DISCONNECTED || state == DAT_EP_STATE_UNCONNECTED;
}

/* Soft iWARP flushes while it destroys a queue pair that never failed, when the cookies are about to go. Such
 * an endpoint stays until the rail closes. */
static bool would_flush_when_freed(const struct ferry_dat_endpoint *endpoint)
{
    return ferry_dat_is_iwarp(endpoint->rail) && !endpoint->has_failed && has_receives(endpoint);
}

void ferry_dat_reap(struct ferry_dat_rail *rail)
{
    ferry_list_for_each_safe (link, &rail->retired) {
        struct ferry_dat_endpoint *endpoint = FERRY_CONTAINER(link, struct ferry_dat_endpoint, link);
        if (!endpoint->quiet_since) {
            if (!endpoint->is_refusal)
                hang_up(endpoint);
            endpoint->quiet_since = has_stopped(endpoint) ? rail->now : 0;
        } else if (rail->now - endpoint->quiet_since >= grace && !would_flush_when_freed(endpoint) &&
                   ferry_dat_stash(rail)) {
            ferry_dat_free_handle(endpoint);
            if (ferry_dat_stash(rail))
                ferry_dat_free_endpoint(endpoint);
        }
    }
}

static bool stop_all(struct ferry_dat_rail *rail)
{
    bool have_stopped = true;
    ferry_dat_drop_requests(rail);
    ferry_dat_gather(rail);
    ferry_list_for_each (link, &rail->retired) {
        struct ferry_dat_endpoint *endpoint = FERRY_CONTAINER(link, struct ferry_dat_endpoint, link);
        hang_up(endpoint);
        have_stopped &= has_stopped(endpoint);
    }
    return have_stopped;
}

bool ferry_dat_reap_all(struct ferry_dat_rail *rail)
{
    for (int naps = 0; !stop_all(rail) && naps < MOST_NAPS; naps++)
        usleep(NAP_MICROSECONDS);

    /* Disconnecting reads completions, so all of that comes before the first cookie is freed. */
    ferry_dat_stash(rail);
    ferry_list_for_each (link, &rail->retired) {
        struct ferry_dat_endpoint *endpoint = FERRY_CONTAINER(link, struct ferry_dat_endpoint, link);
        if (has_stopped(endpoint))
            continue;
        if (may_have_unflushed_receives(endpoint))
            return false;
        rail->library.ep_disconnect(endpoint->handle, DAT_CLOSE_ABRUPT_FLAG);
    }
    ferry_dat_stash(rail);
    ferry_list_for_each_safe (link, &rail->retired) {
        struct ferry_dat_endpoint *endpoint = FERRY_CONTAINER(link, struct ferry_dat_endpoint, link);
        ferry_dat_free_handle(endpoint);
        ferry_dat_free_endpoint(endpoint);
    }
    return true;
}
