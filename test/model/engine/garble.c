/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/model/engine/garble.h"

struct edit {
    uint8_t message, offset, action, value;
};

enum { MESSAGES = 32, CARD = MESSAGES - 1 };

struct script {
    enum garble_target target;
    const struct edit *edits;
    size_t count;
    unsigned seen;
};

static void apply(const struct script *script, unsigned message, uint8_t *bytes, uint32_t *size)
{
    for (const struct edit *edit = script->edits; edit < script->edits + script->count; edit++) {
        if (edit->message % MESSAGES != message || edit->offset >= *size)
            continue;
        if (edit->action % 8 == 7)
            *size = edit->offset;
        else if (edit->action % 2)
            bytes[edit->offset] ^= edit->value;
        else
            bytes[edit->offset] = edit->value;
    }
}

static void tap(void *context, enum fabric_traffic traffic, struct fabric_process *receiver, uint8_t *bytes,
                uint32_t *size)
{
    struct script *script = context;

    if ((traffic == FABRIC_SEND) == (script->target == GARBLE_PACKETS))
        apply(script, script->seen++, bytes, size);
}

/* Ferry cannot know that a plausible key, size or address from its peer is wrong. The adapter then objects.
 */
static void excuse_believing_the_peer(void)
{
    static const enum fabric_rule rules[] = {
        FABRIC_RULE_REMOTE_KEY, FABRIC_RULE_MESSAGE_SIZE,     FABRIC_RULE_MTU,       FABRIC_RULE_READ_DEPTH,
        FABRIC_RULE_XRC,        FABRIC_RULE_IWARP_NO_RECEIVE, FABRIC_RULE_ADDRESS,   FABRIC_RULE_EARLY_SEND,
        FABRIC_RULE_OPCODE,     FABRIC_RULE_STALE_PACKET,     FABRIC_RULE_PARTITION,
    };

    for (size_t at = 0; at < COUNT(rules); at++)
        fabric_tolerate(rules[at]);
}

static void start_job(void)
{
    open_counter(1, false);
    for (int sent = 0; sent < 8; sent++)
        send_message(sent % 4 == 0, sent % 4 != 0, sent == 5 ? 4096 : (size_t)sent * 9);
    start_transfer(0, 1, FERRY_OP_PUT, 100, PIN_NEITHER);
    start_transfer(1, 0, FERRY_OP_GET, 100, PIN_NEITHER);
    start_transfer(1, 0, FERRY_OP_PUT, 40000, PIN_BOTH);
    start_atomic(0, 1);
}

void run_garbled_job(enum garble_target target, const uint8_t *input, size_t size)
{
    if (size < 2)
        return;
    struct script script = {target, (const struct edit *)(input + 2), (size - 2) / sizeof(struct edit), 0};

    cluster_start(input[1],
                  (struct layout){variant_of(input[0]), .ranks = 2, .adapters = input[0] < 192 ? 1 : 2,
                                  .options = SMALL_BUFFERS " eager_rdma_threshold=2 recovery_timeout=1"});
    excuse_believing_the_peer();
    cluster.may_lose_peers = work.may_be_garbled = true;
    if (target == GARBLE_HANDSHAKES) {
        uint32_t card_size = (uint32_t)cluster.ranks[1].card_size;

        apply(&script, CARD, (uint8_t *)&cluster.ranks[1].card, &card_size);
        cluster.ranks[1].card_size = card_size;
    }
    fabric_set_tap(tap, &script);
    start_job();
    run_for(300 * FABRIC_MS);
    cluster_stop();
}
