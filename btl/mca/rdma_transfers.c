/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/rdma_transfers.h"

#include "btl/mca/slots.h"
#include "btl/mca/component.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/spares.h"

struct transfer {
    struct ferry_op op;
    struct ferry_completion completion;
    struct ferry_peer *peer;
    void *bounce;            /* stands in for the local memory, or NULL */
    struct ferry_pinned own; /* the local memory, if it was pinned here */
};

static struct ferry_spares spares = FERRY_NO_SPARES;

static void store_result(const struct ferry_op *op, void *result)
{
    uint32_t narrow = (uint32_t)op->result;
    if (op->atomic.width == sizeof narrow)
        memcpy(result, &narrow, sizeof narrow);
    else
        memcpy(result, &op->result, sizeof op->result);
}

static void settle_local_memory(struct transfer *transfer)
{
    const struct ferry_op *op = &transfer->op;
    if (op->kind == FERRY_OP_ATOMIC && transfer->completion.local)
        store_result(op, transfer->completion.local);
    if (transfer->bounce) {
        if (op->kind == FERRY_OP_GET)
            memcpy(transfer->completion.local, transfer->bounce, op->length);
        ferry_slot_give(transfer->bounce);
    }
    ferry_unpin(&transfer->own);
}

/* osc/rdma ignores a callback's status, so a failure must end the job here, before wrong bytes are used. */
static void on_done(struct ferry_task *task)
{
    struct transfer *transfer = FERRY_CONTAINER(task, struct transfer, op.task);
    ferry_rdma_unlock();
    if (task->failed)
        ferry_btl_give_up(transfer->peer->id);
    if (ferry_rdma_module_is_leaving()) {
        ferry_unpin(&transfer->own);
    } else {
        settle_local_memory(transfer);
        ferry_complete(&transfer->completion, task->failed ? OPAL_ERR_UNREACH : OPAL_SUCCESS);
    }
    ferry_spares_give(&spares, transfer);
    ferry_rdma_lock();
}

static struct transfer *make(enum ferry_op_kind kind, const struct ferry_rdma_target *target,
                             const struct ferry_completion *completion)
{
    struct transfer *transfer = ferry_spares_take_or_make(&spares, sizeof *transfer);
    if (!transfer)
        return NULL;
    transfer->op = (struct ferry_op){.task.done = on_done, .kind = kind, .remote = target->address};
    memcpy(&transfer->op.key, target->key, sizeof transfer->op.key);
    transfer->completion = *completion;
    transfer->peer = target->peer;
    transfer->bounce = NULL;
    transfer->own.region.is_pinned = false;
    return transfer;
}

static int start(struct transfer *transfer)
{
    ferry_rdma_lock();
    ferry_rdma_start(transfer->peer, &transfer->op);
    ferry_rdma_unlock();
    return OPAL_SUCCESS;
}

static void provide_local_memory(struct transfer *transfer)
{
    struct ferry_op *op = &transfer->op;
    if (op->length <= FERRY_SLOT_SIZE)
        transfer->bounce = ferry_slot_take(&op->region);
    if (transfer->bounce) {
        if (op->kind == FERRY_OP_PUT)
            memcpy(transfer->bounce, op->local, op->length);
        op->local = transfer->bounce;
        return;
    }
    transfer->own.region =
        (struct ferry_region){.start = op->local,
                              .length = op->length,
                              .access = op->kind == FERRY_OP_GET ? FERRY_ACCESS_LOCAL_WRITE : 0};
    ferry_pin(&transfer->own);
    op->region = &transfer->own.region;
}

int ferry_rdma_transfer(enum ferry_op_kind kind, const struct ferry_rdma_target *target, size_t length,
                        const struct ferry_completion *completion)
{
    struct transfer *transfer = make(kind, target, completion);
    if (!transfer)
        return OPAL_ERR_OUT_OF_RESOURCE;
    transfer->op.local = completion->local;
    transfer->op.length = length;
    if (completion->local_handle)
        transfer->op.region = &((const struct ferry_handle *)completion->local_handle)->pinned.region;
    else if (transfer->op.key.flags & FERRY_KEY_PINNED)
        provide_local_memory(transfer);
    return start(transfer);
}

int ferry_rdma_atomic(const struct ferry_rdma_target *target, const struct ferry_atomic *atomic,
                      const struct ferry_completion *completion)
{
    struct transfer *transfer = make(FERRY_OP_ATOMIC, target, completion);
    if (!transfer)
        return OPAL_ERR_OUT_OF_RESOURCE;
    transfer->op.atomic = *atomic;
    return start(transfer);
}

static int put(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
               mca_btl_base_registration_handle_t *remote_handle, size_t size, FERRY_UNUSED int flags,
               FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    const struct ferry_rdma_target target = {(struct ferry_peer *)endpoint, remote, remote_handle};
    const struct ferry_completion completion = {callback,     module,  endpoint, local,
                                                local_handle, context, data};
    return ferry_rdma_transfer(FERRY_OP_PUT, &target, size, &completion);
}

static int get(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint, void *local,
               uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
               mca_btl_base_registration_handle_t *remote_handle, size_t size, FERRY_UNUSED int flags,
               FERRY_UNUSED int order, mca_btl_base_rdma_completion_fn_t callback, void *context, void *data)
{
    const struct ferry_rdma_target target = {(struct ferry_peer *)endpoint, remote, remote_handle};
    const struct ferry_completion completion = {callback,     module,  endpoint, local,
                                                local_handle, context, data};
    return ferry_rdma_transfer(FERRY_OP_GET, &target, size, &completion);
}

static mca_btl_base_registration_handle_t *
register_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint, void *start, size_t size,
                uint32_t flags)
{
    return (mca_btl_base_registration_handle_t *)ferry_handle_make(
        start, size, flags & MCA_BTL_REG_FLAG_ACCESS_ANY, FERRY_EXPOSE_PINNED);
}

static int deregister_memory(FERRY_UNUSED mca_btl_base_module_t *module,
                             mca_btl_base_registration_handle_t *handle)
{
    ferry_handle_destroy((struct ferry_handle *)handle);
    return OPAL_SUCCESS;
}

void ferry_rdma_offer_transfers(mca_btl_base_module_t *module)
{
    module->btl_registration_handle_size = sizeof(struct ferry_remote_key);
    module->btl_register_mem = register_memory;
    module->btl_deregister_mem = deregister_memory;
    module->btl_put = put;
    module->btl_get = get;
}

void ferry_rdma_close_transfers(void)
{
    ferry_slots_close();
    ferry_spares_free(&spares);
}
