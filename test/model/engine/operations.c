/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts, gets and atomics, with the registration that the BTL would do for them. */
#include "test/model/engine/work.h"

enum { GUARD = 24, GUARD_BYTE = 0xee, MOST_ADDITIONS = 4096 };

/* Memory of one rank. */
struct buffer {
    struct ferry_list node;
    struct rank *rank;
    char *memory;
    struct ferry_region region;
    struct ferry_domain *domains[FERRY_MAX_RAILS];
    struct ferry_pin pins[FERRY_MAX_RAILS];
    unsigned pin_count;
    bool is_exposed;
};

struct operation {
    struct ferry_op op;
    struct ferry_list node;
    struct buffer *local, *remote;
    struct counter *counter;
    uint64_t seed;
};

struct words {
    uint64_t wide, flips;
    uint32_t untouched, narrow;
};

struct counter {
    struct ferry_list node;
    struct buffer *buffer;
    struct words expected;
    bool seen[2][MOST_ADDITIONS];
};

static struct ferry_list buffers = {&buffers, &buffers};
static struct ferry_list operations = {&operations, &operations};
static struct ferry_list counters = {&counters, &counters};

static void unpin(struct buffer *buffer)
{
    for (; buffer->pin_count; buffer->pin_count--) {
        struct ferry_domain *domain = buffer->domains[buffer->pin_count - 1];

        domain->unpin(domain, &buffer->pins[buffer->pin_count - 1]);
    }
}

/* The registration cache keeps within three quarters of what the engine's buffers leave of the limit. */
static bool has_room(const struct rank *rank, size_t bytes)
{
    size_t by_user = fabric_usage(rank->process).registered_bytes;

    by_user -= FERRY_MIN(by_user, rank->allocated);
    return by_user + bytes <= (rank->memlock_limit - FERRY_MIN(rank->memlock_limit, rank->allocated)) / 4 * 3;
}

static void pin(struct buffer *buffer)
{
    struct ferry_region *region = &buffer->region;
    unsigned count = ferry_rdma_domains(buffer->rank->engine, buffer->domains);

    if (!has_room(buffer->rank, count * region->length))
        return;
    for (unsigned at = 0; at < count; at++, buffer->pin_count++) {
        struct ferry_domain *domain = buffer->domains[at];

        if (domain->pin(domain, region->start, region->length, region->access, true, &buffer->pins[at]) !=
            0) {
            unpin(buffer);
            return;
        }
        region->keys[at].local = buffer->pins[at].local_key;
        region->keys[at].remote = buffer->pins[at].remote_key;
    }
    region->is_pinned = true;
}

static struct buffer *make_buffer(struct rank *rank, size_t length, unsigned access, bool is_pinned)
{
    bool is_atomic = access & FERRY_ACCESS_REMOTE_ATOMIC;
    size_t lead = GUARD + (is_atomic ? 0 : fabric_random(8));
    struct buffer *buffer = calloc(1, sizeof *buffer);

    /* Page alignment makes the pages that a registration is charged for the same in every run. */
    require(buffer && posix_memalign((void **)&buffer->memory, 4096, lead + length + GUARD) == 0);
    memset(buffer->memory, GUARD_BYTE, lead + length + GUARD);
    buffer->rank = rank;
    buffer->region =
        (struct ferry_region){.start = buffer->memory + lead, .length = length, .access = access};
    ferry_list_append(&buffers, &buffer->node);
    if (is_pinned)
        pin(buffer);
    require(ferry_rdma_expose(rank->engine, &buffer->region, is_atomic && buffer->region.is_pinned));
    buffer->is_exposed = true;
    return buffer;
}

static void withdraw(struct buffer *buffer)
{
    if (buffer->is_exposed)
        ferry_rdma_withdraw(buffer->rank->engine, &buffer->region);
    buffer->is_exposed = false;
}

static void free_buffer(struct buffer *buffer)
{
    const char *start = buffer->region.start, *end = start + buffer->region.length;

    for (int at = 0; at < GUARD; at++)
        require((uint8_t)start[-1 - at] == GUARD_BYTE && (uint8_t)end[at] == GUARD_BYTE);
    withdraw(buffer);
    unpin(buffer);
    ferry_list_remove(&buffer->node);
    free(buffer->memory);
    free(buffer);
}

static void each_buffer_of(const struct rank *rank, void (*act)(struct buffer *buffer))
{
    ferry_list_for_each (node, &buffers)
        if (FERRY_CONTAINER(node, struct buffer, node)->rank == rank)
            act(FERRY_CONTAINER(node, struct buffer, node));
}

void work_withdraw(struct rank *rank)
{
    each_buffer_of(rank, withdraw);
}

void work_unpin(struct rank *rank)
{
    each_buffer_of(rank, unpin);
}

void operations_release(void)
{
    for (struct ferry_list *node; (node = ferry_list_take(&buffers));) {
        free(FERRY_CONTAINER(node, struct buffer, node)->memory);
        free(FERRY_CONTAINER(node, struct buffer, node));
    }
    for (struct ferry_list *node; (node = ferry_list_take(&operations));)
        free(FERRY_CONTAINER(node, struct operation, node));
    for (struct ferry_list *node; (node = ferry_list_take(&counters));)
        free(FERRY_CONTAINER(node, struct counter, node));
}

static void check_old_value(struct counter *counter, const struct ferry_atomic *atomic, uint64_t old)
{
    if (atomic->kind != FERRY_ATOMIC_ADD || work.may_be_garbled)
        return;
    bool *seen = counter->seen[atomic->width == 4];

    if (old >= MOST_ADDITIONS || seen[old])
        trial_fail("an addition to a word of %u bytes saw %#zx, which is wrong", atomic->width, (size_t)old);
    seen[old] = true;
}

static void check_transfer(struct operation *operation)
{
    const struct ferry_op *op = &operation->op;

    if (!work.may_be_garbled &&
        !(pattern_matches(op->local, op->length, operation->seed) &&
          pattern_matches(operation->remote->region.start, op->length, operation->seed)))
        trial_fail("a %s of %zu bytes is done, but the bytes are wrong",
                   op->kind == FERRY_OP_PUT ? "put" : "get", op->length);
    free_buffer(operation->local);
    free_buffer(operation->remote);
}

static void is_done(struct ferry_task *task)
{
    struct operation *operation = FERRY_CONTAINER(task, struct operation, op.task);

    work.operations--;
    work.failed += task->failed;
    if (!task->failed && operation->counter)
        check_old_value(operation->counter, &operation->op.atomic, operation->op.result);
    else if (!task->failed)
        check_transfer(operation);
    ferry_list_remove(&operation->node);
    free(operation);
}

static void start(struct rank *rank, unsigned to, struct operation plan)
{
    struct operation *operation = calloc(1, sizeof *operation);

    require(operation);
    *operation = plan;
    operation->op.task.done = is_done;
    operation->op.key = plan.remote->region.key;
    ferry_list_append(&operations, &operation->node);
    work.operations++;
    run_soon(rank);
    ferry_rdma_start(peer_of(rank, to), &operation->op);
}

/* Each side has only the rights that ob1 would ask for. */
void start_transfer(unsigned from, unsigned to, enum ferry_op_kind kind, size_t length, enum pinning pinning)
{
    bool is_put = kind == FERRY_OP_PUT;
    struct operation plan = {.seed = fabric_random(UINT64_MAX)};

    plan.local =
        make_buffer(&cluster.ranks[from], length, is_put ? 0 : FERRY_ACCESS_LOCAL_WRITE, pinning & PIN_LOCAL);
    plan.remote =
        make_buffer(&cluster.ranks[to], length, is_put ? FERRY_ACCESS_REMOTE_WRITE : FERRY_ACCESS_REMOTE_READ,
                    pinning & PIN_REMOTE);
    plan.op =
        (struct ferry_op){.kind = kind,
                          .local = plan.local->region.start,
                          .length = length,
                          .region = pinning & PIN_LOCAL || fabric_random(2) ? &plan.local->region : NULL,
                          .remote = (uintptr_t)plan.remote->region.start + work.overreach};
    pattern_fill((is_put ? plan.local : plan.remote)->region.start, length, plan.seed);
    start(&cluster.ranks[from], to, plan);
}

void open_counter(unsigned owner, bool is_pinned)
{
    struct counter *counter = cluster.ranks[owner].counter = calloc(1, sizeof *counter);
    unsigned all = FERRY_ACCESS_LOCAL_WRITE | FERRY_ACCESS_REMOTE_READ | FERRY_ACCESS_REMOTE_WRITE |
                   FERRY_ACCESS_REMOTE_ATOMIC;

    require(counter);
    ferry_list_append(&counters, &counter->node);
    counter->expected.untouched = 0xabcdef01;
    counter->buffer = make_buffer(&cluster.ranks[owner], sizeof(struct words), all, is_pinned);
    *(struct words *)(void *)counter->buffer->region.start = counter->expected;
}

/* Returns the word's offset. */
static size_t choose_atomic(struct words *expected, struct ferry_atomic *atomic)
{
    switch (fabric_random(4)) {
    case 0:
        *atomic = (struct ferry_atomic){
            .operand = UINT64_C(1) << fabric_random(64), .kind = FERRY_ATOMIC_XOR, .width = 8};
        expected->flips ^= atomic->operand;
        return offsetof(struct words, flips);
    case 1:
        *atomic = (struct ferry_atomic){.operand = 1, .kind = FERRY_ATOMIC_ADD, .width = 4};
        expected->narrow++;
        return offsetof(struct words, narrow);
    default:
        *atomic = (struct ferry_atomic){.operand = 1, .kind = FERRY_ATOMIC_ADD, .width = 8};
        expected->wide++;
        return offsetof(struct words, wide);
    }
}

/* Ranks on the owner's host use their processors wherever the engine allows it, as the BTL does. */
void start_atomic(unsigned from, unsigned owner)
{
    struct counter *counter = cluster.ranks[owner].counter;
    struct operation plan = {.op.kind = FERRY_OP_ATOMIC, .remote = counter->buffer, .counter = counter};
    char *word = counter->buffer->region.start + choose_atomic(&counter->expected, &plan.op.atomic);

    plan.op.remote = (uintptr_t)word;
    if (cluster.ranks[from].host == cluster.ranks[owner].host &&
        !ferry_key_needs_adapter(&counter->buffer->region.key))
        check_old_value(counter, &plan.op.atomic, ferry_atomic_apply(&plan.op.atomic, word));
    else
        start(&cluster.ranks[from], owner, plan);
}

void check_counters(void)
{
    ferry_list_for_each (node, &counters) {
        const struct counter *counter = FERRY_CONTAINER(node, struct counter, node);
        const struct words *words = (void *)counter->buffer->region.start;

        /* After a failure an addition may be missing, but never doubled. */
        require(words->wide <= counter->expected.wide && words->narrow <= counter->expected.narrow);
        require(work.failed || cluster.lost_peers || memcmp(words, &counter->expected, sizeof *words) == 0);
    }
}
