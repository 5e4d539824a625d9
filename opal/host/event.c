/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/event.h"

#include "opal/host/ompi.h"

#if OPAL_MAJOR_VERSION >= 5
#include "opal/util/event.h"
#else
#include "opal/mca/event/event.h"
#endif

#include <stdlib.h>

enum { PAUSE_MICROSECONDS = 10000 };

/* OPAL's loop does not return while an event keeps firing, and the descriptor is read only after it has. So
 * each firing is followed by a pause. */
struct ferry_host_watch {
    opal_event_t event, pause;
    void (*ready)(void *context);
    void *context;
};

static void on_readable(FERRY_UNUSED int fd, FERRY_UNUSED short what, void *context)
{
    struct ferry_host_watch *watch = context;
    struct timeval pause = {.tv_usec = PAUSE_MICROSECONDS};
    watch->ready(watch->context);
    opal_event_add(&watch->pause, &pause);
}

static void on_pause_over(FERRY_UNUSED int fd, FERRY_UNUSED short what, void *context)
{
    struct ferry_host_watch *watch = context;
    opal_event_add(&watch->event, NULL);
}

struct ferry_host_watch *ferry_host_watch(int fd, void (*ready)(void *context), void *context)
{
    struct ferry_host_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->ready = ready;
    watch->context = context;
    opal_event_set(opal_sync_event_base, &watch->event, fd, OPAL_EV_READ, on_readable, watch);
    opal_event_set(opal_sync_event_base, &watch->pause, -1, 0, on_pause_over, watch);
    if (opal_event_add(&watch->event, NULL) == 0)
        return watch;
    free(watch);
    return NULL;
}

void ferry_host_unwatch(struct ferry_host_watch *watch)
{
    if (!watch)
        return;
    opal_event_del(&watch->event);
    opal_event_del(&watch->pause);
    free(watch);
}
