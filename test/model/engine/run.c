/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Interleaves the fabric's events with the ranks' calls of progress. A real rank spins; here it runs when
 * something has happened to it, and on ticks that stand for all the idle calls in between.
 */
#include "btl/rdma/state.h"
#include "test/model/engine/cluster.h"
#include "test/model/engine/work.h"

#define SHORTEST_TICK (20 * FABRIC_US) /* for each rank */
#define LONGEST_TICK (20 * FABRIC_MS)
#define LONGEST_LAG (50 * FABRIC_US) /* of a rank that has something to do */
#define PATIENCE (600 * FABRIC_SECOND)

static struct {
    struct ferry_list ready;
    uint64_t last_tick, interval;
    unsigned
        fabric_share; /* percent of the steps; it decides whether the ranks or their adapters are faster */
} run;

void run_reset(void)
{
    ferry_list_init(&run.ready);
    run.last_tick = fabric_now();
    run.interval = SHORTEST_TICK;
    run.fabric_share = 20 + (unsigned)fabric_random(75);
}

void run_soon(struct rank *rank)
{
    ferry_list_enlist(&run.ready, &rank->ready);
    run.interval = FERRY_MIN(SHORTEST_TICK * cluster.size, LONGEST_TICK);
}

static void progress(struct rank *rank)
{
    if (!rank->engine || rank->is_computing)
        return;
    rank_enter(rank);
    if (fabric_would_wake(rank->process))
        ferry_rdma_wake(rank->engine);
    if (ferry_rdma_progress(rank->engine) > 0)
        run_soon(rank);
}

static void tick(void)
{
    run.last_tick = fabric_now();
    run.interval = FERRY_MIN(2 * run.interval, LONGEST_TICK);
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        if (rank->engine)
            ferry_chores_soon(rank->engine);
        progress(rank);
    }
}

static void step(void)
{
    uint64_t next_tick = FERRY_MAX(run.last_tick + run.interval, fabric_now());
    uint64_t next_event = fabric_next_event();

    cluster.steps++;
    for (struct fabric_process *process; (process = fabric_take_stirred());)
        run_soon(&cluster.ranks[fabric_process_index(process)]);
    if (!ferry_list_is_empty(&run.ready) &&
        (next_event > fabric_now() + LONGEST_LAG || fabric_random(100) >= run.fabric_share)) {
        progress(FERRY_CONTAINER(ferry_list_take(&run.ready), struct rank, ready));
    } else if (next_event <= next_tick) {
        fabric_step();
    } else {
        fabric_run_for(next_tick - fabric_now());
        tick();
    }
    if (fabric_first_breach())
        trial_fail("%s", fabric_first_breach());
}

void run_steps(uint64_t steps)
{
    while (steps--)
        step();
}

void run_for(uint64_t nanoseconds)
{
    for (uint64_t end = fabric_now() + nanoseconds; fabric_now() < end;)
        step();
}

void run_until(bool (*is_done)(void), const char *what)
{
    for (uint64_t end = fabric_now() + PATIENCE; !is_done(); step())
        if (fabric_now() > end)
            trial_fail("stuck while %s, with %s", what, work_pending());
}
