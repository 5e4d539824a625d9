/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, registration, and the limits on pinned memory. */
#include "test/model/fabric/objects.h"

/* A key is a table index, a count of that entry's uses, and a bit that tells an rkey from an lkey. */
enum { KEY_REMOTE = 1, KEY_USES_MASK = 0x7ff, KEY_INDEX_SHIFT = 12 };

void fabric_limit_memlock(struct fabric_process *process, size_t bytes)
{
    process->memlock_limit = bytes;
}

void fabric_mark_read_only(struct fabric_process *process, const void *base, size_t size)
{
    process->read_only_start = (uintptr_t)base;
    process->read_only_end = (uintptr_t)base + size;
}

static bool lock_pages(struct fabric_process *process, size_t bytes)
{
    if (process->locked_bytes + bytes > process->memlock_limit) {
        fabric_world.counts.refused_pins++;
        return false;
    }
    process->locked_bytes += bytes;
    return true;
}

static size_t whole_pages(size_t bytes)
{
    return (bytes + FABRIC_PAGE - 1) / FABRIC_PAGE * FABRIC_PAGE;
}

size_t fabric_ring_bytes(uint32_t entries, size_t entry_size)
{
    size_t slots = 1;

    while (slots < entries)
        slots *= 2;
    return entries ? slots * entry_size : 0;
}

bool fabric_charge_ring(struct ibv_context *context, size_t bytes)
{
    struct fabric_process *process = fabric_process_of(context);

    if (fabric_profile_of(context)->pins_queues && !lock_pages(process, whole_pages(bytes)))
        return false;
    process->queue_bytes += whole_pages(bytes);
    return true;
}

void fabric_refund_ring(struct ibv_context *context, size_t bytes)
{
    struct fabric_process *process = fabric_process_of(context);

    if (fabric_profile_of(context)->pins_queues)
        process->locked_bytes -= whole_pages(bytes);
    process->queue_bytes -= whole_pages(bytes);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    if (fabric_call_fails(__func__))
        return fabric_refuse(ENOMEM);
    struct fabric_pd *pd = fabric_object_create(context, FABRIC_PD, sizeof(*pd));

    pd->ibv.context = context;
    return &pd->ibv;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    if (((struct fabric_pd *)pd)->users)
        return fabric_still_used(pd->context, __func__);
    return fabric_object_destroy(pd->context, FABRIC_PD, pd, __func__);
}

static int check_registration(struct fabric_context *context, uintptr_t start, size_t length, unsigned access)
{
    struct fabric_process *process = context->process;
    unsigned modifying = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

    if (!length || ((access & modifying) && !(access & IBV_ACCESS_LOCAL_WRITE)))
        return fabric_breach(process, FABRIC_RULE_ACCESS_FLAGS, "%zu bytes with flags %#x", length, access);
    if (access & IBV_ACCESS_ON_DEMAND)
        return EOPNOTSUPP;
    if (context->adapter->profile->wire == FABRIC_DATAGRAMS_ONLY && (access & modifying))
        return EOPNOTSUPP;
    if ((access & IBV_ACCESS_LOCAL_WRITE) && start < process->read_only_end &&
        start + length > process->read_only_start)
        return EFAULT;
    return process->memlock_limit ? 0 : EPERM;
}

static bool pin(struct fabric_context *context, size_t bytes)
{
    struct fabric_adapter *adapter = context->adapter;

    if (adapter->spec.translation_size && adapter->translated + bytes > adapter->spec.translation_size) {
        fabric_world.counts.refused_pins++;
        return false;
    }
    if (!lock_pages(context->process, bytes))
        return false;
    adapter->translated += bytes;
    context->process->registered_bytes += bytes;
    return true;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    struct fabric_context *context = fabric_context(pd->context);
    struct fabric_table *regions = &context->adapter->regions;
    size_t pinned = whole_pages((uintptr_t)addr % FABRIC_PAGE + length);
    int error =
        iova == (uintptr_t)addr ? check_registration(context, (uintptr_t)addr, length, access) : EOPNOTSUPP;

    if (error)
        return fabric_refuse(error);
    if (fabric_call_fails("ibv_reg_mr") || !pin(context, pinned))
        return fabric_refuse(ENOMEM);
    struct fabric_mr *mr = fabric_object_create(pd->context, FABRIC_MR, sizeof(*mr));
    uint32_t index = fabric_table_add(regions, mr);
    /* The port's id is mixed in so that one adapter's keys are of no use on another. */
    uint32_t uses = (regions->entries[index].uses + context->adapter->ports[0].id * 67) & KEY_USES_MASK;
    uint32_t lkey = index << KEY_INDEX_SHIFT | uses << 1;

    mr->ibv = (struct ibv_mr){pd->context, pd, addr, length, index, lkey, lkey | KEY_REMOTE};
    mr->access = access;
    mr->pinned = pinned;
    ((struct fabric_pd *)pd)->users++;
    return &mr->ibv;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    struct fabric_context *context = fabric_context(mr->context);
    size_t pinned = ((struct fabric_mr *)mr)->pinned;

    fabric_atomic_finish(context->adapter);
    context->adapter->translated -= pinned;
    context->process->registered_bytes -= pinned;
    context->process->locked_bytes -= pinned;
    ((struct fabric_pd *)mr->pd)->users--;
    fabric_table_remove(&context->adapter->regions, mr->handle);
    return fabric_object_destroy(mr->context, FABRIC_MR, mr, __func__);
}

static bool covers(const struct fabric_mr *mr, const struct ibv_sge *range, unsigned access)
{
    uint64_t offset = range->addr - (uintptr_t)mr->ibv.addr;

    return (mr->access & access) == access && offset <= mr->ibv.length &&
           range->length <= mr->ibv.length - offset;
}

bool fabric_local_access(struct ibv_pd *pd, const struct ibv_sge *sge, unsigned access)
{
    struct fabric_context *context = fabric_context(pd->context);
    const struct fabric_mr *mr = fabric_table_find(&context->adapter->regions, sge->lkey >> KEY_INDEX_SHIFT);

    if (mr && mr->ibv.lkey == sge->lkey && mr->ibv.pd == pd && covers(mr, sge, access))
        return true;
    fabric_breach(context->process, FABRIC_RULE_LOCAL_KEY, "%u bytes under key %#x, needing rights %#x",
                  sge->length, sge->lkey, access);
    return false;
}

struct fabric_mr *fabric_remote_access(struct fabric_adapter *adapter, const struct ibv_pd *pd,
                                       struct ibv_sge range, unsigned access)
{
    struct fabric_mr *mr = fabric_table_find(&adapter->regions, range.lkey >> KEY_INDEX_SHIFT);

    return mr && mr->ibv.rkey == range.lkey && (!pd || mr->ibv.pd == pd) && covers(mr, &range, access) ? mr
                                                                                                       : NULL;
}

bool fabric_is_registered(const struct fabric_process *process, const void *address)
{
    struct ibv_sge byte = {.addr = (uintptr_t)address, .length = 1};

    for (unsigned i = 0; i < process->host->adapter_count; i++) {
        const struct fabric_table *regions = &process->host->adapters[i]->regions;

        for (uint32_t index = 1; index <= regions->size; index++) {
            const struct fabric_mr *mr = fabric_table_find(regions, index);

            if (mr && fabric_process_of(mr->ibv.context) == process && covers(mr, &byte, 0))
                return true;
        }
    }
    return false;
}
