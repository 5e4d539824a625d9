/* SPDX-License-Identifier: BSD-3-Clause */
/* The same-host module: its life, its peers and its progress. */
#include "btl/mca/shm_internal.h"

#include "btl/mca/shm_progress.h"

#include "opal/class/opal_bitmap.h"
#include "opal/mca/mpool/base/base.h"

#include "mpool/ferry.h"

enum {
    HEADER_ROOM = 128, /* for ob1's largest header, which it takes off the eager limit */
    /* ob1 shares a transfer among a peer's modules by bandwidth, and gives up on get if this one's share is
     * under a half. */
    MEGABITS = 100 * 1000 * 1000,
};

struct ferry_shm_module ferry_shm_module;

static struct ferry_shm *const shm = &ferry_shm_module.shm;

static void fail(FERRY_UNUSED struct ferry_shm_peer *peer)
{
    if (ferry_shm_module.report_error)
        ferry_shm_module.report_error(&ferry_shm_module.super, MCA_BTL_ERROR_FLAGS_FATAL, NULL,
                                      "shared memory");
}

static FERRY_COLD void refuse_tag(struct ferry_shm_peer *peer, uint8_t tag)
{
    char name[FERRY_WHY_SIZE];
    shm->host.name_peer(peer->id, name, sizeof name);
    ferry_log(
        &shm->host.log, FERRY_ERROR,
        "%s sent a message with tag %u, which nothing here takes. Give every rank the same pml and osc.",
        name, tag);
    fail(peer);
}

FERRY_INLINE void deliver(struct ferry_shm_peer *peer, uint8_t tag, void *data, size_t length)
{
    if (ferry_likely(ferry_host_takes_tag(tag)))
        ferry_host_deliver(&ferry_shm_module.super, peer, tag, data, length);
    else
        refuse_tag(peer, tag);
}

static FERRY_NOINLINE int progress_with_lock(void)
{
    if (!ferry_shm_try_lock(shm))
        return 0;
    int events = ferry_shm_progress(shm);
    ferry_shm_unlock(shm);
    return events;
}

static FERRY_NOINLINE int progress_from(struct ferry_shm_inlet *ready)
{
    int events = ferry_shm_poll(shm, ready, deliver);
    return ferry_unlikely(ferry_shm_has_chores(shm)) ? events + ferry_shm_do_chores(shm) : events;
}

int ferry_shm_module_work(struct ferry_shm_inlet *ready)
{
    return ferry_host_is_threaded() ? progress_with_lock() : progress_from(ready);
}

struct ferry_shm_peer *ferry_shm_module_peer(uint64_t id)
{
    ferry_shm_lock(shm);
    struct ferry_shm_peer *peer = ferry_shm_reach(shm, id);
    ferry_shm_unlock(shm);
    return peer;
}

static int add_procs(FERRY_UNUSED mca_btl_base_module_t *module, size_t count, struct opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints, struct opal_bitmap_t *reachable)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t id = ferry_shm_module.host.id_of(procs[i]);
        endpoints[i] =
            id == shm->host.id ? NULL : (struct mca_btl_base_endpoint_t *)ferry_shm_module_peer(id);
        if (endpoints[i] && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    }
    return OPAL_SUCCESS;
}

/* The window module may still hold the peers, so they stay until the module closes. */
static int del_procs(FERRY_UNUSED mca_btl_base_module_t *module, FERRY_UNUSED size_t count,
                     FERRY_UNUSED struct opal_proc_t **procs,
                     FERRY_UNUSED struct mca_btl_base_endpoint_t **endpoints)
{
    return OPAL_SUCCESS;
}

static int register_error(FERRY_UNUSED mca_btl_base_module_t *module,
                          mca_btl_base_module_error_cb_fn_t report)
{
    ferry_shm_module.report_error = report;
    return OPAL_SUCCESS;
}

static int finalize(FERRY_UNUSED mca_btl_base_module_t *module)
{
    ferry_shm_module.report_error = NULL;
    return OPAL_SUCCESS;
}

bool ferry_shm_module_find_block(const void *start, size_t length, struct ferry_shm_key *key)
{
    struct ferry_shared_block block;
    if (!ferry_shm_module.pool || !ferry_shm_module.pool->find_shared(start, length, &block))
        return false;
    *key = (struct ferry_shm_key){.serial = block.serial,
                                  .start = (uintptr_t)block.start,
                                  .length = block.length,
                                  .inode = block.inode,
                                  .offset = block.offset,
                                  .fd = block.fd};
    return true;
}

static void describe_module(mca_btl_base_module_t *module, const struct ferry_shm_settings *settings)
{
    size_t eager_limit = (size_t)settings->shm_eager_limit + HEADER_ROOM;
    *module = (mca_btl_base_module_t){.btl_component = ferry_shm_module.host.component,
                                      .btl_eager_limit = eager_limit,
                                      .btl_rndv_eager_limit = eager_limit,
                                      .btl_max_send_size = FERRY_SHM_MAX_LENGTH,
                                      .btl_exclusivity = MCA_BTL_EXCLUSIVITY_HIGH + 1,
                                      .btl_latency = 1,
                                      .btl_bandwidth = MEGABITS,
                                      .btl_add_procs = add_procs,
                                      .btl_del_procs = del_procs,
                                      .btl_register_error = register_error,
                                      .btl_finalize = finalize};
    ferry_shm_module_offer_sends(module);
    ferry_shm_module_offer_transfers(module);
}

struct mca_btl_base_module_t *ferry_shm_module_open(const struct ferry_shm_module_host *host,
                                                    const struct ferry_shm_settings *settings, char *why)
{
    struct ferry_shm_host transport_host = {.log = host->log,
                                            .id = host->id,
                                            .ranks = host->ranks,
                                            .may_sleep = host->may_sleep,
                                            .is_crowded = host->is_crowded,
                                            .is_threaded = &opal_uses_threads,
                                            .fetch_card = host->fetch_card,
                                            .name_peer = host->name_peer,
                                            .describe = ferry_shm_module_find_block,
                                            .deliver = deliver,
                                            .fail = fail};
    if (!ferry_shm_open(shm, &transport_host, settings, why))
        return NULL;
    ferry_shm_module.is_open = true;
    ferry_shm_module.host = *host;
    if (settings->shm_map_alloc_mem)
        ferry_shm_module.pool = ferry_mpool_of(mca_mpool_base_component_lookup("ferry"));
    if (ferry_shm_module.pool)
        ferry_shm_module.pool->share(&(struct ferry_mpool_sharer){0});
    describe_module(&ferry_shm_module.super, settings);
    return &ferry_shm_module.super;
}

static void free_spares(struct ferry_shm_spares *spares)
{
    while (spares->first)
        free(ferry_shm_spares_take(spares));
}

void ferry_shm_module_close(void)
{
    if (!ferry_shm_module.is_open)
        return;
    ferry_shm_module.is_open = false;
    if (ferry_shm_module.pool)
        ferry_shm_module.pool->share(NULL);
    ferry_shm_module.pool = NULL;
    ferry_shm_close(shm);
    free_spares(&ferry_shm_module.small_frags);
    free_spares(&ferry_shm_module.transfers);
}

const struct ferry_shm_card *ferry_shm_module_card(void)
{
    return &shm->card;
}

const struct ferry_shm_counters *ferry_shm_module_counters(void)
{
    return &shm->counters;
}

int ferry_shm_module_bell(void)
{
    return shm->bell;
}

bool ferry_shm_module_arm(void)
{
    ferry_shm_lock(shm);
    ferry_shm_arm(shm);
    bool is_idle = ferry_shm_progress(shm) == 0 && !shm->is_polling;
    ferry_shm_unlock(shm);
    return is_idle;
}

void ferry_shm_module_disarm(void)
{
    ferry_shm_lock(shm);
    ferry_shm_disarm(shm);
    ferry_shm_unlock(shm);
}
