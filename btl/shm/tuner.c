/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/tuner.h"

enum {
    SAMPLE_BYTES = 2 * FERRY_MIB,
    /* The rest count samples. */
    WARM_UP = 4,
    TRIAL = 3, /* the best counts, as cold caches, page faults and interrupts only add time */
    SHORTEST_RUN = 64,
    LONGEST_RUN = 2048,
    ENOUGH_SURPRISES = 8,
};

/* Another method must beat the pipeline by an eighth, as they look better than they are while a program
 * leaves its data untouched. */
static enum ferry_shm_method cheapest(const uint64_t *costs)
{
    enum ferry_shm_method direct =
        costs[FERRY_SHM_SHARE] < costs[FERRY_SHM_ALONE] ? FERRY_SHM_SHARE : FERRY_SHM_ALONE;
    return costs[direct] < costs[FERRY_SHM_PIPELINE] - costs[FERRY_SHM_PIPELINE] / 8 ? direct
                                                                                     : FERRY_SHM_PIPELINE;
}

static void start_run(struct ferry_shm_tuner *tuner)
{
    tuner->is_trying = false;
    tuner->method = cheapest(tuner->costs);
    unsigned longer = tuner->method == tuner->winner ? FERRY_MIN(2 * tuner->run_length, LONGEST_RUN) : 0;
    tuner->run_length = FERRY_MAX(longer, SHORTEST_RUN);
    tuner->winner = tuner->method;
    tuner->surprises = 0;
}

static void note_trial(struct ferry_shm_tuner *tuner, uint64_t cost)
{
    if (tuner->samples == 1 || cost < tuner->costs[tuner->method])
        tuner->costs[tuner->method] = cost;
    if (tuner->samples < TRIAL)
        return;
    tuner->samples = 0;
    if (++tuner->method == FERRY_SHM_METHODS)
        start_run(tuner);
}

static void note_run(struct ferry_shm_tuner *tuner, uint64_t cost)
{
    uint64_t expected = tuner->costs[tuner->method];
    tuner->surprises = 2 * cost > 3 * expected || 4 * cost < 3 * expected ? tuner->surprises + 1 : 0;
    bool has_changed = tuner->surprises >= ENOUGH_SURPRISES && tuner->samples >= SHORTEST_RUN;
    if (!has_changed && tuner->samples < FERRY_MAX(tuner->run_length, WARM_UP))
        return;
    tuner->is_trying = true;
    tuner->samples = 0;
    tuner->method = FERRY_SHM_PIPELINE;
}

void ferry_shm_tuner_note(struct ferry_shm_tuner *tuner, enum ferry_shm_method method, uint64_t bytes,
                          uint64_t nanoseconds)
{
    if (method != tuner->method)
        return;
    tuner->bytes += bytes;
    tuner->nanoseconds += nanoseconds;
    if (tuner->bytes < SAMPLE_BYTES)
        return;
    uint64_t cost = tuner->nanoseconds * FERRY_KIB / (tuner->bytes / FERRY_KIB);
    tuner->bytes = tuner->nanoseconds = 0;
    tuner->samples++;
    if (tuner->is_trying)
        note_trial(tuner, cost);
    else
        note_run(tuner, cost);
}
