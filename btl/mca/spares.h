/* SPDX-License-Identifier: BSD-3-Clause */
/* Items of one size that are kept for reuse. Any thread may take and give. */
#ifndef FERRY_BTL_MCA_SPARES_H
#define FERRY_BTL_MCA_SPARES_H

#include "btl/mca/lock.h"

#include <stdlib.h>

struct ferry_spare {
    struct ferry_spare *next;
};

struct ferry_spares {
    struct ferry_spare *first;
    pthread_mutex_t lock;
};

#define FERRY_NO_SPARES                   \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* NULL if there is none. The item's first word has been overwritten. */
FERRY_INLINE void *ferry_spares_take(struct ferry_spares *spares)
{
    ferry_lock(&spares->lock);
    struct ferry_spare *spare = spares->first;
    if (spare)
        spares->first = spare->next;
    ferry_unlock(&spares->lock);
    return spare;
}

FERRY_INLINE void *ferry_spares_take_or_make(struct ferry_spares *spares, size_t size)
{
    void *item = ferry_spares_take(spares);
    return ferry_likely(item) ? item : malloc(size);
}

FERRY_INLINE void ferry_spares_give(struct ferry_spares *spares, void *item)
{
    struct ferry_spare *spare = item;
    ferry_lock(&spares->lock);
    spare->next = spares->first;
    spares->first = spare;
    ferry_unlock(&spares->lock);
}

static inline void ferry_spares_free(struct ferry_spares *spares)
{
    for (void *item = ferry_spares_take(spares); item; item = ferry_spares_take(spares))
        free(item);
}

#endif
