/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that answers the door, and writes out backlogs while the program computes.
 *
 * Without it, a receiver would wait for messages that found its ring full until their sender's next MPI call.
 */
#include "btl/shm/internal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Microseconds between looks at the backlogs: short while a receiver is making room, and growing when not. */
enum { SHORTEST_TICK = 50, FIRST_TICK = 4000, LONGEST_TICK = 32000, NO_TICK = 0 };

void ferry_shm_helper_alert(struct ferry_shm_helper *helper)
{
    helper->is_attended = true;
    if (!helper->is_ticking)
        eventfd_write(helper->alarm, 1);
    helper->is_ticking = true;
}

/* Returns the next tick. It goes on ticking for a while after the last backlog, to spare senders the alarm.
 */
static long run_courier(struct ferry_shm_helper *helper, long tick)
{
    int written = 0;
    if (!helper->is_attended) {
        ferry_list_for_each (node, &helper->stalled)
            written += ferry_shm_backlog_write(FERRY_CONTAINER(node, struct ferry_shm_peer, stalled));
        helper->is_ticking = !ferry_list_is_empty(&helper->stalled);
    }
    helper->is_attended = false;
    if (!helper->is_ticking)
        return NO_TICK;
    if (written)
        return SHORTEST_TICK;
    return tick == NO_TICK ? FIRST_TICK : FERRY_MIN(2 * tick, LONGEST_TICK);
}

static void *run(void *argument)
{
    struct ferry_shm *shm = argument;
    struct ferry_shm_helper *helper = &shm->helper;
    long tick = NO_TICK;
    for (bool must_stop = false; !must_stop;) {
        struct pollfd watched[] = {{.fd = helper->alarm, .events = POLLIN},
                                   {.fd = shm->door, .events = POLLIN}};
        struct timespec limit = {.tv_nsec = tick * 1000};
        eventfd_t count;
        ppoll(watched, FERRY_COUNT_OF(watched), tick == NO_TICK ? NULL : &limit, NULL);
        if (watched[0].revents)
            eventfd_read(helper->alarm, &count);
        if (watched[1].revents)
            ferry_shm_door_answer(shm);
        pthread_mutex_lock(&helper->courier_lock);
        tick = run_courier(helper, tick);
        must_stop = helper->must_stop;
        pthread_mutex_unlock(&helper->courier_lock);
    }
    return NULL;
}

bool ferry_shm_helper_start(struct ferry_shm *shm, char *why)
{
    struct ferry_shm_helper *helper = &shm->helper;
    sigset_t all, before;
    helper->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (helper->alarm < 0)
        return ferry_because(why, "cannot make an eventfd: %s. Raise ulimit -n", strerror(errno));
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper->thread, NULL, run, shm);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        close(helper->alarm);
        return ferry_because(why, "cannot start a thread: %s. Raise ulimit -u", strerror(error));
    }
    pthread_setname_np(helper->thread, "ferry-shm");
    helper->is_running = true;
    return true;
}

void ferry_shm_helper_stop(struct ferry_shm *shm)
{
    struct ferry_shm_helper *helper = &shm->helper;
    if (!helper->is_running)
        return;
    pthread_mutex_lock(&helper->courier_lock);
    helper->must_stop = true;
    pthread_mutex_unlock(&helper->courier_lock);
    eventfd_write(helper->alarm, 1);
    pthread_join(helper->thread, NULL);
    close(helper->alarm);
    helper->is_running = false;
}
