/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which way of moving bulk data is faster between two ranks.
 *
 * That depends on the processor, on how far apart the cores are and on what a system call costs, so it is
 * measured on the program's own transfers: short trials of each method, then a long run of the winner. */
#ifndef FERRY_BTL_SHM_TUNER_H
#define FERRY_BTL_SHM_TUNER_H

#include "opal/base/compiler.h"

enum ferry_shm_method {
    FERRY_SHM_PIPELINE, /* one side copies chunks into a ring while the other copies them out */
    FERRY_SHM_SHARE,    /* each side copies pieces straight from buffer to buffer */
    FERRY_SHM_ALONE,    /* the origin copies it all so */
};

/* All zero at first. */
struct ferry_shm_tuner {
    enum ferry_shm_method method, winner;
    unsigned trials;             /* finished in this round */
    unsigned confirmations;      /* rounds in a row that kept the winner */
    uint64_t bytes, nanoseconds; /* of the present trial or run */
    uint64_t best[2];            /* nanoseconds for a MiB, by method */
    uint64_t clock;              /* when the transfer that is being timed had its turn */
};

/* Whether transfers need timing now. */
bool ferry_shm_tuner_is_trying(const struct ferry_shm_tuner *tuner);
/* Notes a finished transfer, and may change `method`. */
void ferry_shm_tuner_note(struct ferry_shm_tuner *tuner, enum ferry_shm_method method, uint64_t bytes,
                          uint64_t nanoseconds);

#endif
