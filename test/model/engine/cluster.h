/* SPDX-License-Identifier: BSD-3-Clause */
/* A job of real engines over the real verbs device, on the fabric model. There is one at a time. */
#ifndef FERRY_TEST_MODEL_ENGINE_CLUSTER_H
#define FERRY_TEST_MODEL_ENGINE_CLUSTER_H

#include "btl/rdma/engine.h"
#include "btl/verbs/verbs.h"
#include "test/model/engine/trial.h"
#include "test/model/fabric/fabric.h"

/* A kind of adapter, a connection manager and a queue string that suit each other. */
struct variant {
    const struct fabric_profile *profile;
    const char *manager, *queues;
};

/* The first variants are one of each profile. */
enum { PROFILES = 5, VARIANTS = 12 };

/* Options that make a trial cheap. */
#define SMALL_BUFFERS "eager_limit=1k max_send_size=4k stripe_size=16k"

struct variant variant_of(uint64_t seed);

struct rank {
    unsigned number;
    struct fabric_host *host;
    struct fabric_process *process;
    struct ferry_rdma_settings settings;
    struct ferry_verbs_settings verbs_settings;
    bool may_sleep;
    const cpu_set_t *cpus; /* NULL if it is not bound */
    struct ferry_verbs *verbs;
    struct ferry_rdma *engine; /* NULL until it is opened, if that fails, and once it is closed */
    char why[FERRY_WHY_SIZE];  /* it could not be opened */
    struct ferry_card card;
    size_t card_size, allocated, memlock_limit;
    bool is_computing;       /* it makes no call */
    struct ferry_list ready; /* among those that will call progress soon */
    struct counter *counter;
};

struct layout {
    struct variant variant;
    unsigned ranks;
    unsigned ranks_per_host; /* 0 means 1 */
    unsigned adapters;       /* of each host, each on a network of its own; 0 means 1 */
    const char *options;     /* for every rank: "name=value name=value" */
    void (*adjust)(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec);
};

struct cluster {
    struct rank *ranks;
    unsigned size;
    uint64_t steps; /* of the fabric and of the ranks */
    unsigned lost_peers;
    bool may_lose_peers;
};

extern struct cluster cluster;

/* Builds the hosts and each rank's settings, which a test may change before it opens them. */
void cluster_create(uint64_t seed, struct layout layout);
void rank_set(struct rank *rank, const char *options);
void rank_limit_memlock(struct rank *rank, size_t bytes);
/* Says whose calls follow. */
void rank_enter(const struct rank *rank);
bool rank_open(struct rank *rank);
void cluster_open(void);
/* Both of those. */
void cluster_start(uint64_t seed, struct layout layout);
/* Closes the rank, with no goodbye, and checks that it has left nothing behind. */
void rank_close(struct rank *rank);
/* Every rank says goodbye and is closed. */
void cluster_stop(void);
/* The sum over all ranks of a field of struct ferry_rdma_counters. */
#define cluster_total(field) cluster_sum(offsetof(struct ferry_rdma_counters, field))
uint64_t cluster_sum(size_t offset);

/* run.c. Any breach of the model's rules fails the trial. */
void run_reset(void);
/* The rank has been given work, so it will call progress soon. */
void run_soon(struct rank *rank);
void run_steps(uint64_t steps);
void run_for(uint64_t nanoseconds);
/* Fails the trial if that takes ten minutes of the model's time. */
void run_until(bool (*is_done)(void), const char *what);

#endif
