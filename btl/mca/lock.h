/* SPDX-License-Identifier: BSD-3-Clause */
/* A lock that is taken only while Open MPI uses threads. */
#ifndef FERRY_BTL_MCA_LOCK_H
#define FERRY_BTL_MCA_LOCK_H

#include "opal/host/ompi.h"

#include <pthread.h>

FERRY_INLINE void ferry_lock(pthread_mutex_t *lock)
{
    if (ferry_host_is_threaded())
        pthread_mutex_lock(lock);
}

FERRY_INLINE void ferry_unlock(pthread_mutex_t *lock)
{
    if (ferry_host_is_threaded())
        pthread_mutex_unlock(lock);
}

#endif
