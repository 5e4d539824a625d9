/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/model/engine/cluster.h"

#include <ftw.h>

#include "btl/rdma/state.h"
#include "test/model/engine/work.h"

struct cluster cluster;

static char xrc_folder[256];

struct variant variant_of(uint64_t seed)
{
    static const struct variant variants[VARIANTS] = {
        {&fabric_mlx5, "rdmacm", ""},
        {&fabric_mlx4, "udcm", ""},
        {&fabric_irdma, "rdmacm", ""},
        {&fabric_cxgb4, "rdmacm", ""},
        {&fabric_qib, "udcm", ""},
        {&fabric_mlx5_roce, "udcm", "P,4096,8"},
        {&fabric_mlx5, "udcm", "X,4096,64"},
        {&fabric_mlx4, "rdmacm", "X,4096,64"},
        {&fabric_qib, "rdmacm", "P,2048,16"},
        {&fabric_irdma_roce, "rdmacm", ""},
        {&fabric_mlx5_roce, "rdmacm", "S,8192,32"},
        {&fabric_irdma_roce, "udcm", ""},
    };

    return variants[seed % VARIANTS];
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_xrc_folder(void)
{
    nftw(xrc_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static const char *shared_folder(void)
{
    if (!xrc_folder[0]) {
        snprintf(xrc_folder, sizeof xrc_folder, "%s/ferry-model.XXXXXX",
                 getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        require(mkdtemp(xrc_folder));
        atexit(remove_xrc_folder);
    }
    return xrc_folder;
}

static void set_option(struct rank *rank, const char *name, const char *value)
{
    const struct ferry_option *of_engine = ferry_options_find(&ferry_rdma_options, name);
    const struct ferry_option *option =
        of_engine ? of_engine : ferry_options_find(&ferry_verbs_options, name);
    char why[FERRY_WHY_SIZE] = "no such option";

    if (!option ||
        !ferry_option_set(option, of_engine ? (void *)&rank->settings : &rank->verbs_settings, value, why))
        trial_fail("%s=%s: %s", name, value, why);
}

void rank_set(struct rank *rank, const char *options)
{
    char copy[512], *rest = copy;

    snprintf(copy, sizeof copy, "%s", options ? options : "");
    for (char *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");

        if (value)
            set_option(rank, name, value);
    }
}

void rank_limit_memlock(struct rank *rank, size_t bytes)
{
    fabric_limit_memlock(rank->process, bytes);
    rank->memlock_limit = bytes;
}

static struct fabric_host *add_host(const struct layout *layout, unsigned number)
{
    struct fabric_host *host = fabric_add_host();

    for (unsigned adapter = 0; adapter == 0 || adapter < layout->adapters; adapter++) {
        struct fabric_adapter_spec spec = {.profile = layout->variant.profile,
                                           .network = {(uint8_t)(adapter + 1)}};

        if (layout->adjust)
            layout->adjust(number, adapter, &spec);
        fabric_add_adapter(host, &spec);
    }
    return host;
}

void cluster_create(uint64_t seed, struct layout layout)
{
    unsigned per_host = layout.ranks_per_host ? layout.ranks_per_host : 1;

    trial_begin("%u ranks on %s, %s, queues \"%s\" %s", layout.ranks, layout.variant.profile->name,
                layout.variant.manager, layout.variant.queues, layout.options ? layout.options : "");
    fabric_reset(seed);
    cluster = (struct cluster){.ranks = calloc(layout.ranks, sizeof(struct rank)), .size = layout.ranks};
    require(cluster.ranks);
    run_reset();
    work_reset();
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        rank->number = (unsigned)(rank - cluster.ranks);
        rank->host = rank->number % per_host ? rank[-1].host : add_host(&layout, rank->number / per_host);
        rank->process = fabric_add_process(rank->host);
        rank->memlock_limit = SIZE_MAX;
        ferry_list_init(&rank->ready);
        ferry_options_reset(&ferry_rdma_options, &rank->settings);
        ferry_options_reset(&ferry_verbs_options, &rank->verbs_settings);
        set_option(rank, "cpc_include", layout.variant.manager);
        set_option(rank, "receive_queues", layout.variant.queues);
        set_option(rank, "cpc_exclude",
                   layout.variant.manager[0] ? "" : "socket"); /* it would use the real network */
        rank_set(rank, layout.options);
    }
}

static void write_log(void *rank, enum ferry_level level, const char *line)
{
    trial_log(((struct rank *)rank)->number, level, line);
}

static uint64_t now(void *rank)
{
    return fabric_now();
}

static void *allocate(void *rank, size_t size)
{
    void *memory = NULL;

    require(posix_memalign(&memory, 4096, size) == 0);
    ((struct rank *)rank)->allocated += size;
    return memory;
}

static void release(void *context, void *memory, size_t size)
{
    struct rank *rank = context;

    require(cluster.size > 16 || !fabric_is_registered(rank->process, memory));
    rank->allocated -= size;
    free(memory);
}

static bool evict(void *rank)
{
    return false;
}

static size_t fetch_card(void *rank, uint64_t id, struct ferry_card *card)
{
    if (id >= cluster.size)
        return 0;
    memcpy(card, &cluster.ranks[id].card, cluster.ranks[id].card_size);
    return cluster.ranks[id].card_size;
}

static void name_peer(void *rank, uint64_t id, char *name, size_t size)
{
    snprintf(name, size, "rank %u on node%u", (unsigned)id, (unsigned)id);
}

static void lose_peer(void *rank, struct ferry_peer *peer)
{
    cluster.lost_peers++;
    if (!cluster.may_lose_peers)
        trial_fail("rank %u gave up on rank %u", ((struct rank *)rank)->number, (unsigned)peer->id);
}

static bool open_device(struct rank *rank, const struct ferry_log *log)
{
    struct ferry_verbs_survey survey;
    struct ferry_verbs_plan plan = {.settings = &rank->verbs_settings,
                                    .log = *log,
                                    .expected_peers = cluster.size,
                                    .seed = fabric_random(UINT64_MAX)};

    require(ferry_queues_parse(rank->settings.receive_queues, &plan.queues, rank->why));
    if (plan.queues.kind == FERRY_QUEUE_XRC)
        plan.xrc_folder = shared_folder();
    if (ferry_verbs_survey(&survey, &rank->verbs_settings, rank->cpus, log))
        rank->verbs = ferry_verbs_open(&survey, &plan, rank->why);
    ferry_verbs_survey_release(&survey);
    return rank->verbs != NULL;
}

bool rank_open(struct rank *rank)
{
    struct ferry_rdma_host host = {.context = rank,
                                   .log = {write_log, rank},
                                   .id = rank->number,
                                   .token = fabric_random(UINT64_MAX),
                                   .frag_extra = 24,
                                   .pin_budget = rank->memlock_limit == SIZE_MAX ? 0 : rank->memlock_limit,
                                   .may_sleep = rank->may_sleep,
                                   .now = now,
                                   .allocate = allocate,
                                   .release = release,
                                   .evict = evict,
                                   .fetch_card = fetch_card,
                                   .name_peer = name_peer,
                                   .deliver = work_deliver,
                                   .fail = lose_peer};

    rank_enter(rank);
    if (open_device(rank, &host.log))
        rank->engine =
            ferry_rdma_open(&host, &rank->settings, rank->verbs->rails, rank->verbs->rail_count, rank->why);
    if (rank->engine)
        rank->card_size = ferry_rdma_card(rank->engine, &rank->card);
    return rank->engine != NULL;
}

void cluster_open(void)
{
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++)
        if (!rank_open(rank))
            trial_fail("rank %u cannot start: %s", rank->number, rank->why);
}

void cluster_start(uint64_t seed, struct layout layout)
{
    cluster_create(seed, layout);
    cluster_open();
}

/* A buffer that went down with a queue pair would shrink the shared queue for good. */
static void count_shared_buffers(const struct ferry_rdma *engine)
{
    for (const struct ferry_port *port = engine->ports; port < engine->ports + engine->port_count; port++) {
        uint32_t found = port->rail->shared ? fabric_shared_receives(port->rail->shared) : 0;

        for (const struct ibv_recv_wr *used = port->inbox.used; used; used = used->next)
            found++;
        require(found == port->inbox.count || fabric_failed_call());
    }
}

void rank_close(struct rank *rank)
{
    rank_enter(rank);
    if (rank->engine)
        count_shared_buffers(rank->engine);
    work_withdraw(rank);
    if (rank->engine)
        ferry_rdma_close(rank->engine);
    rank->engine = NULL;
    work_unpin(rank);
    if (rank->verbs)
        ferry_verbs_close(rank->verbs);
    rank->verbs = NULL;
    fabric_check_leaks(rank->process);
    if (fabric_first_breach())
        trial_fail("%s", fabric_first_breach());
    require(rank->allocated == 0);
}

/* Each rank closes as soon as it may, while others are still saying goodbye. */
static bool close_those_that_left(void)
{
    bool all_closed = true;

    if (cluster.steps % (1 + cluster.size / 4))
        return false;
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        if (rank->engine && (rank->is_computing || ferry_rdma_has_left(rank->engine)))
            rank_close(rank);
        all_closed &= !rank->engine;
    }
    return all_closed;
}

void cluster_stop(void)
{
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        if (rank->engine && !rank->is_computing) {
            ferry_rdma_leave(rank->engine);
            run_soon(rank);
            run_steps(fabric_random(20));
        }
    }
    run_until(close_those_that_left, "leaving");
    for (struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++) {
        rank_close(rank);
        ferry_options_release(&ferry_rdma_options, &rank->settings);
        ferry_options_release(&ferry_verbs_options, &rank->verbs_settings);
    }
    work_release();
    free(cluster.ranks);
    cluster.ranks = NULL;
    cluster.size = 0;
}

uint64_t cluster_sum(size_t offset)
{
    uint64_t sum = 0;

    for (const struct rank *rank = cluster.ranks; rank < cluster.ranks + cluster.size; rank++)
        if (rank->engine)
            sum += ((const uint64_t *)ferry_rdma_counters(rank->engine))[offset / sizeof sum];
    return sum;
}
