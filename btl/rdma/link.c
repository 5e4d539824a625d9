/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/link.h"

#include "btl/rdma/connect.h"
#include "btl/rdma/inbox.h"
#include "btl/rdma/pool.h"
#include "btl/rdma/pump.h"
#include "btl/rdma/receive.h"
#include "btl/rdma/recovery.h"
#include "btl/rdma/rma.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Several drivers never say that a queue pair has let go of the shared queue. */
#define LONGEST_DRAIN (50 * FERRY_MILLISECOND)

struct ferry_link *ferry_link_make(struct ferry_conn *conn, struct ferry_port *port,
                                   const struct ferry_card_rail *remote)
{
    struct ferry_rdma *engine = port->engine;
    struct ferry_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (struct ferry_link){.conn = conn,
                                .channel = conn->channel,
                                .port = port,
                                .inbox = &link->own_inbox,
                                .serial = ++engine->last_link,
                                .probe_address = ferry_le64(remote->probe_address),
                                .probe_key = ferry_le32(remote->probe_key),
                                .peer_domain = remote->domain};
    link->gigabits =
        (uint16_t)FERRY_MAX(FERRY_MIN(ferry_le16(remote->gigabits), port->rail->megabits / 1000), 1);
    ferry_list_init(&link->node);
    ferry_list_init(&link->own_inbox.blocks);
    errno = ENOMEM;
    if ((conn->role != FERRY_ROLE_MESSAGES || ferry_inbox_open(link)) &&
        ferry_table_add(&engine->links, link->serial, link)) {
        engine->link_count++;
        return link;
    }
    int error = errno;
    ferry_blocks_destroy(engine, &link->own_inbox.blocks);
    free(link);
    errno = error;
    return NULL;
}

bool ferry_link_prepare(struct ferry_qp *qp)
{
    struct ferry_link *link = qp->owner;
    link->qp = qp;
    link->depth = (uint16_t)FERRY_MIN(qp->send_depth, FERRY_SEND_DEPTH);
    if (link->conn->role != FERRY_ROLE_MESSAGES)
        return true;
    return ferry_table_add(&link->port->receivers, qp->receive_number, link) &&
           (link->inbox != &link->own_inbox || !ferry_inbox_post(link->inbox, link->port, link));
}

static void stop_sending(struct ferry_link *link)
{
    link->is_broken = true;
    if (link->channel->link == link) {
        link->channel->link = NULL;
        link->channel->fast_below = 0;
    }
}

/* A failure flushes every request, and a flushed one may be polled before the one that failed. */
static bool is_news(const struct ferry_link *link, enum ferry_loss loss)
{
    return !link->is_broken ||
           (!link->is_fenced && link->loss == FERRY_LOSS_CLOSED && loss == FERRY_LOSS_UNREACHABLE);
}

void ferry_link_break(struct ferry_link *link, enum ferry_loss loss, const char *format, ...)
{
    char why[FERRY_WHY_SIZE];
    va_list arguments;
    if (!is_news(link, loss))
        return;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    free(link->why);
    link->why = strdup(why);
    link->loss = loss;
    stop_sending(link);
    ferry_conn_set_timer(link->conn, 0);
}

bool ferry_link_malformed(struct ferry_link *link, const char *what)
{
    ferry_channel_fail(link->channel, link->port,
                       "sent %s. Its memory or the fabric is corrupting data, or this is a fault in ferry.",
                       what);
    return false;
}

/* A failed dial leaves no queue pair to ask for its number. */
static void stop_receiving(struct ferry_link *link)
{
    struct ferry_table *receivers = &link->port->receivers;
    if (link->qp && ferry_table_find(receivers, link->qp->receive_number) == link)
        ferry_table_remove(receivers, link->qp->receive_number);
    for (uint32_t at = 0; !link->qp && link->depth && at <= receivers->mask; at++) {
        if (receivers->entries[at].value == link) {
            ferry_table_remove(receivers, receivers->entries[at].key);
            break;
        }
    }
}

void ferry_link_fence(struct ferry_link *link)
{
    struct ferry_rdma *engine = link->port->engine;
    if (link->is_fenced)
        return;
    link->is_fenced = true;
    stop_sending(link);
    stop_receiving(link);
    ferry_table_remove(&engine->links, link->serial);
    if (link->qp)
        link->port->rail->ops->fence(link->qp);
    link->destroy_after = engine->now + LONGEST_DRAIN;
    ferry_list_remove(&link->node);
    ferry_list_append(&engine->fenced, &link->node);
    ferry_chores_soon(engine);
}

/* Completions may have been lost with the queue pair, so what it held is taken back from the link's own
 * slots. */
static void take_back(struct ferry_link *link)
{
    for (uint16_t position = link->retired; position != link->posted; position++) {
        struct ferry_held held = link->held[position % FERRY_SEND_DEPTH];
        if (held.frag)
            ferry_frag_release(held.frag);
        if (held.piece)
            ferry_piece_lost(link, held.piece);
    }
}

static void destroy(struct ferry_link *link)
{
    struct ferry_rdma *engine = link->port->engine;
    if (link->qp)
        link->port->rail->ops->destroy(link->qp);
    take_back(link);
    if (link->ring_block)
        engine->ring_count--;
    ferry_block_destroy(engine, link->ring_block);
    ferry_blocks_destroy(engine, &link->own_inbox.blocks);
    ferry_pump(link->channel);
    engine->link_count--;
    free(link->why);
    free(link);
}

static bool is_ripe(const struct ferry_link *link, bool is_impatient)
{
    const struct ferry_rail *rail = link->port->rail;
    return link->conn->link != link &&
           (is_impatient || !link->qp || !rail->post_shared ||
            link->port->engine->now >= link->destroy_after || rail->ops->is_drained(link->qp));
}

void ferry_links_reap(struct ferry_rdma *engine, bool is_impatient)
{
    struct ferry_list ripe;
    ferry_list_init(&ripe);
    ferry_list_for_each_safe (node, &engine->fenced) {
        if (is_ripe(FERRY_CONTAINER(node, struct ferry_link, node), is_impatient)) {
            ferry_list_remove(node);
            ferry_list_append(&ripe, node);
        }
    }
    if (ferry_list_is_empty(&ripe))
        return;
    /* Before, because some devices drop the completions of a destroyed queue pair, and with them shared
     * buffers. After, because others keep them, and its number may be given out again. */
    ferry_receive_all(engine);
    for (struct ferry_list *node; (node = ferry_list_take(&ripe));)
        destroy(FERRY_CONTAINER(node, struct ferry_link, node));
    ferry_receive_all(engine);
}
