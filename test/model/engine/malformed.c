/* SPDX-License-Identifier: BSD-3-Clause */
/* What a peer says is checked: its token, its version, and every length and count. */
#include "test/model/engine/garble.h"

static bool has_lost_peer(void)
{
    return cluster.lost_peers > 0;
}

static void with_wrong_token(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = true;
    uint64_t flip = UINT64_C(1) << fabric_random(64);
    unsigned queue_pairs = fabric_usage(cluster.ranks[1].process).queue_pairs;

    cluster.ranks[1].card.token ^= flip;
    send_message(0, 1, 8);
    run_until(has_lost_peer, "calling with a wrong token");
    require(work.messages == 1 && cluster_total(connections) == 0);
    require(fabric_usage(cluster.ranks[1].process).queue_pairs <= queue_pairs);
    require(log_count(FERRY_ERROR) == 1);
    cluster.ranks[1].card.token ^= flip;
    work.messages = work.failed = 0;
    send_message(1, 2, 8); /* the listener is none the worse */
    run_until(is_quiet, "sending after a refusal");
    cluster_stop();
}

static void a_request_without_the_token_is_refused(void **state)
{
    run_seeds(with_wrong_token, VARIANTS, 100);
}

/* Each side then sees the other as version 77. */
static void raise_version(void *context, enum fabric_traffic traffic, struct fabric_process *receiver,
                          uint8_t *bytes, uint32_t *size)
{
    const uint16_t start[] = {ferry_le16(FERRY_WIRE_MAGIC), ferry_le16(FERRY_WIRE_VERSION)};
    uint8_t *hello = memmem(bytes, *size, start, sizeof start);

    if (hello)
        hello[offsetof(struct ferry_hello, version)] = 77;
}

static void with_wrong_version(uint64_t seed)
{
    char why[FERRY_WHY_SIZE] = "", own[32];

    snprintf(own, sizeof own, " %d", FERRY_WIRE_VERSION);
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 3, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = true;
    cluster.ranks[2].card.version = ferry_le16(77);
    require(!ferry_rdma_reaches(cluster.ranks[0].engine, 2, why) && strstr(why, "77") && strstr(why, own));
    fabric_set_tap(raise_version, NULL);
    send_message(0, 1, 8);
    run_until(has_lost_peer, "calling with a wrong version");
    require(work.messages == 1 && log_mentions(FERRY_ERROR, "version 77"));
    cluster_stop();
}

static void another_wire_version_is_refused_with_both_named(void **state)
{
    run_seeds(with_wrong_version, VARIANTS, 100);
}

enum flaw {
    TOO_LONG,
    CUT_SHORT,
    UNKNOWN_KIND,
    SKIPPED_NUMBER,
    OTHER_EPOCH,
    FALSE_CREDIT,
    FALSE_ACK,
    SHORT_CONTROL,
    FLAWS
};

static void spoil_header(void *context, enum fabric_traffic traffic, struct fabric_process *receiver,
                         uint8_t *bytes, uint32_t *size)
{
    struct ferry_header *header = (void *)bytes;
    enum flaw flaw = *(enum flaw *)context;

    if (traffic != FABRIC_SEND || header->kind != FERRY_KIND_USER)
        return;
    header->length |= flaw == TOO_LONG ? ferry_le32(0xfffffff0) : 0;
    *size = flaw == CUT_SHORT ? sizeof *header - 1 : *size;
    header->kind = flaw == UNKNOWN_KIND ? 200 : flaw == SHORT_CONTROL ? FERRY_KIND_CONTROL : header->kind;
    header->sequence ^= flaw == SKIPPED_NUMBER ? ferry_le16(4) : 0;
    header->counts.epoch ^= flaw == OTHER_EPOCH ? ferry_le16(4) : 0;
    header->counts.reposted ^= flaw == FALSE_CREDIT ? ferry_le16(0x400) : 0;
    header->counts.delivered ^= flaw == FALSE_ACK ? ferry_le16(0x400) : 0;
}

static void with_flawed_header(uint64_t seed)
{
    enum flaw flaw = (enum flaw)(seed % FLAWS);

    cluster_start(seed, (struct layout){variant_of(seed / FLAWS), .ranks = 2, .options = SMALL_BUFFERS});
    cluster.may_lose_peers = true;
    fabric_set_tap(spoil_header, &flaw);
    send_message(0, 1, 8);
    run_until(is_quiet_or_lost, "sending a flawed header");
    require(work.messages == 1 && log_mentions(FERRY_ERROR, "node0"));
    cluster_stop();
}

static void a_flawed_header_is_reported_and_never_delivered(void **state)
{
    run_seeds(with_flawed_header, 4 * FLAWS, 100);
}

static void garble(enum garble_target target, uint64_t seed)
{
    uint8_t input[2 + 4 * 12];

    for (size_t at = 0; at < sizeof input; at++)
        input[at] = (uint8_t)unit_random(&seed);
    for (size_t at = 2; at < sizeof input; at += 4)
        input[at + 1] %= target == GARBLE_PACKETS ? 64 : 160;
    run_garbled_job(target, input, 2 + 4 * (1 + unit_random(&seed) % 12));
}

static void garble_handshakes(uint64_t seed)
{
    garble(GARBLE_HANDSHAKES, seed);
}

static void garble_packets(uint64_t seed)
{
    garble(GARBLE_PACKETS, seed);
}

static void garbled_handshakes_do_no_harm(void **state)
{
    run_seeds(garble_handshakes, 300, 1);
}

static void garbled_packets_do_no_harm(void **state)
{
    run_seeds(garble_packets, 300, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_without_the_token_is_refused),
        cmocka_unit_test(another_wire_version_is_refused_with_both_named),
        cmocka_unit_test(a_flawed_header_is_reported_and_never_delivered),
        cmocka_unit_test(garbled_handshakes_do_no_harm),
        cmocka_unit_test(garbled_packets_do_no_harm),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
