/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/wait.h"

#include "btl/mca/callers.h"
#include "btl/mca/component.h"
#include "btl/mca/progress.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/reach.h"
#include "btl/mca/shm_module.h"
#include "opal/base/clock.h"
#include "opal/host/process.h"

#include "opal/runtime/opal_progress.h"

#include <poll.h>
#include <sched.h>
#include <unistd.h>

enum {
    FIRST_SPELL = 512,        /* idle calls before the first nap */
    LATER_SPELL = 8,          /* between naps: Open MPI serves its slower sources on every eighth call */
    FIRST_YIELD = 16,         /* idle calls before a crowded host's rank makes way */
    CALL_NANOSECONDS = 50000, /* of processor time; calls further apart than this are not a wait */
    FIRST_NAP_NANOSECONDS = 50000,
};

static struct {
    bool sleeps, is_crowded;
    bool has_sleeper; /* the transports are armed by one thread at a time */
} waiting;

/* A spell is a run of idle calls, of which the last LATER_SPELL are timed. */
static _Thread_local struct {
    uint32_t calls;
    bool is_polling; /* the application was last seen to poll, and so has work of its own */
    uint64_t began, nap;
} spell;

/* Those that the host, or the job's control group, has. A launcher may have bound this rank to fewer. */
static uint32_t count_processors(void)
{
    cpu_set_t own, all;
    memset(&all, 0xff, sizeof all);
    if (sched_getaffinity(0, sizeof own, &own) != 0 || sched_setaffinity(0, sizeof all, &all) != 0)
        return (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    sched_getaffinity(0, sizeof all, &all);
    sched_setaffinity(0, sizeof own, &own);
    return (uint32_t)CPU_COUNT(&all);
}

void ferry_wait_choose(void)
{
    int mode = ferry_btl.settings.wait;
    waiting.is_crowded = mode != FERRY_WAIT_SPIN && ferry_host_local_size() > count_processors();
    waiting.sleeps = mode == FERRY_WAIT_SLEEP || waiting.is_crowded;
    if (waiting.sleeps)
        ferry_callers_open();
}

bool ferry_wait_is_crowded(void)
{
    return waiting.is_crowded;
}

bool ferry_wait_may_sleep(void)
{
    return waiting.sleeps || ferry_btl.settings.progress_thread;
}

static void sleep_on(struct pollfd *fds, unsigned count, uint64_t nanoseconds)
{
    const struct timespec limit = {(time_t)(nanoseconds / FERRY_SECOND), (long)(nanoseconds % FERRY_SECOND)};
    ppoll(fds, count, &limit, NULL);
}

/* Returns false, without sleeping, if the shared-memory transport has work. */
static bool sleep_with_bell(struct pollfd *fds, unsigned count, uint64_t nanoseconds)
{
    bool is_idle = ferry_shm_module_arm();
    fds[count] = (struct pollfd){.fd = ferry_shm_module_bell(), .events = POLLIN};
    if (is_idle)
        sleep_on(fds, count + 1, nanoseconds);
    ferry_shm_module_disarm();
    return is_idle;
}

static int nap_armed(uint64_t nanoseconds)
{
    struct pollfd fds[FERRY_MAX_RAILS + 1];
    int rail_fds[FERRY_MAX_RAILS];
    unsigned count = ferry_btl.rdma_module ? ferry_rdma_module_arm(rail_fds) : 0;
    int happened = count ? ferry_rdma_module_progress() : 0;
    for (unsigned i = 0; i < count; i++)
        fds[i] = (struct pollfd){.fd = rail_fds[i], .events = POLLIN};
    if (!happened && ferry_btl.shm_module)
        happened = !sleep_with_bell(fds, count, nanoseconds);
    else if (!happened)
        sleep_on(fds, count, nanoseconds);
    if (count)
        ferry_rdma_wake(ferry_rdma_module.engine);
    return happened;
}

int ferry_wait_nap(uint64_t nanoseconds)
{
    if (__atomic_exchange_n(&waiting.has_sleeper, true, __ATOMIC_ACQUIRE)) {
        sleep_on(NULL, 0, nanoseconds);
        return 0;
    }
    int happened = nap_armed(nanoseconds);
    __atomic_store_n(&waiting.has_sleeper, false, __ATOMIC_RELEASE);
    return happened ? happened : ferry_progress_poll();
}

static uint64_t processor_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * FERRY_SECOND + (uint64_t)now.tv_nsec;
}

/* Another BTL's traffic would not end a nap, so `auto` takes none once a peer has been left to one. */
static bool is_nap_due(void)
{
    spell.is_polling = processor_time() - spell.began > (uint64_t)LATER_SPELL * CALL_NANOSECONDS ||
                       ferry_caller_is_polling();
    return !spell.is_polling && (ferry_btl.settings.wait == FERRY_WAIT_SLEEP || !ferry_reach_missed().count);
}

/* Naps double in length, so a wait that ferry cannot see the end of takes at most twice as long. */
static int end_spell(void)
{
    uint64_t longest = (uint64_t)ferry_btl.settings.wait_nap * FERRY_MICROSECOND;
    if (!is_nap_due()) {
        spell.calls = 0;
        spell.nap = 0;
        return 0;
    }
    spell.nap = FERRY_MIN(spell.nap ? 2 * spell.nap : FIRST_NAP_NANOSECONDS, longest);
    int happened = ferry_wait_nap(spell.nap);
    spell.calls = happened ? 0 : FIRST_SPELL - LATER_SPELL - 1;
    if (happened)
        spell.nap = 0;
    return happened;
}

int ferry_wait_after(int happened)
{
    if (!waiting.sleeps)
        return 0;
    if (happened) {
        spell.calls = 0;
        spell.nap = 0;
        spell.is_polling = false;
        return 0;
    }
    if (++spell.calls == FIRST_SPELL - LATER_SPELL)
        spell.began = processor_time();
    if (spell.calls == FIRST_SPELL)
        return end_spell();
    if (waiting.is_crowded && spell.calls >= FIRST_YIELD && !spell.nap && !spell.is_polling &&
        !opal_progress_yield_when_idle)
        sched_yield();
    return 0;
}
