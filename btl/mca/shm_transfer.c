/* SPDX-License-Identifier: BSD-3-Clause */
/* The same-host module's put, get and atomics, for ob1 and for the window module. */
#include "btl/mca/shm_internal.h"

enum { MOST_SPARES = 256, MOST_IN_FLIGHT = 1024 };

struct transfer {
    struct ferry_shm_op op;
    struct ferry_shm_completion completion;
};

static struct ferry_shm *const shm = &ferry_shm_module.shm;

/* The handle of all memory that peers cannot map. */
static struct ferry_shm_key plain_key;

static void end_transfer(struct ferry_shm_task *task)
{
    struct transfer *transfer = FERRY_CONTAINER(task, struct transfer, op.task);
    const struct ferry_shm_completion *completion = &transfer->completion;
    if (completion->function)
        ((mca_btl_base_rdma_completion_fn_t)completion->function)(
            completion->module, completion->endpoint, transfer->op.local, completion->local_handle,
            completion->context, completion->data, task->failed ? OPAL_ERR_UNREACH : OPAL_SUCCESS);
    ferry_shm_lock(shm);
    ferry_shm_module.transfers_in_flight--;
    ferry_shm_spares_keep(&ferry_shm_module.transfers, transfer, MOST_SPARES);
    ferry_shm_unlock(shm);
}

/* `atomic` is NULL for a put or get. */
FERRY_INLINE int start(enum ferry_shm_op_kind kind, struct ferry_shm_peer *peer, void *local, uint64_t remote,
                       const struct ferry_shm_key *key, size_t length, const struct ferry_atomic *atomic,
                       const struct ferry_shm_completion *completion)
{
    ferry_shm_lock(shm);
    struct transfer *transfer = ferry_shm_spares_take(&ferry_shm_module.transfers);
    if (!transfer)
        transfer = malloc(sizeof *transfer);
    if (transfer) {
        transfer->completion = *completion;
        transfer->op.task.done = end_transfer;
        transfer->op.kind = kind;
        transfer->op.local = local;
        transfer->op.remote = remote;
        transfer->op.length = length;
        memcpy(&transfer->op.key, key, sizeof *key); /* a handle inside a header may be unaligned */
        if (atomic)
            transfer->op.atomic = *atomic;
        ferry_shm_module.transfers_in_flight++;
        ferry_shm_start(peer, &transfer->op);
    }
    ferry_shm_unlock(shm);
    return transfer ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

/* An epoch may hold millions of puts and no progress. osc/rdma answers a refusal with progress and a retry.
 */
static bool has_too_many(void)
{
    ferry_shm_lock(shm);
    bool is_full = ferry_shm_module.transfers_in_flight >= MOST_IN_FLIGHT && !shm->is_polling;
    ferry_shm_unlock(shm);
    return is_full;
}

int ferry_shm_module_put(struct ferry_shm_peer *peer, void *local, uint64_t remote,
                         const struct ferry_shm_key *key, size_t length,
                         const struct ferry_shm_completion *completion)
{
    return has_too_many() ? OPAL_ERR_OUT_OF_RESOURCE
                          : start(FERRY_SHM_OP_PUT, peer, local, remote, key, length, NULL, completion);
}

int ferry_shm_module_get(struct ferry_shm_peer *peer, void *local, uint64_t remote,
                         const struct ferry_shm_key *key, size_t length,
                         const struct ferry_shm_completion *completion)
{
    return has_too_many() ? OPAL_ERR_OUT_OF_RESOURCE
                          : start(FERRY_SHM_OP_GET, peer, local, remote, key, length, NULL, completion);
}

int ferry_shm_module_atomic(struct ferry_shm_peer *peer, void *result, uint64_t remote,
                            const struct ferry_shm_key *key, const struct ferry_atomic *atomic,
                            const struct ferry_shm_completion *completion)
{
    if (!ferry_atomic_is_valid(atomic, remote))
        return OPAL_ERR_NOT_SUPPORTED;
    return start(FERRY_SHM_OP_ATOMIC, peer, result, remote, key, 0, atomic, completion);
}

void ferry_shm_module_describe(void *start, size_t length, struct ferry_shm_key *key)
{
    if (!ferry_shm_module_find_block(start, length, key))
        *key = plain_key;
}

static struct mca_btl_base_registration_handle_t *
register_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint, void *start, size_t length,
                FERRY_UNUSED uint32_t flags)
{
    struct ferry_shm_key key;
    struct ferry_shm_key *handle =
        ferry_shm_module_find_block(start, length, &key) ? malloc(sizeof key) : NULL;
    if (handle)
        *handle = key;
    return (struct mca_btl_base_registration_handle_t *)(handle ? handle : &plain_key);
}

static int deregister_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                             struct mca_btl_base_registration_handle_t *handle)
{
    if ((void *)handle != &plain_key)
        free(handle);
    return OPAL_SUCCESS;
}

static int put(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, struct mca_btl_base_registration_handle_t *local_handle,
               struct mca_btl_base_registration_handle_t *remote_handle, size_t length,
               FERRY_UNUSED int flags, FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    struct ferry_shm_completion completion = {
        (void (*)(void))function, module, endpoint, local_handle, context, data};
    return start(FERRY_SHM_OP_PUT, ferry_shm_peer_at(endpoint), local, remote, (void *)remote_handle, length,
                 NULL, &completion);
}

/* An MPI_Irecv that matches an announced message comes here outside progress. The get is finished now, or the
 * sender would wait for as long as this rank computes. */
static int get(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, struct mca_btl_base_registration_handle_t *local_handle,
               struct mca_btl_base_registration_handle_t *remote_handle, size_t length,
               FERRY_UNUSED int flags, FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t function,
               void *context, void *data)
{
    struct ferry_shm_completion completion = {
        (void (*)(void))function, module, endpoint, local_handle, context, data};
    int status = start(FERRY_SHM_OP_GET, ferry_shm_peer_at(endpoint), local, remote, (void *)remote_handle,
                       length, NULL, &completion);
    ferry_shm_lock(shm);
    if (!shm->is_polling)
        ferry_shm_progress(shm);
    ferry_shm_unlock(shm);
    return status;
}

void ferry_shm_module_offer_transfers(mca_btl_base_module_t *module)
{
    module->btl_flags |= MCA_BTL_FLAGS_RDMA | FERRY_BTL_REMOTE_COMPLETION;
    module->btl_registration_handle_size = sizeof(struct ferry_shm_key);
    module->btl_put_limit = module->btl_get_limit = SIZE_MAX;
    module->btl_put_local_registration_threshold = module->btl_get_local_registration_threshold = SIZE_MAX;
    /* ob1's own pipeline of puts would only be slower than one get. */
    module->btl_min_rdma_pipeline_size = module->btl_rdma_pipeline_frag_size = SIZE_MAX;
    module->btl_rdma_pipeline_send_length = FERRY_SHM_MAX_LENGTH;
    module->btl_register_mem = register_memory;
    module->btl_deregister_mem = deregister_memory;
    module->btl_put = put;
    module->btl_get = get;
}
