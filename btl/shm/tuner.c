/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/tuner.h"

enum {
    TRIALS = 6, /* by turns. The best of each method counts, as page faults and interrupts only add time. */
    TRIAL_BYTES = 2 * FERRY_MIB,
    FIRST_RUN_BYTES = 64 * FERRY_MIB,
    MOST_DOUBLINGS = 6,
};

bool ferry_shm_tuner_is_trying(const struct ferry_shm_tuner *tuner)
{
    return tuner->trials < TRIALS;
}

/* Sharing must win by an eighth: it looks better than it is while a program leaves its data untouched. */
static void pick_winner(struct ferry_shm_tuner *tuner)
{
    uint64_t pipeline = tuner->best[FERRY_SHM_PIPELINE];
    tuner->method =
        tuner->best[FERRY_SHM_SHARE] < pipeline - pipeline / 8 ? FERRY_SHM_SHARE : FERRY_SHM_PIPELINE;
    tuner->confirmations =
        tuner->method == tuner->winner ? FERRY_MIN(tuner->confirmations + 1, MOST_DOUBLINGS) : 0;
    tuner->winner = tuner->method;
}

static void end_trial(struct ferry_shm_tuner *tuner)
{
    uint64_t cost = tuner->nanoseconds * FERRY_KIB / (tuner->bytes / FERRY_KIB);
    if (tuner->trials < 2 || cost < tuner->best[tuner->method])
        tuner->best[tuner->method] = cost;
    tuner->bytes = tuner->nanoseconds = 0;
    tuner->method = ++tuner->trials % 2 ? FERRY_SHM_SHARE : FERRY_SHM_PIPELINE;
    if (!ferry_shm_tuner_is_trying(tuner))
        pick_winner(tuner);
}

void ferry_shm_tuner_note(struct ferry_shm_tuner *tuner, enum ferry_shm_method method, uint64_t bytes,
                          uint64_t nanoseconds)
{
    if (method != tuner->method)
        return;
    tuner->bytes += bytes;
    tuner->nanoseconds += nanoseconds;
    if (ferry_shm_tuner_is_trying(tuner)) {
        if (tuner->bytes >= TRIAL_BYTES)
            end_trial(tuner);
    } else if (tuner->bytes >= (uint64_t)FIRST_RUN_BYTES << tuner->confirmations) {
        tuner->trials = 0;
        tuner->bytes = tuner->nanoseconds = 0;
        tuner->method = FERRY_SHM_PIPELINE;
    }
}
