/* SPDX-License-Identifier: BSD-3-Clause */
/* Several ranks of the same-host transport in one process. */
#ifndef FERRY_TEST_SHM_RANKS_H
#define FERRY_TEST_SHM_RANKS_H

#include "btl/shm/internal.h"
#include "test/unit/unit.h"

enum { RANKS = 4, BLOCK_SIZE = 4 * FERRY_MIB };

struct world {
    struct ferry_shm ranks[RANKS];
    struct ferry_shm_card cards[RANKS]; /* as published; a test may alter them */
    bool is_open[RANKS];
    struct ferry_shm_settings settings;
    uint32_t ranks_on_host; /* as each is told */
    bool is_threaded, may_sleep;

    /* Each message must be the next from `numbered` for its sender and tag. */
    unsigned received[RANKS][RANKS][2]; /* by receiver, sender and tag */
    unsigned notices, errors, failures;
    char error[FERRY_MESSAGE_SIZE];

    char *block; /* memory that peers can map */
    struct ferry_shm_key block_key;
};

extern struct world world;

struct letter {
    struct ferry_shm_message message;
    bool has_gone;
};

struct operation {
    struct ferry_shm_op op;
    bool is_done;
};

int make_world(void **state);
int end_world(void **state);
#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, make_world, end_world)

void open_rank(unsigned rank);
void close_rank(unsigned rank);
struct ferry_shm_peer *peer_of(unsigned rank, unsigned other);
int progress(unsigned rank);

/* Sends message `number` of a stream; its length and bytes follow from the number. */
void send_numbered(struct ferry_shm_peer *peer, struct letter *letter, uint8_t tag, unsigned number);
void start(struct ferry_shm_peer *peer, struct operation *operation, enum ferry_shm_op_kind kind, void *local,
           void *remote, size_t length);
void fill_randomly(char *bytes, size_t length, uint64_t seed);

#endif
