/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/thread.h"

#include "btl/mca/component.h"
#include "btl/mca/progress.h"
#include "btl/mca/wait.h"
#include "opal/base/clock.h"
#include "opal/host/log.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static struct {
    pthread_t id;
    bool is_running, must_stop, application_is_in;
} thread;

static bool is_wanted(void)
{
    return ferry_btl.settings.progress_thread && (ferry_btl.shm_module || ferry_btl.rdma_module);
}

void ferry_thread_announce(mca_btl_base_module_t *module)
{
    if (!is_wanted())
        return;
    opal_set_using_threads(true);
    module->btl_flags |= MCA_BTL_FLAGS_BTL_PROGRESS_THREAD_ENABLED;
}

void ferry_thread_note_progress(void)
{
    if (!__atomic_load_n(&thread.application_is_in, __ATOMIC_RELAXED))
        __atomic_store_n(&thread.application_is_in, true, __ATOMIC_RELAXED);
}

static void *serve(FERRY_UNUSED void *argument)
{
    uint64_t nap = (uint64_t)ferry_btl.settings.wait_nap;
    while (!__atomic_load_n(&thread.must_stop, __ATOMIC_ACQUIRE)) {
        if (__atomic_exchange_n(&thread.application_is_in, false, __ATOMIC_RELAXED))
            usleep((useconds_t)nap);
        else if (!ferry_progress_poll())
            ferry_wait_nap(nap * FERRY_MICROSECOND);
    }
    return NULL;
}

/* The application's signals stay with its own threads. */
void ferry_thread_start(void)
{
    sigset_t all, before;
    if (!is_wanted() || thread.is_running)
        return;
    thread.must_stop = false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread.id, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    thread.is_running = !error;
    if (error)
        ferry_log(&ferry_host_log, FERRY_NOTICE, "going on without a progress thread: %s; raise ulimit -u",
                  strerror(error));
    else
        pthread_setname_np(thread.id, "ferry-progress");
}

void ferry_thread_stop(void)
{
    if (!thread.is_running)
        return;
    __atomic_store_n(&thread.must_stop, true, __ATOMIC_RELEASE);
    pthread_join(thread.id, NULL);
    thread.is_running = false;
}
