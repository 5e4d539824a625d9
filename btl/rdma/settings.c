/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of the engine's options and counters. */
#include "btl/rdma/state.h"

static bool check_queues(const char *text, char *why)
{
    struct ferry_queues queues;
    return ferry_queues_parse(text, &queues, why);
}

#define OPTION(field, KIND, default_text) FERRY_OPTION(struct ferry_rdma_settings, field, KIND, default_text)

static const struct ferry_option options[] = {
    {OPTION(eager_limit, NUMBER, "12k"), .least = 256, .most = FERRY_MIB, .clamps = true, .openib = "=",
     .help = "The largest message, with ob1's header, that goes over RDMA without a rendezvous"},
    {OPTION(max_send_size, NUMBER, "12k"), .least = 256, .most = FERRY_MIB, .clamps = true, .openib = "=",
     .help = "The largest fragment of a long message that is copied rather than read in place"},
    {OPTION(receive_queues, TEXT, ""), .check = check_queues, .openib = "=",
     .help = "Per-peer (P,size,count), shared (S,...) or XRC (X,...) receive queues, in openib's grammar. "
             "Empty: shared where "
             "that is safe, else per peer"},
    {OPTION(use_eager_rdma, NUMBER, "-1"), .least = -1, .most = 1, .clamps = true, .openib = "=",
     .help = "Let busy peers write into a polled ring. -1: where the device places data in order; 0: never; "
             "1: always, with "
             "checksums where needed"},
    {OPTION(eager_rdma_threshold, NUMBER, "16"), .least = 1, .most = 32768, .clamps = true, .openib = "=",
     .help = "The packets from a peer that earn it a ring"},
    {OPTION(max_eager_rdma, NUMBER, "16"), .most = 4096, .clamps = true, .openib = "=",
     .help = "The most peers that get a ring"},
    {OPTION(eager_rdma_num, NUMBER, "32"), .least = 1, .most = 256, .clamps = true, .openib = "=",
     .help = "The slots in a ring, of 2 KiB each"},
    {OPTION(use_message_coalescing, FLAG, "true"), .openib = "=",
     .help = "Put small messages that wait for credits into one packet"},
    {OPTION(atomics, CHOICE, "auto"), .choices = "auto,messages",
     .help = "auto: by the adapter where that is exact. messages: always by the target's processor, which "
             "survives the loss of a link"},
    {OPTION(stripe_size, NUMBER, "128k"), .least = 256, .most = INT32_MAX / 2,
     .help = "The least that one rail gets of a put or get. From twice this size, one is striped and kept "
             "apart from messages"},
    {OPTION(link_timeout, NUMBER, "20"), .least = 1, .most = 86400,
     .help = "The seconds for which an iWARP connection may be silent before it counts as lost. Elsewhere "
             "ib_timeout decides"},
    {OPTION(recovery_timeout, NUMBER, "120"), .least = 1, .most = 86400,
     .help = "The seconds for which ferry tries to reach a lost peer before it ends the job"},
};

const struct ferry_options ferry_rdma_options = {"btl", options, FERRY_COUNT_OF(options),
                                                 sizeof(struct ferry_rdma_settings)};

#define COUNTER(field, text)                                      \
    {                                                             \
#field, offsetof(struct ferry_rdma_counters, field), text \
    }

static const struct ferry_counter counters[] = {
    COUNTER(peers, "Peers contacted over RDMA"),
    COUNTER(messages, "Messages sent over RDMA"),
    COUNTER(bytes, "Bytes carried over RDMA by messages, puts, gets and atomics"),
    COUNTER(ring_messages, "Messages written into eager rings"),
    COUNTER(coalesced_messages, "Messages that shared a packet"),
    COUNTER(credit_stalls, "Times that messages began to wait for credits or for the send queue"),
    COUNTER(put_bytes, "Bytes put"),
    COUNTER(get_bytes, "Bytes got"),
    COUNTER(atomics, "Atomic operations"),
    COUNTER(copied_bytes, "Bytes put or got by messages, since memory could not be pinned"),
    COUNTER(connections, "Connections opened"),
    COUNTER(retries, "Attempts to connect that failed or were crossed"),
    COUNTER(failovers, "Connections that were lost while in use"),
};

const struct ferry_counters ferry_rdma_counter_table = {counters, FERRY_COUNT_OF(counters)};
