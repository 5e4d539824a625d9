/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which way of moving bulk data is fastest between two ranks.
 *
 * That depends on the processor, on how far apart the cores are, on what a system call costs and on what the
 * peer is doing, so it is measured on the program's own transfers, in samples of a few MiB: a short trial of
 * each method, then a long run of the winner, which ends early if its speed changes. */
#ifndef FERRY_BTL_SHM_TUNER_H
#define FERRY_BTL_SHM_TUNER_H

#include "opal/base/compiler.h"

enum ferry_shm_method {
    FERRY_SHM_PIPELINE, /* one side copies chunks into a ring while the other copies them out */
    FERRY_SHM_SHARE,    /* each side copies pieces straight from buffer to buffer */
    FERRY_SHM_ALONE,    /* the origin copies it all so */
    FERRY_SHM_METHODS
};

enum { FERRY_SHM_SIZE_CLASSES = 3 };

/* All zero at first, which is a short run of the pipeline. Costs are nanoseconds for a MiB. */
struct ferry_shm_tuner {
    enum ferry_shm_method method;
    enum ferry_shm_method winner;
    bool is_trying;
    unsigned samples, run_length; /* taken of this method; to take in a run */
    unsigned surprises;           /* samples in a row that were far from the winner's cost */
    uint64_t bytes, nanoseconds;  /* of the present sample */
    uint64_t costs[FERRY_SHM_METHODS];
};

/* Fixed costs weigh differently, so each class of sizes has a tuner of its own. */
static inline size_t ferry_shm_size_class(size_t length)
{
    return (size_t)(length >= (size_t)128 * FERRY_KIB) + (length >= FERRY_MIB);
}

/* Notes a finished transfer, and may change `method`. */
void ferry_shm_tuner_note(struct ferry_shm_tuner *tuner, enum ferry_shm_method method, uint64_t bytes,
                          uint64_t nanoseconds);

#endif
