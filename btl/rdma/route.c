/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/route.h"

#include <string.h>

_Static_assert((int)FERRY_WIRE_RAILS == FERRY_MAX_RAILS && (int)FERRY_WIRE_ADDRESS_SIZE == FERRY_ADDRESS_SIZE,
               "card");

static size_t card_size(size_t rails)
{
    return offsetof(struct ferry_card, rails) + rails * sizeof(struct ferry_card_rail);
}

size_t ferry_rdma_card(const struct ferry_rdma *engine, struct ferry_card *card)
{
    *card = (struct ferry_card){.magic = ferry_le16(FERRY_WIRE_MAGIC),
                                .version = ferry_le16(FERRY_WIRE_VERSION),
                                .rail_count = ferry_le32(engine->port_count),
                                .token = ferry_le64(engine->host.token)};
    for (unsigned at = 0; at < engine->port_count; at++) {
        const struct ferry_port *port = &engine->ports[at];
        card->rails[at] =
            (struct ferry_card_rail){.probe_address = ferry_le64((uintptr_t)port->probe->memory),
                                     .probe_key = ferry_le32(port->probe->pins[port->domain].remote_key),
                                     .domain = (uint8_t)port->domain,
                                     .is_near = port->rail->is_near,
                                     .gigabits = ferry_le16(port->rail->megabits / 1000)};
        memcpy(card->rails[at].address, port->rail->address.bytes, FERRY_ADDRESS_SIZE);
    }
    return card_size(engine->port_count);
}

bool ferry_card_is_valid(const struct ferry_card *card, size_t size, char *why)
{
    if (size < card_size(0) || ferry_le16(card->magic) != FERRY_WIRE_MAGIC)
        return ferry_because(why, "it has published no RDMA port. Run ferry_info --check on its host");
    if (ferry_le16(card->version) != FERRY_WIRE_VERSION)
        return ferry_because(
            why, "it speaks wire version %u, and this rank version %d. Install the same ferry on every host",
            ferry_le16(card->version), FERRY_WIRE_VERSION);
    uint32_t count = ferry_le32(card->rail_count);
    bool is_whole = count && count <= FERRY_MAX_RAILS && size >= card_size(count);
    for (uint32_t at = 0; is_whole && at < count; at++)
        is_whole = card->rails[at].domain < FERRY_MAX_RAILS;
    return is_whole ||
           ferry_because(why, "its published address is damaged. Install the same ferry on every host");
}

bool ferry_card_fetch(const struct ferry_rdma *engine, uint64_t id, struct ferry_card *card, char *why)
{
    return ferry_card_is_valid(card, engine->host.fetch_card(engine->host.context, id, card), why);
}

struct pairing {
    unsigned scores[FERRY_MAX_RAILS][FERRY_MAX_RAILS]; /* 0 once taken */
    unsigned local_used, remote_used;                  /* a bit for each rail */
};

/* The device's judgement decides, then nearness, then the order of the rails. */
static void score(const struct ferry_rdma *engine, const struct ferry_card *card, struct pairing *pairing,
                  char *why)
{
    for (unsigned local = engine->port_count; local--;) {
        struct ferry_rail *rail = engine->ports[local].rail;
        for (unsigned remote = ferry_le32(card->rail_count); remote--;) {
            unsigned reach = rail->ops->reach(rail, ferry_address_in(&card->rails[remote]), why);
            unsigned nearness = (unsigned)rail->is_near + (card->rails[remote].is_near != 0);
            pairing->scores[local][remote] =
                reach ? reach * 64 + nearness * 16 + 2 * FERRY_MAX_RAILS - local - remote : 0;
        }
    }
}

/* Takes the best pair of which at most `most_used` ends are in another route. */
static bool take_best(struct pairing *pairing, unsigned most_used, struct ferry_route *route)
{
    unsigned best = 0;
    for (unsigned local = 0; local < FERRY_MAX_RAILS; local++) {
        for (unsigned remote = 0; remote < FERRY_MAX_RAILS; remote++) {
            unsigned used = (pairing->local_used >> local & 1) + (pairing->remote_used >> remote & 1);
            if (used <= most_used && pairing->scores[local][remote] > best) {
                best = pairing->scores[local][remote];
                *route = (struct ferry_route){.local = (uint8_t)local, .remote = (uint8_t)remote};
            }
        }
    }
    if (!best)
        return false;
    pairing->scores[route->local][route->remote] = 0;
    pairing->local_used |= 1U << route->local;
    pairing->remote_used |= 1U << route->remote;
    return true;
}

unsigned ferry_routes_find(const struct ferry_rdma *engine, const struct ferry_card *card,
                           struct ferry_route *routes, char *why)
{
    struct pairing pairing = {0};
    unsigned count = 0;
    score(engine, card, &pairing, why);
    for (; count < FERRY_MAX_RAILS && take_best(&pairing, 0, &routes[count]); count++)
        routes[count].is_striped = !count || (engine->ports[routes[count].local].rail->is_near &&
                                              card->rails[routes[count].remote].is_near);
    /* A rail that is left over shares a partner, and stands by for a failure. */
    while (count < FERRY_MAX_RAILS && take_best(&pairing, 1, &routes[count]))
        count++;
    return count;
}

bool ferry_rdma_reaches(struct ferry_rdma *engine, uint64_t id, char *why)
{
    struct ferry_card card;
    struct ferry_route routes[FERRY_MAX_RAILS];
    return ferry_card_fetch(engine, id, &card, why) && ferry_routes_find(engine, &card, routes, why);
}
