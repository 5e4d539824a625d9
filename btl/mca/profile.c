/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/profile.h"

#include "btl/mca/component.h"
#include "opal/base/clock.h"

static uint64_t totals[FERRY_TIMES];
static _Thread_local unsigned depth;
static mca_btl_base_module_t untimed_shm, untimed_rdma;

struct ferry_span ferry_profile_begin(void)
{
    return (struct ferry_span){depth++ ? 0 : ferry_clock_now()};
}

void ferry_profile_end(const struct ferry_span *span, enum ferry_time time)
{
    if (!--depth)
        __atomic_fetch_add(&totals[time], ferry_clock_now() - span->began, __ATOMIC_RELAXED);
}

uint64_t ferry_profile_nanoseconds(enum ferry_time time)
{
    return __atomic_load_n(&totals[time], __ATOMIC_RELAXED);
}

static const mca_btl_base_module_t *untimed(const mca_btl_base_module_t *module)
{
    return module == ferry_btl.shm_module ? &untimed_shm : &untimed_rdma;
}

static int timed_sendi(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                       opal_convertor_t *convertor, void *header, size_t header_size, size_t payload_size,
                       uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                       mca_btl_base_descriptor_t **descriptor)
{
    struct ferry_span span = ferry_profile_begin();
    int status = untimed(module)->btl_sendi(module, endpoint, convertor, header, header_size, payload_size,
                                            order, flags, tag, descriptor);
    ferry_profile_end(&span, FERRY_TIME_COPYING);
    return status;
}

static mca_btl_base_descriptor_t *timed_prepare(mca_btl_base_module_t *module,
                                                struct mca_btl_base_endpoint_t *endpoint,
                                                opal_convertor_t *convertor, uint8_t order, size_t reserve,
                                                size_t *size, uint32_t flags)
{
    struct ferry_span span = ferry_profile_begin();
    mca_btl_base_descriptor_t *descriptor =
        untimed(module)->btl_prepare_src(module, endpoint, convertor, order, reserve, size, flags);
    ferry_profile_end(&span, FERRY_TIME_COPYING);
    return descriptor;
}

static int timed_send(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                      mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    struct ferry_span span = ferry_profile_begin();
    int status = untimed(module)->btl_send(module, endpoint, descriptor, tag);
    ferry_profile_end(&span, FERRY_TIME_COPYING);
    return status;
}

static void time_module(mca_btl_base_module_t *module, mca_btl_base_module_t *copy)
{
    if (!module)
        return;
    *copy = *module;
    module->btl_sendi = timed_sendi;
    module->btl_prepare_src = timed_prepare;
    module->btl_send = timed_send;
}

void ferry_profile_modules(void)
{
    time_module(ferry_btl.shm_module, &untimed_shm);
    time_module(ferry_btl.rdma_module, &untimed_rdma);
}
