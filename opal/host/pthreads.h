/* SPDX-License-Identifier: BSD-3-Clause */
/* What Open MPI 5's installed headers expect of its pthreads component, whose own headers are left out. */
#ifndef FERRY_OPAL_HOST_PTHREADS_H
#define FERRY_OPAL_HOST_PTHREADS_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;
typedef pthread_key_t opal_tsd_key_t;

#define OPAL_THREAD_INTERNAL_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define OPAL_THREAD_INTERNAL_RECURSIVE_MUTEX_INITIALIZER PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP
#define OPAL_THREAD_INTERNAL_COND_INITIALIZER PTHREAD_COND_INITIALIZER
#define OPAL_THREAD_YIELD_WHEN_IDLE_DEFAULT false

#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock pthread_mutex_trylock
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key), 0)
#define opal_tsd_set pthread_setspecific

static inline void opal_thread_yield(void)
{
    sched_yield();
}

#endif
