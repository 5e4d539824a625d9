/* SPDX-License-Identifier: BSD-3-Clause */
/* Bulk data goes over a lane on each near rail, so that messages do not wait behind it. The link for messages
 * stands in until the lane on its own port is open, since opening one needs the peer to be inside MPI. */
#include "btl/rdma/stripe.h"

#include "btl/rdma/channel.h"
#include "btl/rdma/connect.h"
#include "btl/rdma/rma.h"

enum {
    LONGEST_PIECE = 8 * FERRY_MIB, /* a longer one could pass for a silent link */
    PIECES_PER_OPERATION = 8,
    MOST_LANED_ON_ONE_RAIL = 16, /* peers; there a lane adds a queue pair and no bandwidth */
};

static bool is_usable(const struct ferry_link *link)
{
    return link && link->is_open && !link->is_broken;
}

static bool has_lanes(struct ferry_channel *channel)
{
    bool has_second_rail = channel->route_count > 1 && channel->routes[1].is_striped;
    return channel->lanes || ((has_second_rail || channel->engine->laned_channels < MOST_LANED_ON_ONE_RAIL) &&
                              ferry_channel_make_lanes(channel));
}

/* Whether `link` would finish another piece before `best`. */
static bool is_sooner(const struct ferry_link *link, const struct ferry_link *best, size_t length)
{
    return ferry_link_takes_piece(link) && (!best || (link->bytes_in_flight + length) * best->gigabits <
                                                         (best->bytes_in_flight + length) * link->gigabits);
}

static struct ferry_link *choose_lane(struct ferry_channel *channel, size_t length)
{
    struct ferry_link *best = NULL;
    bool stands_in = true;
    for (unsigned route = 0; route < channel->route_count; route++) {
        struct ferry_conn *lane = &channel->lanes[route];
        if (channel->routes[route].is_striped && lane->state == FERRY_CONN_IDLE &&
            !channel->engine->is_leaving)
            ferry_conn_set_timer(lane, 0);
        if (is_usable(lane->link) && lane->link->port == channel->link->port)
            stands_in = false;
        if (is_sooner(lane->link, best, length))
            best = lane->link;
    }
    return stands_in && is_sooner(channel->link, best, length) ? channel->link : best;
}

struct ferry_link *ferry_stripe_choose(struct ferry_channel *channel, size_t total, size_t *length)
{
    size_t stripe_size = (size_t)channel->engine->settings->stripe_size;
    struct ferry_link *link = ferry_link_takes_piece(channel->link) ? channel->link : NULL;
    *length = LONGEST_PIECE;
    if (total >= 2 * stripe_size && has_lanes(channel)) {
        if (channel->route_count > 1)
            *length = FERRY_MIN(*length, FERRY_MAX(stripe_size, total / PIECES_PER_OPERATION));
        link = choose_lane(channel, FERRY_MIN(*length, total));
    }
    if (link)
        *length = FERRY_MIN(*length, link->qp->largest_piece);
    return link;
}
