/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/rdma_module.h"

#include "btl/mca/buffers.h"
#include "btl/mca/component.h"
#include "btl/mca/pins.h"
#include "btl/mca/rdma_messages.h"
#include "btl/mca/rdma_transfers.h"
#include "btl/mca/record.h"
#include "btl/mca/shm_module.h"
#include "btl/mca/wait.h"
#include "opal/base/clock.h"
#include "opal/host/event.h"
#include "opal/host/log.h"
#include "opal/host/process.h"
#include "rcache/memlock.h"

#include <errno.h>
#include <sys/random.h>

enum { LEAVING_NAP_MICROSECONDS = 100 };

struct ferry_rdma_module ferry_rdma_module = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct ferry_host_watch *watches[FERRY_MAX_RAILS];

static uint64_t read_clock(FERRY_UNUSED void *context)
{
    return ferry_clock_now();
}

static void *allocate(FERRY_UNUSED void *context, size_t size)
{
    void *memory = ferry_buffers_allocate(size);
    ferry_pins_reserve(ferry_buffers_size());
    return memory;
}

static void release(FERRY_UNUSED void *context, void *memory, size_t size)
{
    ferry_buffers_release(memory, size);
    ferry_pins_reserve(ferry_buffers_size());
}

static bool evict(FERRY_UNUSED void *context)
{
    return ferry_pins_evict();
}

static size_t fetch_card(FERRY_UNUSED void *context, uint64_t id, struct ferry_card *card)
{
    return ferry_record_rdma_card(id, card);
}

static void name_peer(FERRY_UNUSED void *context, uint64_t id, char *name, size_t size)
{
    ferry_record_name_peer(id, name, size);
}

static void fail(FERRY_UNUSED void *context, struct ferry_peer *peer)
{
    ferry_rdma_unlock();
    ferry_btl_give_up(peer->id);
    ferry_rdma_lock();
}

static void wake(void *engine)
{
    ferry_rdma_wake(engine);
}

struct ferry_peer *ferry_rdma_module_peer(uint64_t id, char *why)
{
    struct ferry_peer *peer = NULL;
    ferry_rdma_lock();
    if (ferry_rdma_reaches(ferry_rdma_module.engine, id, why)) {
        peer = ferry_rdma_peer(ferry_rdma_module.engine, id);
        if (!peer)
            ferry_because(why, "out of memory");
    }
    ferry_rdma_unlock();
    return peer;
}

/* The shared-memory module takes the other ranks on this host. */
static struct ferry_peer *claim(uint64_t id)
{
    char why[FERRY_WHY_SIZE];
    if (ferry_btl.shm_module && id != ferry_host_id() && ferry_shm_module_peer(id))
        return NULL;
    return ferry_rdma_module_peer(id, why);
}

static int add_procs(FERRY_UNUSED mca_btl_base_module_t *module, size_t count, struct opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints, opal_bitmap_t *reachable)
{
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = (struct mca_btl_base_endpoint_t *)claim(ferry_host_id_of(procs[i]));
        if (endpoints[i] && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    }
    return OPAL_SUCCESS;
}

/* Peers live until the engine closes, since what was sent to them may still be on its way. */
static int del_procs(FERRY_UNUSED mca_btl_base_module_t *module, FERRY_UNUSED size_t count,
                     FERRY_UNUSED struct opal_proc_t **procs,
                     FERRY_UNUSED struct mca_btl_base_endpoint_t **endpoints)
{
    return OPAL_SUCCESS;
}

/* The component closes the engine, which the window module uses too. */
static int finalize(FERRY_UNUSED mca_btl_base_module_t *module)
{
    return OPAL_SUCCESS;
}

static uint32_t declared_bandwidth(void)
{
    const struct ferry_devices *devices = &ferry_rdma_module.devices;
    uint32_t megabits = 0;
    for (unsigned i = 0; i < devices->rail_count; i++)
        megabits += devices->rails[i]->is_near ? devices->rails[i]->megabits : 0;
    return ferry_btl.settings.bandwidth ? (uint32_t)ferry_btl.settings.bandwidth : FERRY_MAX(megabits, 1);
}

static void declare_limits(mca_btl_base_module_t *module)
{
    const struct ferry_btl_settings *settings = &ferry_btl.settings;
    module->btl_max_send_size = (size_t)ferry_btl.rdma.max_send_size;
    module->btl_eager_limit = (size_t)ferry_btl.rdma.eager_limit;
    module->btl_rndv_eager_limit = FERRY_MIN((size_t)settings->rndv_eager_limit, module->btl_eager_limit);
    module->btl_rdma_pipeline_send_length = (size_t)settings->rdma_pipeline_send_length;
    module->btl_rdma_pipeline_frag_size = (size_t)settings->rdma_pipeline_frag_size;
    module->btl_min_rdma_pipeline_size =
        FERRY_MAX((size_t)settings->min_rdma_pipeline_size,
                  module->btl_eager_limit + module->btl_rdma_pipeline_send_length);
    module->btl_put_limit = module->btl_get_limit = SIZE_MAX;
}

static void declare(mca_btl_base_module_t *module)
{
    char why[FERRY_WHY_SIZE];
    unsigned flags;
    ferry_btl_parse_flags(ferry_btl.settings.flags, &flags, why);
    *module = (mca_btl_base_module_t){.btl_component = &mca_btl_ferry_component,
                                      .btl_exclusivity = (uint32_t)ferry_btl.settings.exclusivity,
                                      .btl_latency = (uint32_t)ferry_btl.settings.latency,
                                      .btl_bandwidth = declared_bandwidth(),
                                      .btl_flags = MCA_BTL_FLAGS_SEND | flags,
                                      .btl_add_procs = add_procs,
                                      .btl_del_procs = del_procs,
                                      .btl_finalize = finalize};
    declare_limits(module);
    ferry_rdma_offer_messages(module);
    ferry_rdma_offer_transfers(module);
}

static struct ferry_rdma *open_engine(uint64_t token, uint64_t memlock, char *why)
{
    const struct ferry_devices *devices = &ferry_rdma_module.devices;
    const struct ferry_rdma_host host = {.log = ferry_host_log,
                                         .id = ferry_host_id(),
                                         .token = token,
                                         .frag_extra = ferry_rdma_descriptor_size,
                                         .pin_budget = memlock == FERRY_UNLIMITED ? 0 : (size_t)memlock,
                                         .may_sleep = ferry_wait_may_sleep(),
                                         .now = read_clock,
                                         .allocate = allocate,
                                         .release = release,
                                         .evict = evict,
                                         .fetch_card = fetch_card,
                                         .name_peer = name_peer,
                                         .deliver = ferry_rdma_deliver,
                                         .fail = fail};
    ferry_buffers_open(devices->rails[0]->domain->numa_node);
    struct ferry_rdma *engine =
        ferry_rdma_open(&host, &ferry_btl.rdma, devices->rails, devices->rail_count, why);
    if (!engine)
        ferry_buffers_close();
    return engine;
}

/* A device that is there and cannot be used is worth a message, if the job has any use for it. */
static void explain_failure(const char *why)
{
    uint32_t served = ferry_btl.shm_module ? ferry_host_local_size() : 1;
    ferry_rdma_module.devices.has_told = ferry_host_job_size() > served;
    ferry_log(&ferry_host_log, ferry_rdma_module.devices.has_told ? FERRY_NOTICE : FERRY_DETAIL,
              "RDMA is not used: %s", why);
}

static bool open_all(char *why)
{
    uint64_t random[2], memlock = ferry_memlock_raise();
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return ferry_because(why, "the system gives no random numbers: %s", strerror(errno));
    if (!ferry_devices_open(&ferry_rdma_module.devices, random[0], why))
        return false;
    ferry_rdma_module.engine = open_engine(random[1], memlock, why);
    if (ferry_rdma_module.engine)
        return true;
    explain_failure(why);
    ferry_devices_close();
    return false;
}

mca_btl_base_module_t *ferry_rdma_module_open(void)
{
    const struct ferry_devices *devices = &ferry_rdma_module.devices;
    if (!open_all(ferry_rdma_module.why_closed))
        return NULL;
    ferry_pins_open(ferry_rdma_module.engine);
    ferry_pins_reserve(ferry_buffers_size());
    for (unsigned i = 0; i < devices->rail_count; i++)
        if (devices->rails[i]->event_fd >= 0)
            watches[i] = ferry_host_watch(devices->rails[i]->event_fd, wake, ferry_rdma_module.engine);
    ferry_rdma_module.tag_limit = MCA_BTL_TAG_MAX;
    declare(&ferry_rdma_module.super);
    return &ferry_rdma_module.super;
}

int ferry_rdma_module_progress_locked(void)
{
    if (pthread_mutex_trylock(&ferry_rdma_module.lock) != 0)
        return 0;
    int happened = ferry_rdma_progress(ferry_rdma_module.engine);
    pthread_mutex_unlock(&ferry_rdma_module.lock);
    return happened;
}

unsigned ferry_rdma_module_arm(int *fds)
{
    const struct ferry_devices *devices = &ferry_rdma_module.devices;
    ferry_rdma_lock();
    ferry_rdma_arm(ferry_rdma_module.engine);
    for (unsigned i = 0; i < devices->rail_count; i++)
        fds[i] = devices->rails[i]->event_fd;
    ferry_rdma_unlock();
    return devices->rail_count;
}

void ferry_rdma_module_leave(void)
{
    struct ferry_rdma *engine = ferry_rdma_module.engine;
    if (!engine)
        return;
    for (unsigned i = 0; i < FERRY_MAX_RAILS; i++) {
        ferry_host_unwatch(watches[i]);
        watches[i] = NULL;
    }
    ferry_rdma_module.tag_limit = 0;
    ferry_rdma_lock();
    ferry_rdma_leave(engine);
    while (!ferry_rdma_has_left(engine)) {
        ferry_rdma_wake(engine);
        if (!ferry_rdma_progress(engine))
            usleep(LEAVING_NAP_MICROSECONDS);
    }
    ferry_rdma_unlock();
}

/* Memory stays pinned until no queue pair can touch it, and the domains stay until it is unpinned. */
void ferry_rdma_module_close(void)
{
    struct ferry_rdma *engine = ferry_rdma_module.engine;
    if (!engine)
        return;
    ferry_rdma_module.last_counters = *ferry_rdma_counters(engine);
    ferry_rdma_lock();
    ferry_rdma_close(engine);
    ferry_rdma_unlock();
    ferry_rdma_module.engine = NULL;
    ferry_rdma_close_transfers();
    ferry_pins_close();
    ferry_buffers_close();
    ferry_devices_close();
}
