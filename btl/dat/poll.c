/* SPDX-License-Identifier: BSD-3-Clause */
/* The dispatchers of completions, and turning their events into verbs' completions. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <stdlib.h>

static void choose_poll(struct ferry_dat_rail *rail)
{
    rail->polls_one = rail->dispatcher_count == 1 && rail->stash.first == rail->stash.end;
}

/* Any one dispatcher may get the completions of the whole shared queue. */
static struct ferry_dat_dispatcher *add_dispatcher(struct ferry_dat_rail *rail, uint32_t entries, char *why)
{
    uint32_t depth = FERRY_MAX(rail->dispatcher_depth, entries + rail->shared.depth);
    if (rail->dispatcher_count == FERRY_DAT_MOST_DISPATCHERS || depth > rail->most_events) {
        ferry_because(why,
                      "its event dispatchers have no room for %u more completions. Ask for fewer buffers in "
                      "btl_ferry_receive_queues",
                      entries);
        errno = ENOSPC;
        return NULL;
    }
    struct ferry_dat_dispatcher *dispatcher = &rail->dispatchers[rail->dispatcher_count];
    DAT_RETURN status = rail->library.evd_create(rail->adapter, (DAT_COUNT)depth, DAT_HANDLE_NULL,
                                                 DAT_EVD_DTO_FLAG, &dispatcher->handle);
    if (status != DAT_SUCCESS) {
        ferry_dat_blame(&rail->library, "dat_evd_create", status, why);
        return NULL;
    }
    dispatcher->room = depth - rail->shared.depth;
    rail->dispatcher_count++;
    choose_poll(rail);
    return dispatcher;
}

struct ferry_dat_dispatcher *ferry_dat_claim(struct ferry_dat_rail *rail, uint32_t entries, char *why)
{
    unsigned at = 0;
    while (at < rail->dispatcher_count && rail->dispatchers[at].room < entries)
        at++;
    struct ferry_dat_dispatcher *dispatcher =
        at < rail->dispatcher_count ? &rail->dispatchers[at] : add_dispatcher(rail, entries, why);
    if (dispatcher)
        dispatcher->room -= entries;
    return dispatcher;
}

static FERRY_COLD void translate_failure(const struct ferry_dat_work *work, DAT_DTO_COMPLETION_STATUS status,
                                         struct ibv_wc *completion)
{
    completion->status = ferry_dat_verbs_status(status);
    completion->vendor_err = status;
    if (work->endpoint)
        work->endpoint->has_failed = true;
}

/* An atomic completes with an extension event, which holds the same data. */
FERRY_INLINE bool dequeue(struct ferry_dat_rail *rail, DAT_EVD_HANDLE dispatcher, struct ibv_wc *completion)
{
    DAT_EVENT event;
    if (rail->library.evd_dequeue(dispatcher, &event) != DAT_SUCCESS)
        return false;
    const DAT_DTO_COMPLETION_EVENT_DATA *data = &event.event_data.dto_completion_event_data;
    struct ferry_dat_work *work = data->user_cookie.as_ptr;
    completion->wr_id = work->id;
    completion->status = IBV_WC_SUCCESS;
    completion->byte_len = data->transfered_length;
    if (ferry_unlikely(data->status != DAT_DTO_SUCCESS))
        translate_failure(work, data->status, completion);
    if (!work->endpoint) {
        ferry_dat_end_shared(&rail->shared, work, completion);
        return true;
    }
    completion->opcode = work->opcode;
    completion->qp_num = work->endpoint->qp.receive_number;
    work->endpoint->receives_ended += work->opcode == IBV_WC_RECV;
    return true;
}

/* Takes the dispatchers in turn, so that a busy one does not starve the rest. */
static bool dequeue_any(struct ferry_dat_rail *rail, struct ibv_wc *completion)
{
    for (unsigned tried = 0; tried < rail->dispatcher_count; tried++) {
        rail->dispatcher_turn = (rail->dispatcher_turn + 1) % rail->dispatcher_count;
        if (dequeue(rail, rail->dispatchers[rail->dispatcher_turn].handle, completion))
            return true;
    }
    rail->shared.burst = 0;
    return false;
}

static FERRY_NOINLINE int poll_all(struct ferry_dat_rail *rail, int most, struct ibv_wc *completions)
{
    int count = 0;
    while (count < most && rail->stash.first < rail->stash.end)
        completions[count++] = rail->stash.entries[rail->stash.first++];
    while (count < most && dequeue_any(rail, &completions[count]))
        count++;
    choose_poll(rail);
    return count;
}

int ferry_dat_poll(struct ibv_cq *queue, int most, struct ibv_wc *completions)
{
    struct ferry_dat_rail *rail = (struct ferry_dat_rail *)(void *)queue;
    if (ferry_unlikely(!rail->polls_one))
        return poll_all(rail, most, completions);
    for (int count = 0; count < most; count++) {
        if (!dequeue(rail, rail->dispatchers[0].handle, &completions[count])) {
            rail->shared.burst = 0;
            return count;
        }
    }
    return most;
}

static bool make_room_in_stash(struct ferry_dat_rail *rail)
{
    if (rail->stash.first == rail->stash.end)
        rail->stash.first = rail->stash.end = 0;
    if (rail->stash.end < rail->stash.capacity)
        return true;
    size_t capacity = 2 * rail->stash.capacity + FERRY_SEND_DEPTH;
    struct ibv_wc *entries = reallocarray(rail->stash.entries, capacity, sizeof *entries);
    if (!entries)
        return false;
    rail->stash.entries = entries;
    rail->stash.capacity = capacity;
    return true;
}

bool ferry_dat_stash(struct ferry_dat_rail *rail)
{
    bool has_room;
    while ((has_room = make_room_in_stash(rail)) && dequeue_any(rail, &rail->stash.entries[rail->stash.end]))
        rail->stash.end++;
    choose_poll(rail);
    return has_room;
}
