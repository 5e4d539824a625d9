/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/inbox.h"

#include "btl/rdma/pool.h"

enum {
    OWN_WINDOW = 14, /* keeps a peer under 256 KiB at the default eager limit */
    SHARED_WINDOW = 32,
    LEAST_WINDOW = 2,
    FIRST_SHARED = 32,
    LEAST_SHARED = 8,
    MOST_BATCH = 8,
    LEAST_SHRUNK_BUFFER = 512,
};

static uint32_t wanted_buffer_size(const struct ferry_rdma *engine)
{
    int64_t payload = FERRY_MAX(engine->settings->eager_limit, engine->settings->max_send_size);
    size_t size = sizeof(struct ferry_header) + (size_t)payload;
    if (engine->queues.size)
        size = FERRY_MIN(size, engine->queues.size + sizeof(struct ferry_header));
    return (uint32_t)ferry_round_up(size, FERRY_LEAST_BUFFER);
}

static bool add_buffers(struct ferry_inbox *inbox, struct ferry_port *port, uint32_t count, bool is_optional)
{
    struct ferry_block_plan plan = {.size = (size_t)count * inbox->buffer_size,
                                    .item_size = sizeof(struct ferry_buffer),
                                    .count = count,
                                    .domains = 1U << port->domain,
                                    .access = FERRY_ACCESS_LOCAL_WRITE,
                                    .is_optional = is_optional};
    struct ferry_block *block = ferry_block_make(port->engine, &plan);
    if (!block)
        return false;
    ferry_list_append(&inbox->blocks, &block->node);
    inbox->count += count;
    struct ferry_buffer *buffer = (void *)block->items;
    for (size_t offset = 0; offset < plan.size; offset += inbox->buffer_size, buffer++) {
        buffer->element = (struct ibv_sge){(uintptr_t)block->memory + offset, inbox->buffer_size,
                                           block->pins[port->domain].local_key};
        buffer->request = (struct ibv_recv_wr){(uintptr_t)buffer, inbox->used, &buffer->element, 1};
        inbox->used = &buffer->request;
    }
    return true;
}

static uint32_t batch_for(uint32_t count)
{
    return FERRY_MIN((count + 3) / 4, MOST_BATCH);
}

/* Takes one step towards less memory. Returns false at the smallest. */
static bool shrink(struct ferry_inbox *inbox, uint32_t *count, uint32_t least)
{
    if (*count > least && (*count > 2 * least || inbox->buffer_size <= LEAST_SHRUNK_BUFFER))
        *count = FERRY_MAX(*count / 2, least);
    else if (inbox->buffer_size > LEAST_SHRUNK_BUFFER)
        inbox->buffer_size = (uint32_t)ferry_round_up(inbox->buffer_size / 2, FERRY_LEAST_BUFFER);
    else
        return false;
    return true;
}

static void tell_of_shrinking(const struct ferry_port *port)
{
    ferry_log(&port->engine->host.log, FERRY_NOTICE,
              "%s: little memory can be pinned, so ferry uses smaller receive queues, which is slower. Raise "
              "'ulimit -l'.",
              port->rail->name);
}

int ferry_inbox_post(struct ferry_inbox *inbox, const struct ferry_port *port, const struct ferry_link *link)
{
    struct ibv_recv_wr *first = inbox->used, *bad = first;
    int error = 0;
    inbox->until_batch = inbox->batch;
    if (inbox != &port->inbox)
        error = first ? link->qp->post_receive(link->qp->receive_queue, first, &bad) : 0;
    else if (first)
        error = port->rail->post_shared(port->rail->shared, first, &bad);
    inbox->used = error ? bad : NULL;
    return error;
}

static uint32_t most_shared(const struct ferry_port *port)
{
    uint32_t wanted = port->engine->queues.count ? port->engine->queues.count : FERRY_DEFAULT_SHARED_DEPTH;
    return FERRY_MIN(wanted, port->rail->shared_depth);
}

static void start_shared(struct ferry_port *port)
{
    port->inbox.batch = batch_for(port->inbox.count);
    /* What a failed post leaves over is posted with the chores. */
    ferry_inbox_post(&port->inbox, port, NULL);
    if (port->inbox.count < most_shared(port))
        port->rail->ops->watch_shared(port->rail, (port->inbox.count + 3) / 4);
}

bool ferry_inbox_open_shared(struct ferry_port *port)
{
    const struct ferry_rdma *engine = port->engine;
    struct ferry_inbox *inbox = &port->inbox;
    uint32_t count =
        FERRY_MIN(engine->queues.initial ? engine->queues.initial : FIRST_SHARED, most_shared(port));
    uint32_t wanted = count;
    inbox->buffer_size = wanted_buffer_size(engine);
    /* The budget holds as long as there is something smaller to try. */
    while (!add_buffers(inbox, port, count, true)) {
        if (shrink(inbox, &count, LEAST_SHARED))
            continue;
        if (!add_buffers(inbox, port, count, false))
            return false;
        break;
    }
    if (count < wanted || inbox->buffer_size < wanted_buffer_size(engine))
        tell_of_shrinking(port);
    start_shared(port);
    return true;
}

void ferry_inbox_grow_shared(struct ferry_port *port)
{
    uint32_t more = FERRY_MIN(port->inbox.count, most_shared(port) - port->inbox.count);
    if (more && add_buffers(&port->inbox, port, more, true))
        start_shared(port);
}

/* Up to a batch less one may be waiting to be posted, and the window must not count on those. */
static bool add_own(struct ferry_link *link, uint32_t window, bool is_optional)
{
    link->window = (uint16_t)window;
    link->inbox->until_batch = link->inbox->batch = batch_for(window);
    return add_buffers(link->inbox, link->port, window + FERRY_RESERVED_RECEIVES + link->inbox->batch - 1,
                       is_optional);
}

/* Under a memlock limit a peer gets a part of what is left, and the least once its connection has lacked
 * memory. */
static size_t fair_share(const struct ferry_link *link)
{
    const struct ferry_rdma *engine = link->port->engine;
    size_t budget = engine->host.pin_budget / 2;
    if (!budget)
        return SIZE_MAX;
    return link->channel->trouble.lacks_memory ? 0 : (budget - FERRY_MIN(budget, engine->pinned_bytes)) / 8;
}

bool ferry_inbox_open(struct ferry_link *link)
{
    const struct ferry_rdma *engine = link->port->engine;
    if (link->port->rail->post_shared) {
        link->inbox = &link->port->inbox;
        link->window = (uint16_t)FERRY_MAX(FERRY_MIN(SHARED_WINDOW, most_shared(link->port)), LEAST_WINDOW);
        return true;
    }
    uint32_t wanted = engine->queues.kind == FERRY_QUEUE_PER_PEER ? engine->queues.count : OWN_WINDOW;
    uint32_t window = wanted = FERRY_MAX(FERRY_MIN(wanted, FERRY_MOST_WINDOW), LEAST_WINDOW);
    link->inbox->buffer_size = wanted_buffer_size(engine);
    while ((size_t)window * link->inbox->buffer_size > fair_share(link) || !add_own(link, window, true)) {
        if (shrink(link->inbox, &window, LEAST_WINDOW))
            continue;
        if (!add_own(link, window, false))
            return false;
        break;
    }
    if (window < wanted || link->inbox->buffer_size < wanted_buffer_size(engine))
        tell_of_shrinking(link->port);
    return true;
}
