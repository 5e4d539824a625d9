/* SPDX-License-Identifier: BSD-3-Clause */
/* Calling, and answering calls. The engine settles calls that cross.
 *
 * Answering a request whose caller has timed out fails, and libdapl then keeps a record of it that can
 * swallow the first event of a later connection. So after a long absence the newest requests go first, which
 * makes the engine refuse the older ones as stale, and those refusals are not sent. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <stdlib.h>

struct request {
    DAT_CR_HANDLE handle;
    struct ferry_dat_greeting greeting;
    bool may_have_expired;
};

static struct ferry_dat_greeting greet(enum ferry_dat_verb verb, const struct ferry_hello_bytes *hello,
                                       uint32_t tag)
{
    return (struct ferry_dat_greeting){.hello = *hello, .tag = ferry_le32(tag), .verb = ferry_le32(verb)};
}

static void reject(struct ferry_dat_rail *rail, const struct request *request,
                   struct ferry_dat_greeting *greeting)
{
    int error = errno;
    if (rail->library.cr_reject(request->handle, greeting ? sizeof *greeting : 0, greeting) != DAT_SUCCESS)
        rail->may_lose_events = true;
    errno = error;
}

/* Retires an endpoint that the engine does not hold. Keeps errno. */
static void abandon(struct ferry_dat_endpoint *endpoint)
{
    int error = errno;
    endpoint->is_fenced = true;
    ferry_dat_destroy(&endpoint->qp);
    errno = error;
}

static struct ferry_dat_endpoint *prepare(struct ferry_dat_rail *rail, const struct ferry_qp_plan *plan,
                                          const struct ferry_address *remote, struct ferry_dat_address *peer,
                                          char *why)
{
    if (!ferry_dat_read_address(remote, peer, why)) {
        errno = EINVAL;
        return NULL;
    }
    struct ferry_dat_endpoint *endpoint = ferry_dat_make_endpoint(rail, plan, peer, why);
    if (!endpoint || rail->rail.upcalls->prepare(&endpoint->qp))
        return endpoint;
    abandon(endpoint);
    ferry_because(why,
                  "its receive buffers could not be posted. Raise the limit on locked memory (ulimit -l)");
    errno = ENOMEM;
    return NULL;
}

struct ferry_qp *ferry_dat_dial(struct ferry_rail *base, const struct ferry_qp_plan *plan,
                                const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                                char *why)
{
    struct ferry_dat_rail *rail = ferry_dat_rail_of(base);
    struct ferry_dat_address peer;
    struct ferry_dat_endpoint *endpoint = prepare(rail, plan, remote, &peer, why);
    if (!endpoint)
        return NULL;

    /* No time limit: a silent peer may be computing, and the transport ends an attempt on a dead one. */
    struct ferry_dat_greeting greeting = greet(FERRY_DAT_CALL, hello, endpoint->qp.receive_number);
    DAT_RETURN status = rail->library.ep_connect(endpoint->handle, &peer.socket.any, ferry_le16(peer.port),
                                                 DAT_TIMEOUT_INFINITE, sizeof greeting, &greeting,
                                                 DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
    if (status != DAT_SUCCESS) {
        ferry_dat_blame(&rail->library, "dat_ep_connect", status, why);
        abandon(endpoint);
        return NULL;
    }
    ferry_dat_set_shaking_hands(endpoint, true);
    return &endpoint->qp;
}

/* The request is used up even if this fails: libdapl then rejects it by itself. */
static bool answer(struct ferry_dat_endpoint *endpoint, const struct request *request,
                   struct ferry_dat_greeting greeting, char *why)
{
    endpoint->is_accepted = true;
    DAT_RETURN status =
        endpoint->library->cr_accept(request->handle, endpoint->handle, sizeof greeting, &greeting);
    if (status != DAT_SUCCESS) {
        endpoint->rail->may_lose_events = true;
        return ferry_dat_blame(endpoint->library, "dat_cr_accept", status, why);
    }
    ferry_dat_set_shaking_hands(endpoint, true);
    return true;
}

struct ferry_qp *ferry_dat_accept(struct ferry_rail *base, void *request, const struct ferry_qp_plan *plan,
                                  const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                                  char *why)
{
    struct ferry_dat_rail *rail = ferry_dat_rail_of(base);
    const struct request *call = request;
    struct ferry_dat_address peer;
    struct ferry_dat_endpoint *endpoint = prepare(rail, plan, remote, &peer, why);
    if (!endpoint) {
        reject(rail, call, NULL);
        return NULL;
    }
    ferry_dat_set_tag(endpoint, ferry_le32(call->greeting.tag));
    if (answer(endpoint, call, greet(FERRY_DAT_ACCEPT, hello, endpoint->qp.receive_number), why))
        return &endpoint->qp;
    abandon(endpoint);
    return NULL;
}

/* On iWARP libdapl drops a rejection's private data, and reports it as it does a missing listener. There a
 * refusal travels as the acceptance of an endpoint that is never used, and the caller hangs up. */
static bool refuse_by_accepting(struct ferry_dat_rail *rail, const struct request *request,
                                struct ferry_dat_greeting greeting)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_dat_endpoint *endpoint =
        ferry_dat_make_endpoint(rail, &(struct ferry_qp_plan){.receive_depth = 1}, &rail->address, why);
    if (!endpoint)
        return false;
    endpoint->is_refusal = true;
    answer(endpoint, request, greeting, why);
    abandon(endpoint);
    return true;
}

void ferry_dat_refuse(struct ferry_rail *base, void *request, const struct ferry_hello_bytes *hello)
{
    struct ferry_dat_rail *rail = ferry_dat_rail_of(base);
    const struct request *call = request;
    struct ferry_dat_greeting greeting = greet(FERRY_DAT_REFUSE, hello, 0);
    if (call->may_have_expired && hello->bytes[offsetof(struct ferry_hello, verdict)] == FERRY_HELLO_STALE)
        return;
    if (!ferry_dat_is_iwarp(rail) || !refuse_by_accepting(rail, call, greeting))
        reject(rail, call, &greeting);
}

static bool next_request(struct ferry_dat_rail *rail, DAT_CR_HANDLE *handle)
{
    DAT_EVENT event;
    do {
        if (rail->library.evd_dequeue(rail->requests, &event) != DAT_SUCCESS)
            return false;
    } while (event.event_number != DAT_CONNECTION_REQUEST_EVENT);
    *handle = event.event_data.cr_arrival_event_data.cr_handle;
    return true;
}

static void take_request(struct ferry_dat_rail *rail, struct request request)
{
    DAT_CR_PARAM call;
    if (rail->library.cr_query(request.handle, DAT_CR_FIELD_PRIVATE_DATA_SIZE | DAT_CR_FIELD_PRIVATE_DATA,
                               &call) == DAT_SUCCESS)
        request.greeting = ferry_dat_read_greeting(call.private_data, call.private_data_size);
    if (ferry_le32(request.greeting.verb) == FERRY_DAT_CALL)
        rail->rail.upcalls->request(&rail->rail, &request, &request.greeting.hello);
    else
        reject(rail, &request, NULL);
}

static void take_newest_first(struct ferry_dat_rail *rail)
{
    DAT_CR_HANDLE *handles = malloc(rail->request_depth * sizeof *handles);
    uint32_t count = 0;
    while (handles && count < rail->request_depth && next_request(rail, &handles[count]))
        count++;
    while (count)
        take_request(rail, (struct request){.handle = handles[--count], .may_have_expired = true});
    free(handles);
}

void ferry_dat_take_requests(struct ferry_dat_rail *rail, bool was_absent)
{
    /* A request over a socket waits for as long as it takes. */
    if (was_absent && !ferry_dat_uses_sockets(rail))
        take_newest_first(rail);
    for (struct request request = {0}; next_request(rail, &request.handle);)
        take_request(rail, request);
}

void ferry_dat_drop_requests(struct ferry_dat_rail *rail)
{
    for (struct request request = {0}; next_request(rail, &request.handle);)
        reject(rail, &request, NULL);
}
