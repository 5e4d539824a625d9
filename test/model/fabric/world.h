/* SPDX-License-Identifier: BSD-3-Clause */
/* Inside the model: the cluster, its scheduler, and the services that every stand-in uses. */
#ifndef FERRY_TEST_MODEL_FABRIC_WORLD_H
#define FERRY_TEST_MODEL_FABRIC_WORLD_H

#include <stddef.h>
#include <sys/queue.h>

#include "test/model/fabric/fabric.h"

/* Under memcheck, bytes that leave a process must have been given a value. */
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define FABRIC_CHECK_DEFINED(bytes, size) ((void)VALGRIND_CHECK_MEM_IS_DEFINED(bytes, size))
#else
#define FABRIC_CHECK_DEFINED(bytes, size) ((void)0)
#endif

#define FABRIC_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define FABRIC_MAX_ADAPTERS 4
#define FABRIC_PAGE 4096U
#define FABRIC_LMC 1
#define FABRIC_GID_TABLE 8
#define FABRIC_PKEY_TABLE 4

struct fabric_timer {
    void (*fire)(struct fabric_timer *timer);
    uint32_t position; /* in the heap, from 1; 0 while stopped */
};

/* Small numbers for objects. The number freed last is used next, as hardware may do. */
struct fabric_table {
    struct fabric_table_entry {
        void *object;
        uint32_t next_free, uses;
        uint32_t partner; /* of an rdmacm id, even a destroyed one: the id that its request made */
    } * entries;
    uint32_t size, capacity, first_free;
};

struct fabric_port {
    struct fabric_adapter *adapter;
    uint32_t id; /* in the whole cluster, from 1; every address is derived from it */
    uint32_t ifindex;
    uint8_t number, network;
    bool down, blocked;
};

struct fabric_adapter {
    struct ibv_device device;
    struct fabric_host *host;
    const struct fabric_profile *profile;
    struct fabric_adapter_spec spec;
    unsigned index;
    struct fabric_port ports[2];
    struct fabric_table qps, regions, xrc_queues;
    size_t translated;
    LIST_HEAD(, fabric_context) contexts;
    LIST_HEAD(, fabric_domain) domains;
    struct { /* an atomic that has read its word and not yet written it back */
        uint64_t *word, before, after;
        struct fabric_process *process;
        struct fabric_timer timer;
    } atomic;
};

struct fabric_host {
    unsigned index, adapter_count, port_count;
    struct fabric_adapter *adapters[FABRIC_MAX_ADAPTERS];
    uint16_t next_service;
    LIST_HEAD(, fabric_id) bound;
};

#define FABRIC_KINDS(X) \
    X(DEVICE_LIST)      \
    X(CONTEXT) X(PD) X(MR) X(CHANNEL) X(CQ) X(SRQ) X(XRCD) X(QP) X(AH) X(CM_CHANNEL) X(CM_ID)

enum fabric_kind {
#define FABRIC_KIND_NAME(name) FABRIC_##name,
    FABRIC_KINDS(FABRIC_KIND_NAME)
#undef FABRIC_KIND_NAME
        FABRIC_KIND_COUNT
};

struct fabric_process {
    struct fabric_host *host;
    unsigned index, descriptors, unread_events;
    bool dead, stirred;
    unsigned held[FABRIC_KIND_COUNT];
    size_t memlock_limit, registered_bytes, queue_bytes, locked_bytes;
    uintptr_t read_only_start, read_only_end;
    struct ibv_context *cm_contexts[FABRIC_MAX_ADAPTERS]; /* librdmacm's own, never closed */
    STAILQ_ENTRY(fabric_process) stirred_link;
};

/* A descriptor that the program may watch and make non-blocking. It never becomes readable. */
struct fabric_descriptor {
    int fd;
    bool seen_nonblocking;
};

struct fabric_world {
    uint64_t now, serial;
    struct fabric_process *current;
    struct fabric_table ports, ids;
    unsigned host_count, process_count;
    unsigned most_backlog; /* 0 means the kernel's default */
    bool withholds_errno;
    STAILQ_HEAD(, fabric_process) stirred;
    struct fabric_counts counts;
    fabric_tap_fn *tap;
    void *tap_context;
};

extern struct fabric_world fabric_world;

/* heap.c: zeroed memory that fabric_reset takes back. Running out ends the test program. */
void *fabric_alloc(size_t size);
void *fabric_grow(void *memory, size_t old_size, size_t new_size);
void fabric_free(void *memory);
void fabric_free_all(void);
uint32_t fabric_table_add(struct fabric_table *table, void *object);
void *fabric_table_find(const struct fabric_table *table, uint32_t number);
void fabric_table_remove(struct fabric_table *table, uint32_t number);

/* schedule.c */
void fabric_schedule_reset(uint64_t seed);
void fabric_timer_start(struct fabric_timer *timer, uint64_t delay);
void fabric_timer_stop(struct fabric_timer *timer);
uint64_t fabric_latency(void);

static inline bool fabric_chance(unsigned percent)
{
    return percent && fabric_random(100) < percent;
}

/* world.c */
void fabric_stir(struct fabric_process *process);
struct fabric_descriptor fabric_descriptor_open(struct fabric_process *process);
/* Ends a read that found nothing: returns -1 with errno set. */
int fabric_descriptor_empty(struct fabric_descriptor *descriptor, struct fabric_process *process,
                            const char *call);

/* fault.c */
void fabric_faults_reset(void);
bool fabric_call_fails(const char *call);
bool fabric_poll_fails(const char *call);
/* Fills in when each copy of a connection message arrives, and returns how many there are. */
unsigned fabric_message_copies(uint64_t delays[2]);
void fabric_tap(enum fabric_traffic traffic, struct fabric_process *receiver, uint8_t *bytes, uint32_t *size);

/* verdict.c */
void fabric_verdict_reset(void);
/* Returns EINVAL, which is what most breaches earn. */
int fabric_breach(const struct fabric_process *process, enum fabric_rule rule, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* address.c */
struct fabric_path {
    struct fabric_port *to;     /* NULL if the address names nothing that can be reached */
    uint8_t gid_index, flavour; /* both ends of a RoCE connection need the same flavour */
    bool global;
};

bool fabric_port_gid(const struct fabric_port *port, uint32_t index, struct ibv_gid_entry *entry);
uint16_t fabric_port_lid(const struct fabric_port *port);
uint16_t fabric_port_pkey(const struct fabric_port *port, unsigned index);

struct fabric_port *fabric_port_by_ip(struct in_addr ip);
struct fabric_port *fabric_adapter_port(struct fabric_adapter *adapter, unsigned number);
bool fabric_ports_linked(const struct fabric_port *from, const struct fabric_port *to);
int fabric_path_resolve(struct fabric_process *process, struct fabric_port *from,
                        const struct ibv_ah_attr *address, struct fabric_path *path);
/* The address that a path record would give. */
struct ibv_ah_attr fabric_address_between(const struct fabric_port *from, const struct fabric_port *to);

#endif
