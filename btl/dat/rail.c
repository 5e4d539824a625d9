/* SPDX-License-Identifier: BSD-3-Clause */
/* A rail's queues and its listener, from start to close. */
#include "btl/dat/rail.h"
#include "opal/base/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* In a small job a queue for each peer costs less memory than a shared one, and never runs dry. */
    MOST_RANKS_UNSHARED = 16,
    USUAL_RECEIVE_DEPTH = 32,
    ENDPOINTS_FOR_EACH_RANK = 4,
    SPARE_RANKS = 4,
    REPEATS_OF_A_CALL = 16,        /* they pile up while this rank computes */
    LIMIT_FOR_EACH_EVENT = 8 * 64, /* adapters pin 64 bytes for each, and get an eighth of the limit */
    MOST_DISPATCHER_DEPTH = 256 * 1024,
};

static unsigned reach(struct ferry_rail *rail, const struct ferry_address *remote, char *why)
{
    return ferry_dat_affinity(&ferry_dat_rail_of(rail)->address, remote, why);
}

/* DAT has no call for this. The provider repeats its reply until the caller confirms it. */
static void heard(FERRY_UNUSED struct ferry_qp *qp)
{
}

/* An endpoint outlives `destroy`, and what it took from the shared queue still comes back. */
static bool is_drained(FERRY_UNUSED struct ferry_qp *qp)
{
    return true;
}

/* libdat has no descriptor to sleep on. */
static void arm(FERRY_UNUSED struct ferry_rail *rail)
{
}

static void watch_shared(struct ferry_rail *rail, uint32_t limit)
{
    ferry_dat_rail_of(rail)->shared.limit = limit;
}

static void free_dispatcher(struct ferry_dat_rail *rail, DAT_EVD_HANDLE *handle)
{
    if (*handle)
        rail->library.evd_free(*handle);
    *handle = DAT_HANDLE_NULL;
}

static void close_rail(struct ferry_rail *base)
{
    struct ferry_dat_rail *rail = ferry_dat_rail_of(base);
    if (rail->listener) {
        rail->is_stuck = !ferry_dat_reap_all(rail);
        ferry_dat_drop_requests(rail);
        rail->library.psp_free(rail->listener);
        rail->listener = DAT_HANDLE_NULL;
        ferry_dat_drop_requests(rail);
    }
    if (rail->is_stuck)
        return;
    ferry_dat_free_shared(rail);
    while (rail->dispatcher_count)
        free_dispatcher(rail, &rail->dispatchers[--rail->dispatcher_count].handle);
    rail->polls_one = false;
    free_dispatcher(rail, &rail->connections);
    free_dispatcher(rail, &rail->requests);
}

static const struct ferry_rail_ops ops = {
    .reach = reach,
    .dial = ferry_dat_dial,
    .accept = ferry_dat_accept,
    .refuse = ferry_dat_refuse,
    .heard = heard,
    .fence = ferry_dat_fence,
    .is_drained = is_drained,
    .destroy = ferry_dat_destroy,
    .service = ferry_dat_service,
    .arm = arm,
    .watch_shared = watch_shared,
    .explain = ferry_dat_explain,
    .close = close_rail,
};

/* Without a shared queue, each endpoint has its own. */
static void try_sharing(struct ferry_dat_rail *rail, const struct ferry_dat_plan *plan)
{
    enum ferry_queue_kind kind = plan->queues.kind;
    if (kind == FERRY_QUEUE_PER_PEER || (kind == FERRY_QUEUE_AUTO && plan->ranks <= MOST_RANKS_UNSHARED))
        return;
    uint32_t depth = plan->queues.count ? plan->queues.count : FERRY_DEFAULT_SHARED_DEPTH;
    char why[FERRY_WHY_SIZE] = "on iWARP a message that finds no buffer ends the connection";
    if (ferry_dat_is_iwarp(rail) ||
        !ferry_dat_make_shared(rail, FERRY_MIN(depth, rail->most_events / 2), why)) {
        ferry_log(&rail->log, kind == FERRY_QUEUE_AUTO ? FERRY_DETAIL : FERRY_NOTICE,
                  "%s: using a receive queue for each peer, not a shared one: %s", rail->rail.name, why);
        return;
    }
    if (kind == FERRY_QUEUE_XRC)
        ferry_log(&rail->log, FERRY_NOTICE, "%s: DAT has no XRC, so a plain shared receive queue is used",
                  rail->rail.name);
    rail->address.traits |= FERRY_DAT_SHARED;
    rail->rail.post_shared = ferry_dat_post_shared;
    rail->rail.shared = (struct ibv_srq *)(void *)&rail->shared;
    rail->rail.shared_depth = rail->shared.depth;
}

/* Enough for every rank of the job, where the adapter and the memlock limit allow. Peers beyond that get
 * further dispatchers. */
uint32_t ferry_dat_dispatcher_depth(const struct ferry_dat_rail *rail, const struct ferry_dat_plan *plan)
{
    uint64_t for_each_rank = ENDPOINTS_FOR_EACH_RANK * FERRY_SEND_DEPTH;
    if (!rail->shared.handle)
        for_each_rank += FERRY_MAX(plan->queues.count, USUAL_RECEIVE_DEPTH);
    uint64_t depth = rail->shared.depth + ((uint64_t)plan->ranks + SPARE_RANKS) * for_each_rank;
    if (plan->lock_limit)
        depth = FERRY_MIN(
            depth, FERRY_MAX(plan->lock_limit / LIMIT_FOR_EACH_EVENT, rail->shared.depth + for_each_rank));
    return (uint32_t)FERRY_MIN(depth, FERRY_MIN(rail->most_events, MOST_DISPATCHER_DEPTH));
}

static bool make_dispatcher(struct ferry_dat_rail *rail, uint32_t depth, DAT_EVD_FLAGS kind,
                            DAT_EVD_HANDLE *handle, char *why)
{
    DAT_RETURN status =
        rail->library.evd_create(rail->adapter, (DAT_COUNT)depth, DAT_HANDLE_NULL, kind, handle);
    if (status == DAT_SUCCESS)
        return true;
    *handle = DAT_HANDLE_NULL;
    return ferry_dat_blame(&rail->library, "dat_evd_create", status, why);
}

static bool listen_in_range(struct ferry_dat_rail *rail, const struct ferry_dat_settings *settings, char *why)
{
    int first = (int)settings->dat_port_min;
    int last = (int)FERRY_MIN(first + settings->dat_port_range - 1, FERRY_DAT_HIGHEST_PORT);
    for (int port = first; port <= last; port++) {
        DAT_PSP_HANDLE listener;
        DAT_RETURN status = rail->library.psp_create(rail->adapter, (DAT_CONN_QUAL)port, rail->requests,
                                                     DAT_PSP_CONSUMER_FLAG, &listener);
        if (status == DAT_SUCCESS) {
            rail->listener = listener;
            rail->address.port = ferry_le16(port);
            return true;
        }
        if (DAT_GET_TYPE(status) != DAT_CONN_QUAL_IN_USE)
            return ferry_dat_blame(&rail->library, "dat_psp_create", status, why);
    }
    return ferry_because(why,
                         "every port from %d to %d is taken (DAT_CONN_QUAL_IN_USE). Raise "
                         "btl_ferry_dat_port_range, or move btl_ferry_dat_port_min",
                         first, last);
}

bool ferry_dat_start(struct ferry_dat_rail *rail, const struct ferry_dat_plan *plan, char *why)
{
    uint32_t most = FERRY_MIN(rail->most_events, MOST_DISPATCHER_DEPTH);
    uint32_t event_depth = FERRY_MIN(ferry_dat_event_depth(plan->ranks), most);
    rail->request_depth = FERRY_MIN(event_depth * REPEATS_OF_A_CALL, most);
    try_sharing(rail, plan);
    rail->dispatcher_depth = ferry_dat_dispatcher_depth(rail, plan);
    if (!ferry_dat_claim(rail, 0, why) ||
        !make_dispatcher(rail, event_depth, DAT_EVD_CONNECTION_FLAG, &rail->connections, why) ||
        !make_dispatcher(rail, rail->request_depth, DAT_EVD_CR_FLAG, &rail->requests, why) ||
        !listen_in_range(rail, plan->settings, why))
        return false;
    rail->now = ferry_clock_now(); /* requests may wait from here on, and the first service can be far off */
    rail->rail.poll = ferry_dat_poll;
    rail->rail.completions = (struct ibv_cq *)(void *)rail;
    rail->rail.ops = &ops;
    rail->rail.domain = &rail->domain;
    rail->rail.event_fd = -1;
    memcpy(&rail->rail.address, &rail->address, sizeof rail->rail.address);
    return true;
}

void ferry_dat_free_rail(struct ferry_dat_rail *rail)
{
    close_rail(&rail->rail);
    if (rail->is_stuck) {
        ferry_log(&rail->log, FERRY_DETAIL, "%s stays open: libdapl would wait for ever to close an endpoint",
                  rail->rail.name);
        return;
    }
    if (rail->zone)
        rail->library.pz_free(rail->zone);
    /* A request that expired leaves objects in libdapl, over which an abrupt close would abort. */
    if (rail->library.ia_close(rail->adapter, DAT_CLOSE_GRACEFUL_FLAG) != DAT_SUCCESS)
        ferry_log(&rail->log, FERRY_DETAIL, "%s stays open: its provider still holds something",
                  rail->rail.name);
    ferry_table_release(&rail->endpoints);
    free(rail->stash.entries);
    free(rail);
}
