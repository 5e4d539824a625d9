/* SPDX-License-Identifier: BSD-3-Clause */
/* A rail, as the files of the verbs device share it. */
#ifndef FERRY_BTL_VERBS_RAIL_H
#define FERRY_BTL_VERBS_RAIL_H

#include "btl/verbs/adapter.h"
#include "btl/verbs/address.h"
#include "btl/verbs/completions.h"
#include "btl/verbs/timer.h"
#include "opal/base/table.h"

enum { FERRY_LEAST_SEND_DEPTH = 4 };

struct ferry_verbs_rail {
    struct ferry_rail base;
    struct ferry_adapter *adapter;
    const struct ferry_verbs_settings *settings;
    struct ferry_log log;
    struct ferry_verbs_port port; /* without its table of GIDs */
    struct ferry_verbs_address address;
    uint64_t random, now;

    bool is_frugal; /* little memory may be pinned, so every queue is small */
    uint32_t send_depth, inline_size;
    struct ferry_completions completions;

    struct ferry_timers timers;
    uint32_t handshakes; /* open now */
    bool has_new_connections;
    uint64_t next_port_check;
    uint32_t port_epoch; /* changes when address handles may have gone stale */
    bool is_port_suspect;

    /* Each is NULL unless that manager is open. */
    struct ferry_rdmacm *rdmacm;
    struct ferry_udcm *udcm;
    struct ferry_sockets *sockets;
    struct ferry_table unanswered; /* the identities of rails that udcm has called in vain */
};

static inline struct ferry_verbs_rail *ferry_verbs_rail_of(struct ferry_rail *rail)
{
    return FERRY_CONTAINER(rail, struct ferry_verbs_rail, base);
}

/* A failure leaves nothing to close, and sets errno. */
bool ferry_rail_open(struct ferry_verbs_rail *rail, struct ferry_adapter *adapter,
                     const struct ferry_verbs_port *port, const struct ferry_verbs_plan *plan, bool is_frugal,
                     char *why);
/* May be repeated. */
void ferry_rail_close(struct ferry_rail *base);

/* Makes the descriptor non-blocking, and has it wake the rail. Returns 0 or an errno. */
int ferry_rail_watch(struct ferry_verbs_rail *rail, int fd);
uint64_t ferry_rail_random(struct ferry_verbs_rail *rail);
/* The path to a rail that this one reaches. */
struct ibv_ah_attr ferry_rail_route(const struct ferry_verbs_rail *rail,
                                    const struct ferry_verbs_address *remote);

/* shared_queue.c. The depth is decided first, since the completion queue must precede the queue itself. */
uint32_t ferry_shared_queue_depth(const struct ferry_verbs_rail *rail, const struct ferry_queues *queues);
/* Returns 0 or an errno. Where the device lacks the kind asked for, it settles for the next best. */
int ferry_shared_queue_open(struct ferry_verbs_rail *rail, const struct ferry_verbs_plan *plan,
                            uint32_t depth);
void ferry_shared_queue_watch(struct ferry_rail *base, uint32_t limit);

/* events.c */
void ferry_adapter_read_events(struct ferry_adapter *adapter);
void ferry_rail_check_port(struct ferry_verbs_rail *rail);
bool ferry_rail_has_link(const struct ferry_verbs_rail *rail);
void ferry_rail_die(struct ferry_verbs_rail *rail, const char *cause);

#endif
