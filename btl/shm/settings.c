/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/settings.h"

#define OPTION(field, KIND, fallback) FERRY_OPTION(struct ferry_shm_settings, field, KIND, fallback)

static const struct ferry_option options[] = {
    {OPTION(shm_eager_limit, NUMBER, "32k"), .least = 256, .most = 32 * FERRY_KIB,
     .help = "Largest message that goes to a rank on the same host without waiting for its receive"},
    {OPTION(shm_ring_size, NUMBER, "0"), .least = 0, .most = 4 * FERRY_MIB,
     .help = "Bytes in the ring that a busy sender on the same host is given, rounded up to a power of two "
             "from 128k; 0 chooses by the number of ranks"},
    {OPTION(shm_max_rings, NUMBER, "16"), .least = 0, .most = 64,
     .help = "Most senders that get a ring of their own to one rank; the others share a queue"},
    {OPTION(shm_ring_threshold, NUMBER, "16"), .least = 0, .most = 1000000,
     .help = "Messages that a sender puts through the shared queue before it takes a ring"},
    {OPTION(shm_single_copy, CHOICE, "auto"), .choices = "auto,none",
     .help = "Whether ranks may read and write each other's memory by cross-memory attach"},
    {OPTION(shm_bulk, CHOICE, "auto"), .choices = "auto,pipeline,share,alone",
     .help = "How a put or get on one host is copied: by both ranks through a ring, by both with "
             "cross-memory attach, or by its origin alone; auto measures all three"},
    {OPTION(shm_map_alloc_mem, FLAG, "true"),
     .help = "Map the MPI_Alloc_mem memory of peers on the same host, and copy from and to it directly"},
};

const struct ferry_options ferry_shm_options = {"btl", options, FERRY_COUNT_OF(options),
                                                sizeof(struct ferry_shm_settings)};

#define COUNTER(field, help)                                            \
    {                                                                   \
        "shm_" #field, offsetof(struct ferry_shm_counters, field), help \
    }

static const struct ferry_counter counters[] = {
    COUNTER(peers, "Ranks on this host that this rank has sent to, put to or got from"),
    COUNTER(messages, "Messages sent through shared memory"),
    COUNTER(bytes, "Bytes carried through shared memory by messages, puts, gets and atomics"),
    COUNTER(put_bytes, "Bytes put to ranks on this host"),
    COUNTER(get_bytes, "Bytes got from ranks on this host"),
    COUNTER(atomics, "Atomic operations on ranks on this host"),
    COUNTER(pipelined_bytes, "Bytes put or got by two copies, with the peer's help"),
    COUNTER(attached_bytes, "Bytes put or got by cross-memory attach"),
    COUNTER(mapped_bytes, "Bytes put or got through a mapping of MPI_Alloc_mem memory"),
    COUNTER(rings, "Peers that this rank has a ring of its own to"),
    COUNTER(stalls, "Messages that had to wait for room in a ring or queue"),
};

const struct ferry_counters ferry_shm_counter_table = {counters, FERRY_COUNT_OF(counters)};
