/* SPDX-License-Identifier: BSD-3-Clause */
/* The libraries' names for their constants. The model gives only the numbers. */
#include <stdio.h>

#include "test/model/fabric/cm.h"

static const char *numbered(const char *kind, unsigned value)
{
    static char names[4][32];
    static unsigned next;
    char *name = names[next++ % 4];

    snprintf(name, sizeof(names[0]), "%s %u", kind, value);
    return name;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    return numbered("status", status);
}

const char *ibv_event_type_str(enum ibv_event_type event)
{
    return numbered("event", event);
}

const char *ibv_port_state_str(enum ibv_port_state port_state)
{
    return numbered("state", port_state);
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
    return numbered("rdmacm event", event);
}
