/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/window_ops.h"

#include "btl/mca/component.h"
#include "btl/mca/pending.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/rdma_transfers.h"
#include "btl/mca/record.h"
#include "btl/mca/shm_module.h"
#include "btl/mca/spares.h"
#include "btl/mca/window.h"
#include "opal/host/log.h"
#include "opal/host/process.h"

#include "opal/runtime/opal_progress.h"

static struct ferry_spares spares = FERRY_NO_SPARES;

/* The operations whose callbacks have not returned. */
static struct ferry_pending pending;

struct operation {
    struct ferry_completion caller;
    uint32_t *count;
};

FERRY_INLINE void end(struct ferry_completion *caller)
{
    uint32_t *count = FERRY_CONTAINER(caller, struct operation, caller)->count;
    ferry_spares_give(&spares, caller);
    ferry_pending_end(count, ferry_host_is_threaded());
}

static void on_done(FERRY_UNUSED mca_btl_base_module_t *module,
                    FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint, FERRY_UNUSED void *local,
                    FERRY_UNUSED mca_btl_base_registration_handle_t *local_handle, void *caller,
                    FERRY_UNUSED void *data, int status)
{
    ferry_complete(caller, status);
    end(caller);
}

/* Returns a copy that lasts until the operation ends, or NULL. */
FERRY_INLINE struct ferry_completion *begin(struct ferry_completion completion)
{
    struct operation *operation = ferry_spares_take_or_make(&spares, sizeof *operation);
    if (ferry_unlikely(!operation))
        return NULL;
    *operation = (struct operation){completion, ferry_pending_begin(&pending, ferry_host_is_threaded())};
    return &operation->caller;
}

FERRY_INLINE int end_if_refused(struct ferry_completion *caller, int status)
{
    if (ferry_unlikely(status != OPAL_SUCCESS))
        end(caller);
    return status;
}

FERRY_INLINE struct ferry_shm_completion for_shm(struct ferry_completion *caller)
{
    return (struct ferry_shm_completion){.function = (void (*)(void))on_done, .context = caller};
}

FERRY_INLINE struct ferry_completion for_rdma(struct ferry_completion *caller)
{
    return (struct ferry_completion){.function = on_done, .local = caller->local, .context = caller};
}

/* In a window on one host, osc/rdma gives no handle for memory that this process can address. That is either
 * the rank's own, which its peers reach through a handle, or a segment that all of them have mapped and treat
 * alike. */
static FERRY_COLD struct ferry_window_peer *resolve_local(uint64_t address, size_t length,
                                                          struct ferry_handle_keys *keys)
{
    const struct ferry_handle *handle = ferry_window_holding(address);
    *keys = handle ? handle->keys : (struct ferry_handle_keys){0};
    if (!handle && ferry_btl.shm_module)
        ferry_shm_module_describe((void *)(uintptr_t)address, length, &keys->shm);
    struct ferry_window_peer *self = ferry_window_self();
    return self && (handle || self->shm) ? self : NULL;
}

FERRY_INLINE int route_transfer(enum ferry_op_kind kind, const struct ferry_window_peer *peer,
                                uint64_t remote, const struct ferry_handle_keys *keys, size_t size,
                                struct ferry_completion *caller)
{
    if (peer->shm) {
        const struct ferry_shm_completion completion = for_shm(caller);
        if (kind == FERRY_OP_PUT)
            return ferry_shm_module_put(peer->shm, caller->local, remote, &keys->shm, size, &completion);
        return ferry_shm_module_get(peer->shm, caller->local, remote, &keys->shm, size, &completion);
    }
    const struct ferry_rdma_target target = {peer->rdma, remote, &keys->rdma};
    const struct ferry_completion completion = for_rdma(caller);
    return ferry_rdma_transfer(kind, &target, size, &completion);
}

/* For memory that has neither a handle nor a transport to serve it. */
static FERRY_COLD int transfer_at_once(enum ferry_op_kind kind, void *remote, size_t size,
                                       struct ferry_completion *caller)
{
    memmove(kind == FERRY_OP_PUT ? remote : caller->local, kind == FERRY_OP_PUT ? caller->local : remote,
            size);
    ferry_complete(caller, OPAL_SUCCESS);
    end(caller);
    return OPAL_SUCCESS;
}

FERRY_INLINE int transfer(enum ferry_op_kind kind, uint64_t remote, const struct ferry_handle_keys *keys,
                          size_t size, struct ferry_completion *caller)
{
    struct ferry_handle_keys local_keys;
    if (ferry_unlikely(!caller))
        return OPAL_ERR_OUT_OF_RESOURCE;
    const struct ferry_window_peer *peer = (const struct ferry_window_peer *)caller->endpoint;
    if (ferry_unlikely(!keys)) {
        peer = resolve_local(remote, size, &local_keys);
        if (!peer)
            return transfer_at_once(kind, (void *)(uintptr_t)remote, size, caller);
        keys = &local_keys;
    }
    return end_if_refused(caller, route_transfer(kind, peer, remote, keys, size, caller));
}

static int put(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
               mca_btl_base_registration_handle_t *remote_handle, size_t size, FERRY_UNUSED int flags,
               FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    return transfer(
        FERRY_OP_PUT, remote, (const struct ferry_handle_keys *)remote_handle, size,
        begin((struct ferry_completion){callback, module, endpoint, local, local_handle, context, data}));
}

static int get(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
               mca_btl_base_registration_handle_t *remote_handle, size_t size, FERRY_UNUSED int flags,
               FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    return transfer(
        FERRY_OP_GET, remote, (const struct ferry_handle_keys *)remote_handle, size,
        begin((struct ferry_completion){callback, module, endpoint, local, local_handle, context, data}));
}

/* A rank on this host, whose word only its adapter may change. */
static FERRY_COLD struct ferry_peer *reach_adapter(struct ferry_window_peer *peer)
{
    char why[FERRY_WHY_SIZE], name[FERRY_WHY_SIZE];
    struct ferry_peer *rdma = ferry_btl.rdma_module ? ferry_rdma_module_peer(peer->id, why) : NULL;
    __atomic_store_n(&peer->rdma, rdma, __ATOMIC_RELEASE);
    if (rdma)
        return rdma;
    ferry_record_name_peer(peer->id, name, sizeof name);
    ferry_log(&ferry_host_log, FERRY_ERROR,
              "the atomics of %s go through its adapter, which this rank cannot reach (%s): set "
              "btl_ferry_atomics to "
              "messages",
              name, ferry_btl.rdma_module ? why : ferry_rdma_module.why_closed);
    ferry_btl_give_up(peer->id);
    return NULL;
}

/* All atomics on a word take one route: its owner's adapter, or processors. */
static int route_atomic(struct ferry_window_peer *peer, uint64_t remote, const struct ferry_handle_keys *keys,
                        const struct ferry_atomic *atomic, struct ferry_completion *caller)
{
    if (peer->shm && !(atomic->width == sizeof(uint64_t) && ferry_key_needs_adapter(&keys->rdma))) {
        const struct ferry_shm_completion completion = for_shm(caller);
        return ferry_shm_module_atomic(peer->shm, caller->local, remote, &keys->shm, atomic, &completion);
    }
    struct ferry_rdma_target target = {__atomic_load_n(&peer->rdma, __ATOMIC_ACQUIRE), remote, &keys->rdma};
    const struct ferry_completion completion = for_rdma(caller);
    if (!target.peer)
        target.peer = reach_adapter(peer);
    return target.peer ? ferry_rdma_atomic(&target, atomic, &completion) : OPAL_ERR_UNREACH;
}

static FERRY_COLD int apply_at_once(const struct ferry_atomic *atomic, void *word,
                                    struct ferry_completion *caller)
{
    uint64_t old = ferry_atomic_apply(atomic, word);
    uint32_t narrow = (uint32_t)old;
    if (caller->local)
        memcpy(caller->local, atomic->width == sizeof narrow ? (void *)&narrow : &old, atomic->width);
    ferry_complete(caller, OPAL_SUCCESS);
    end(caller);
    return OPAL_SUCCESS;
}

/* osc/rdma asks for any operation, whatever the module declares, and does those that are refused under its
 * lock. */
static int start_atomic(struct ferry_atomic atomic, int flags, uint64_t remote,
                        const struct ferry_handle_keys *keys, struct ferry_completion completion)
{
    struct ferry_handle_keys local_keys;
    atomic.width = flags & MCA_BTL_ATOMIC_FLAG_32BIT ? sizeof(uint32_t) : sizeof(uint64_t);
    if (flags & MCA_BTL_ATOMIC_FLAG_FLOAT || !ferry_atomic_is_valid(&atomic, remote))
        return OPAL_ERR_NOT_SUPPORTED;
    struct ferry_completion *caller = begin(completion);
    if (!caller)
        return OPAL_ERR_OUT_OF_RESOURCE;
    struct ferry_window_peer *peer = (struct ferry_window_peer *)completion.endpoint;
    if (!keys) {
        peer = resolve_local(remote, atomic.width, &local_keys);
        if (!peer)
            return apply_at_once(&atomic, (void *)(uintptr_t)remote, caller);
        keys = &local_keys;
    }
    return end_if_refused(caller, route_atomic(peer, remote, keys, &atomic, caller));
}

static uint8_t kind_of(mca_btl_base_atomic_op_t operation)
{
    switch (operation) {
    case MCA_BTL_ATOMIC_ADD:
        return FERRY_ATOMIC_ADD;
    case MCA_BTL_ATOMIC_AND:
        return FERRY_ATOMIC_AND;
    case MCA_BTL_ATOMIC_OR:
        return FERRY_ATOMIC_OR;
    case MCA_BTL_ATOMIC_XOR:
        return FERRY_ATOMIC_XOR;
    case MCA_BTL_ATOMIC_SWAP:
        return FERRY_ATOMIC_SWAP;
    default:
        return FERRY_ATOMIC_KINDS;
    }
}

static int fetch_and_apply(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                           void *local, uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
                           mca_btl_base_registration_handle_t *remote_handle,
                           mca_btl_base_atomic_op_t operation, uint64_t operand, int flags,
                           FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                           void *data)
{
    return start_atomic(
        (struct ferry_atomic){.operand = operand, .kind = kind_of(operation)}, flags, remote,
        (const struct ferry_handle_keys *)remote_handle,
        (struct ferry_completion){callback, module, endpoint, local, local_handle, context, data});
}

static int apply(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, uint64_t remote,
                 mca_btl_base_registration_handle_t *remote_handle, mca_btl_base_atomic_op_t operation,
                 uint64_t operand, int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
                 void *context, void *data)
{
    return fetch_and_apply(module, endpoint, NULL, remote, NULL, remote_handle, operation, operand, flags,
                           order, callback, context, data);
}

static int compare_and_swap(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                            void *local, uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
                            mca_btl_base_registration_handle_t *remote_handle, uint64_t compare,
                            uint64_t value, int flags, FERRY_UNUSED int order,
                            mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    return start_atomic(
        (struct ferry_atomic){.operand = value, .compare = compare, .kind = FERRY_ATOMIC_COMPARE_SWAP}, flags,
        remote, (const struct ferry_handle_keys *)remote_handle,
        (struct ferry_completion){callback, module, endpoint, local, local_handle, context, data});
}

/* osc/rdma makes no progress of its own beside this, so there is always one round. */
static int flush(FERRY_UNUSED mca_btl_base_module_t *module,
                 FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint)
{
    struct ferry_flush this = ferry_flush_begin(&pending);
    do
        opal_progress();
    while (!ferry_flush_is_done(&this, &pending));
    return OPAL_SUCCESS;
}

void ferry_window_offer_ops(mca_btl_base_module_t *module)
{
    module->btl_flags = MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS |
                        MCA_BTL_FLAGS_RDMA_FLUSH | FERRY_BTL_REMOTE_COMPLETION;
    module->btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND |
                               MCA_BTL_ATOMIC_SUPPORTS_OR | MCA_BTL_ATOMIC_SUPPORTS_XOR |
                               MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |
                               MCA_BTL_ATOMIC_SUPPORTS_32BIT;
    module->btl_put_limit = module->btl_get_limit = SIZE_MAX;
    /* Only the RDMA path needs local memory registered, and it sees to that itself. */
    module->btl_put_local_registration_threshold = module->btl_get_local_registration_threshold = SIZE_MAX;
    module->btl_put = put;
    module->btl_get = get;
    module->btl_atomic_op = apply;
    module->btl_atomic_fop = fetch_and_apply;
    module->btl_atomic_cswap = compare_and_swap;
    module->btl_flush = flush;
}

void ferry_window_close_ops(void)
{
    ferry_spares_free(&spares);
    pending = (struct ferry_pending){0};
}
