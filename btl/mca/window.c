/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/window.h"

#include "btl/mca/component.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/reach.h"
#include "btl/mca/shm_module.h"
#include "btl/mca/window_ops.h"
#include "opal/base/table.h"
#include "opal/host/log.h"
#include "opal/host/process.h"
#include "opal/host/variables.h"

#include <stdio.h>
#include <stdlib.h>

/* Open MPI 4.1 takes the module of least latency, and vader's is 1. Where no module reaches all ranks, Open
 * MPI 5 emulates windows over the messages of the first by latency that reaches each peer, which must not be
 * this one. */
enum { DECLARED_LATENCY = OPAL_MAJOR_VERSION >= 5 ? INT32_MAX : 0, DECLARED_SEND_SIZE = 64 * FERRY_KIB };

static struct {
    mca_btl_base_module_t super;
    pthread_mutex_t lock; /* guards the rest, and is taken before any other */
    struct ferry_table peers;
    struct ferry_list handles;
    bool is_offered;
    bool may_span_hosts;
} window = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct ferry_window_peer *make_peer(uint64_t id)
{
    char why[FERRY_WHY_SIZE] = "";
    struct ferry_window_peer found = {.id = id,
                                      .shm = ferry_btl.shm_module ? ferry_shm_module_peer(id) : NULL};
    if (!found.shm && ferry_btl.rdma_module)
        found.rdma = ferry_rdma_module_peer(id, why);
    if (!found.shm && !found.rdma) {
        ferry_reach_explain(id, why);
        return NULL;
    }
    struct ferry_window_peer *peer = malloc(sizeof *peer);
    if (!peer || !ferry_table_add(&window.peers, id, peer)) {
        free(peer);
        return NULL;
    }
    window.may_span_hosts |= !found.shm;
    *peer = found;
    return peer;
}

static struct ferry_window_peer *find_peer(uint64_t id)
{
    ferry_lock(&window.lock);
    struct ferry_window_peer *peer = ferry_table_find(&window.peers, id);
    if (!peer)
        peer = make_peer(id);
    ferry_unlock(&window.lock);
    return peer;
}

struct ferry_window_peer *ferry_window_self(void)
{
    return find_peer(ferry_host_id());
}

/* Open MPI counts a rank as reached if any module claims it, and would crash on finding that none of them
 * sends. */
static struct ferry_window_peer *claim(uint64_t id)
{
    struct ferry_window_peer *peer = find_peer(id);
    bool can_send = id != ferry_host_id() || ferry_btl.rdma_module || ferry_reach_has_btl("self");
    return window.is_offered && can_send ? peer : NULL;
}

static int add_procs(FERRY_UNUSED mca_btl_base_module_t *module, size_t count, struct opal_proc_t **procs,
                     struct mca_btl_base_endpoint_t **endpoints, opal_bitmap_t *reachable)
{
    ferry_btl_meet_peers();
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = (struct mca_btl_base_endpoint_t *)claim(ferry_host_id_of(procs[i]));
        if (endpoints[i] && reachable)
            opal_bitmap_set_bit(reachable, (int)i);
    }
    return OPAL_SUCCESS;
}

/* A rank deletes itself only in MPI_Finalize. */
static int del_procs(FERRY_UNUSED mca_btl_base_module_t *module, size_t count, struct opal_proc_t **procs,
                     FERRY_UNUSED struct mca_btl_base_endpoint_t **endpoints)
{
    for (size_t i = 0; i < count; i++)
        if (ferry_host_id_of(procs[i]) == ferry_host_id())
            ferry_btl_wind_down();
    return OPAL_SUCCESS;
}

/* ob1 calls this once it takes messages. Open MPI 5 lets a rank that is alone on its host compare and swap
 * its own memory with plain loads and stores, under a lock that remote ranks do not take for that, unless
 * this flag is set. */
static int register_error(FERRY_UNUSED mca_btl_base_module_t *module,
                          mca_btl_base_module_error_cb_fn_t on_error)
{
    if (OPAL_MAJOR_VERSION == 5 && ferry_btl.rdma_module)
        ferry_host_prefer_flag("osc_rdma_acc_single_intrinsic", true);
    ferry_btl_begin(on_error);
    return OPAL_SUCCESS;
}

/* Windows that the application never freed still hold pins, which must go before the caches do. */
static int finalize(FERRY_UNUSED mca_btl_base_module_t *module)
{
    ferry_list_for_each (node, &window.handles)
        ferry_unpin(&FERRY_CONTAINER(node, struct ferry_handle, node)->pinned);
    ferry_btl_end();
    for (struct ferry_list *node; (node = ferry_list_take(&window.handles));)
        ferry_handle_destroy(FERRY_CONTAINER(node, struct ferry_handle, node));
    for (uint32_t i = 0; i <= window.peers.mask; i++)
        free(window.peers.entries[i].value);
    ferry_table_release(&window.peers);
    ferry_window_close_ops();
    ferry_handles_close();
    return OPAL_SUCCESS;
}

/* osc/rdma has added all of a window's ranks before it registers anything. */
static mca_btl_base_registration_handle_t *
register_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint, void *start, size_t size,
                uint32_t flags)
{
    enum ferry_exposure exposure =
        flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC ? FERRY_EXPOSE_ATOMIC : FERRY_EXPOSE_PINNED;
    ferry_lock(&window.lock);
    struct ferry_handle *handle = ferry_handle_make(start, size, flags & MCA_BTL_REG_FLAG_ACCESS_ANY,
                                                    window.may_span_hosts ? exposure : FERRY_EXPOSE_UNPINNED);
    if (handle && ferry_btl.shm_module)
        ferry_shm_module_describe(start, size, &handle->keys.shm);
    if (handle)
        ferry_list_append(&window.handles, &handle->node);
    ferry_unlock(&window.lock);
    return (mca_btl_base_registration_handle_t *)handle;
}

static int deregister_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                             mca_btl_base_registration_handle_t *super)
{
    struct ferry_handle *handle = (struct ferry_handle *)super;
    ferry_lock(&window.lock);
    ferry_list_remove(&handle->node);
    ferry_unlock(&window.lock);
    ferry_handle_destroy(handle);
    return OPAL_SUCCESS;
}

/* Whether the address is in a segment that osc/rdma shares among a host's ranks. */
static bool is_in_osc_segment(uint64_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL, *rest;
    size_t size = 0;
    bool is_in = false;
    while (maps && !is_in && getline(&line, &size, maps) > 0)
        is_in = strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, NULL, 16) &&
                strstr(line, "/osc_rdma.");
    free(line);
    if (maps)
        fclose(maps);
    return is_in;
}

static bool is_applications(struct ferry_handle *handle, uint64_t address)
{
    if (address - (uintptr_t)handle->pinned.region.start >= handle->pinned.region.length)
        return false;
    if (handle->user == FERRY_USER_UNKNOWN)
        handle->user = is_in_osc_segment(address) ? FERRY_USER_OSC : FERRY_USER_APPLICATION;
    return handle->user == FERRY_USER_APPLICATION;
}

struct ferry_handle *ferry_window_holding(uint64_t address)
{
    struct ferry_handle *found = NULL;
    ferry_lock(&window.lock);
    ferry_list_for_each (node, &window.handles)
        if (is_applications(FERRY_CONTAINER(node, struct ferry_handle, node), address))
            found = FERRY_CONTAINER(node, struct ferry_handle, node);
    ferry_unlock(&window.lock);
    return found;
}

mca_btl_base_module_t *ferry_window_open(void)
{
    window.super = (mca_btl_base_module_t){.btl_component = &mca_btl_ferry_component,
                                           .btl_eager_limit = DECLARED_SEND_SIZE,
                                           .btl_max_send_size = DECLARED_SEND_SIZE,
                                           .btl_latency = DECLARED_LATENCY,
                                           .btl_registration_handle_size = sizeof(struct ferry_handle_keys),
                                           .btl_add_procs = add_procs,
                                           .btl_del_procs = del_procs,
                                           .btl_register_error = register_error,
                                           .btl_finalize = finalize,
                                           .btl_register_mem = register_memory,
                                           .btl_deregister_mem = deregister_memory};
    ferry_window_offer_ops(&window.super);
    ferry_table_init(&window.peers);
    ferry_list_init(&window.handles);
    window.may_span_hosts = ferry_host_job_size() > ferry_host_local_size();
    window.is_offered = !ferry_host_flag_variable("pml_ob1_use_all_rdma", false);
    if (!window.is_offered)
        ferry_log(&ferry_host_log, FERRY_NOTICE,
                  "ferry does not serve windows while pml_ob1_use_all_rdma is set: unset it, as ferry uses "
                  "all rails");
    return &window.super;
}
