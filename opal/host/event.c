/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/event.h"

#include "opal/host/ompi.h"

#if OPAL_MAJOR_VERSION >= 5
#include "opal/util/event.h"
#else
#include "opal/mca/event/event.h"
#endif

#include <stdlib.h>

struct ferry_host_watch {
    opal_event_t event;
    void (*ready)(void *context);
    void *context;
};

static void on_readable(FERRY_UNUSED int fd, FERRY_UNUSED short what, void *context)
{
    const struct ferry_host_watch *watch = context;
    watch->ready(watch->context);
}

struct ferry_host_watch *ferry_host_watch(int fd, void (*ready)(void *context), void *context)
{
    struct ferry_host_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->ready = ready;
    watch->context = context;
    opal_event_set(opal_sync_event_base, &watch->event, fd, OPAL_EV_READ | OPAL_EV_PERSIST, on_readable,
                   watch);
    if (opal_event_add(&watch->event, NULL) == 0)
        return watch;
    free(watch);
    return NULL;
}

void ferry_host_unwatch(struct ferry_host_watch *watch)
{
    if (watch)
        opal_event_del(&watch->event);
    free(watch);
}
