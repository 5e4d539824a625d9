/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fabric model, as a test sees it: a strict stand-in for libibverbs and librdmacm, linked in their place.
 * Hosts, processes and adapters all live in this one process, on a virtual clock. Whatever hardware leaves
 * open is decided by one seeded generator, so a seed replays exactly. Single-threaded.
 */
#ifndef FERRY_TEST_MODEL_FABRIC_FABRIC_H
#define FERRY_TEST_MODEL_FABRIC_FABRIC_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "test/model/fabric/profile.h"
#include "test/model/fabric/rules.h"

#define FABRIC_US UINT64_C(1000)
#define FABRIC_MS (1000 * FABRIC_US)
#define FABRIC_SECOND (1000 * FABRIC_MS)
#define FABRIC_NEVER UINT64_MAX

/* Every InfiniBand port has this partition, at an index that differs between hosts. */
#define FABRIC_SECOND_PKEY 0x8108

struct fabric_host;
struct fabric_port;
struct fabric_process;

/* Building a cluster */

struct fabric_adapter_spec {
    const struct fabric_profile *profile;
    unsigned ports;          /* 1 or 2; 0 means 1 */
    uint8_t network[2];      /* ports reach each other when this is equal */
    enum ibv_mtu mtu;        /* the active MTU; 0 means the profile's */
    bool one_lane;           /* its ports report a quarter of the usual speed */
    bool no_ip;              /* InfiniBand without IPoIB */
    bool default_prefix;     /* the subnet prefix is fe80:: whatever the network */
    bool behind_router;      /* on RoCE, only routable version 2 addresses get through */
    bool second_pkey_first;  /* index 0 of the table is not the default partition */
    bool limited_default;    /* only a limited member of the default partition */
    bool cannot_reset;       /* as on irdma, resetting a queue pair leaves it in the error state */
    size_t translation_size; /* bytes that all processes together can register; 0 means no limit */
};

/* Forgets everything, leaked objects included, and starts an empty cluster. */
void fabric_reset(uint64_t seed);
struct fabric_host *fabric_add_host(void);
/* Returns the adapter's first port. */
struct fabric_port *fabric_add_adapter(struct fabric_host *host, const struct fabric_adapter_spec *spec);
struct fabric_process *fabric_add_process(struct fabric_host *host);
/* Counts through the ports of all the host's adapters from 0; NULL past the last. */
struct fabric_port *fabric_host_port(const struct fabric_host *host, unsigned index);
bool fabric_port_is_up(const struct fabric_port *port);
bool fabric_port_has_ip(const struct fabric_port *port);
struct in_addr fabric_port_ip(const struct fabric_port *port);
/* Says who makes the calls that name no object, such as ibv_get_device_list. */
void fabric_enter(struct fabric_process *process);
void fabric_limit_memlock(struct fabric_process *process, size_t bytes);
/* Registering any of this range for writing fails. A process has one such range. */
void fabric_mark_read_only(struct fabric_process *process, const void *base, size_t size);

/* Time and chance */

uint64_t fabric_now(void);
uint64_t fabric_next_event(void);
/* Moves the clock to the next event and runs it. False if there is none. */
bool fabric_step(void);
void fabric_run_for(uint64_t nanoseconds);
/* Lets runs that were alike so far part ways. */
void fabric_reseed(uint64_t seed);
/* Uniform below `bound`, which is not 0. */
uint64_t fabric_random(uint64_t bound);
/* Takes one of the processes to which something has happened since they were last taken, or NULL. */
struct fabric_process *fabric_take_stirred(void);
/* Processes are numbered from 0 in the order of their creation. */
unsigned fabric_process_index(const struct fabric_process *process);
/* Whether one of its descriptors would be readable, ending a sleep. */
bool fabric_would_wake(const struct fabric_process *process);

/* Faults */

/* What befalls connection messages (rdmacm's legs and datagrams), in percent. */
struct fabric_weather {
    unsigned lost, duplicated, delayed;
    uint64_t longest_delay;
};

enum fabric_fate { FABRIC_DELIVER, FABRIC_DROP, FABRIC_DELAY, FABRIC_DUPLICATE };
enum fabric_traffic { FABRIC_SEND, FABRIC_DATAGRAM, FABRIC_PRIVATE_DATA };

/* Sees a message on its way to `receiver`, and may alter it or shorten it. */
typedef void fabric_tap_fn(void *context, enum fabric_traffic traffic, struct fabric_process *receiver,
                           uint8_t *bytes, uint32_t *size);

void fabric_set_weather(struct fabric_weather weather);
/* Decides the fate of the nth connection message from now, counted from 1. */
void fabric_doom_message(uint64_t nth, enum fabric_fate fate);
void fabric_set_tap(fabric_tap_fn *tap, void *context);
/* Fails the nth call from now, counted from 1. Calls that poll are not counted. */
void fabric_fail_call(uint64_t nth);
/* Fails the next `times` calls of one function, which may be one that polls. */
void fabric_fail_function(const char *name, unsigned times);
/* From now on a call that returns no object leaves errno alone, as some paths in the providers do. */
void fabric_withhold_errno(void);
/* The most requests that a listener made from now on holds unread, as net.rdma_ucm.max_backlog sets. */
void fabric_limit_backlog(unsigned requests);
/* The function that was last made to fail, or NULL. */
const char *fabric_failed_call(void);
void fabric_cut_port(struct fabric_port *port);
void fabric_restore_port(struct fabric_port *port);
/* Stops or resumes a port's traffic with no event, as a fault in a switch does. */
void fabric_block_port(struct fabric_port *port, bool blocked);
/* Gives one of the process's connected queue pairs a fatal error. False if it has none. */
bool fabric_break_connection(struct fabric_process *process);
/* Raises an event that concerns a port or a whole device. */
void fabric_raise_port_event(struct fabric_port *port, enum ibv_event_type type);
/* To its peers the process is gone. Its objects stay valid, so that the test can release its memory. */
void fabric_kill(struct fabric_process *process);

/* Verdicts */

struct fabric_counts {
    uint64_t calls, connection_messages, messages_lost;
    uint64_t posts; /* calls of ibv_post_send on connected queue pairs, however long the chain */
    uint64_t sends, writes, reads, atomics, xrc_sends, shared_receives, datagrams;
    uint64_t private_rnr, shared_rnr; /* sends that found no receive, by the kind of queue */
    uint64_t failed_connections, cq_resizes, srq_limit_events, address_handles, xrc_domains, refused_pins;
};

struct fabric_usage {
    size_t registered_bytes, queue_bytes;
    unsigned queue_pairs, completion_queues;
};

const struct fabric_counts *fabric_counts(void);
struct fabric_usage fabric_usage(const struct fabric_process *process);
/* The model's own share of the heap, with so many bytes of malloc's for each block. */
size_t fabric_heap_bytes(size_t overhead);
/* Receives that were posted to a shared queue, and are neither polled nor lost with a queue pair. */
uint32_t fabric_shared_receives(const struct ibv_srq *srq);
bool fabric_is_registered(const struct fabric_process *process, const void *address);
/* Records a breach for each kind of object that the process still holds. */
void fabric_check_leaks(const struct fabric_process *process);
/* Describes the first breach, or NULL if there has been none. */
const char *fabric_first_breach(void);
bool fabric_was_breached(enum fabric_rule rule);
/* For a test that provokes a breach on purpose: it no longer counts as the first. */
void fabric_tolerate(enum fabric_rule rule);

#endif
