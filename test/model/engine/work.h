/* SPDX-License-Identifier: BSD-3-Clause */
/* Work for the ranks that checks itself: every byte, the order of messages, and that nothing happens twice.
 */
#ifndef FERRY_TEST_MODEL_ENGINE_WORK_H
#define FERRY_TEST_MODEL_ENGINE_WORK_H

#include "test/model/engine/cluster.h"

/* For cluster.c */
void work_reset(void);
void work_deliver(struct ferry_peer *peer, uint8_t tag, void *data, size_t length);
void work_withdraw(struct rank *rank);
void work_unpin(struct rank *rank);
void work_release(void);
const char *work_pending(void);

struct work {
    uint64_t messages, callbacks, operations; /* unfinished */
    unsigned failed;                          /* callbacks that said so */
    unsigned echoes;           /* percent of messages that are answered from inside `deliver` */
    void (*on_delivery)(void); /* may be NULL */
    size_t overreach;          /* bytes by which transfers miss their remote buffer */
    size_t bulk_length;        /* messages of this length are sent as bulk */
    uint64_t bulk_ahead;       /* how many of them had arrived before the last other message */
    bool may_be_garbled;       /* the test tampers with messages */
};

extern struct work work;

/* messages.c */
struct ferry_peer *peer_of(struct rank *rank, unsigned other);
void send_message(unsigned from, unsigned to, size_t length);
void pattern_fill(void *bytes, size_t length, uint64_t seed);
bool pattern_matches(const void *bytes, size_t length, uint64_t seed);
void messages_release(void);

/* operations.c */
enum pinning { PIN_NEITHER = 0, PIN_LOCAL = 1, PIN_REMOTE = 2, PIN_BOTH = 3 };

/* Both buffers are freed as soon as it is done, so that any later access is caught. */
void start_transfer(unsigned from, unsigned to, enum ferry_op_kind kind, size_t length, enum pinning pinning);
/* Gives the rank words that others count on. */
void open_counter(unsigned owner, bool is_pinned);
/* Adds 1 to a word of 8 or 4 bytes, or flips a bit of a third. No two additions may see the same old value.
 */
void start_atomic(unsigned from, unsigned owner);
void check_counters(void);
void operations_release(void);

/* work.c */
/* Mostly small, often near a boundary of the protocol, and never above `most`. */
size_t random_length(size_t most);
/* Starts one message, transfer or, if the target has a counter, atomic, between two ranks picked by chance.
 */
void start_any(size_t longest_transfer);
/* So many of those, with the ranks running in between. */
void mix(unsigned count, size_t longest_transfer);
bool is_quiet(void);
bool is_quiet_or_lost(void);
/* Runs until all is done, and checks that nothing failed and that the counters are exact. */
void finish_work(void);
/* The same, then stops the cluster, and checks that ferry never reported a fault. */
void finish_cleanly(void);

#endif
