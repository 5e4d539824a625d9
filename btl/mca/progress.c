/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/progress.h"

#include "btl/mca/component.h"
#include "btl/mca/profile.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/shm_progress.h"
#include "btl/mca/thread.h"
#include "btl/mca/wait.h"

#include "opal/runtime/opal_progress.h"

static mca_btl_base_component_progress_fn_t poll_open;

static int poll_rdma(void)
{
    return ferry_rdma_module_progress();
}

static int poll_shm(void)
{
    struct ferry_shm_inlet *ready;
    return ferry_shm_module_has_work(&ready) ? ferry_shm_module_work(ready) : 0;
}

static FERRY_NOINLINE int work_then_poll_rdma(struct ferry_shm_inlet *ready)
{
    int happened = ferry_shm_module_work(ready);
    return happened + ferry_rdma_module_progress();
}

static int poll_both(void)
{
    struct ferry_shm_inlet *ready;
    return ferry_shm_module_has_work(&ready) ? work_then_poll_rdma(ready) : ferry_rdma_module_progress();
}

int ferry_progress_poll(void)
{
    return poll_open();
}

static int poll_and_rest(void)
{
    ferry_thread_note_progress();
    int happened = poll_open();
    return happened + ferry_wait_after(happened);
}

static int poll_timed(void)
{
    struct ferry_span span = ferry_profile_begin();
    int happened = poll_and_rest();
    ferry_profile_end(&span, happened ? FERRY_TIME_COPYING : FERRY_TIME_WAITING);
    return happened;
}

mca_btl_base_component_progress_fn_t ferry_progress_choose(void)
{
    if (!ferry_btl.shm_module && !ferry_btl.rdma_module)
        return NULL;
    if (ferry_btl.shm_module)
        poll_open = ferry_btl.rdma_module ? poll_both : poll_shm;
    else
        poll_open = poll_rdma;
    if (!ferry_btl.settings.profile)
        return ferry_wait_may_sleep() ? poll_and_rest : poll_open;
    ferry_profile_modules();
    return poll_timed;
}

void ferry_progress_stop(void)
{
    if (mca_btl_ferry_component.btl_progress)
        opal_progress_unregister(mca_btl_ferry_component.btl_progress);
}
