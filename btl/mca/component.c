/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTL component: registers the options, and opens and closes the modules. */
#include "btl/mca/component.h"

#include "btl/mca/counters.h"
#include "btl/mca/progress.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/record.h"
#include "btl/mca/report.h"
#include "btl/mca/shm_module.h"
#include "btl/mca/thread.h"
#include "btl/mca/wait.h"
#include "btl/mca/window.h"
#include "ferry_config.h"
#include "opal/base/text.h"
#include "opal/host/guard.h"
#include "opal/host/log.h"
#include "opal/host/process.h"
#include "opal/host/variables.h"

#include <stdlib.h>

enum { MOST_MODULES = 3 };

struct ferry_btl ferry_btl;

static mca_btl_base_module_error_cb_fn_t error_handler;

/* In the order of ferry_btl_tables. */
static void *const settings_of[] = {&ferry_btl.settings, &ferry_btl.shm, &ferry_btl.rdma, &ferry_btl.verbs,
                                    &ferry_btl.dat};

static int register_component(void)
{
    const mca_base_component_t *component = &mca_btl_ferry_component.btl_version;
    if (!ferry_host_is_right())
        return OPAL_ERR_NOT_AVAILABLE;
    ferry_host_hold_notices();
    for (size_t i = 0; i < ferry_btl_table_count && i < FERRY_COUNT_OF(settings_of); i++)
        ferry_host_register_options(component, ferry_btl_tables[i], settings_of[i]);
    ferry_host_notice_unknown_names(component);
    ferry_host_show_details(ferry_btl.settings.verbose);
    ferry_counters_register(component);
    return OPAL_SUCCESS;
}

static int close_component(void)
{
    ferry_host_release_notices(NULL, 0);
    ferry_shm_module_close();
    ferry_btl.shm_module = NULL;
    for (size_t i = 0; i < ferry_btl_table_count && i < FERRY_COUNT_OF(settings_of); i++)
        ferry_options_release(ferry_btl_tables[i], settings_of[i]);
    return OPAL_SUCCESS;
}

static mca_btl_base_module_t *open_shm(void)
{
    char why[FERRY_WHY_SIZE];
    const struct ferry_shm_module_host host = {.component = &mca_btl_ferry_component,
                                               .log = ferry_host_log,
                                               .id = ferry_host_id(),
                                               .ranks = ferry_host_local_size(),
                                               .may_sleep = ferry_wait_may_sleep(),
                                               .is_crowded = ferry_wait_is_crowded(),
                                               .id_of = ferry_host_id_of,
                                               .fetch_card = ferry_record_shm_card,
                                               .name_peer = ferry_record_name_peer};
    if (!ferry_text_lists(ferry_btl.settings.transports, "shm"))
        return NULL;
    mca_btl_base_module_t *module = ferry_shm_module_open(&host, &ferry_btl.shm, why);
    if (!module)
        ferry_log(&ferry_host_log, ferry_host_local_size() > 1 ? FERRY_NOTICE : FERRY_DETAIL,
                  "shared memory is not used: %s", why);
    return module;
}

/* ferry stays even if nothing opens, so that it can say why a peer is out of reach. */
static mca_btl_base_module_t **start(int *count, FERRY_UNUSED bool progress_threads,
                                     FERRY_UNUSED bool mpi_threads)
{
    mca_btl_base_module_t **modules = (mca_btl_base_module_t **)calloc(MOST_MODULES, sizeof(void *));
    if (!modules)
        return NULL;
    ferry_wait_choose();
    ferry_btl.shm_module = open_shm();
    ferry_btl.rdma_module = ferry_rdma_module_open();
    ferry_record_publish();
    mca_btl_ferry_component.btl_progress = ferry_progress_choose();

    *count = 0;
    modules[(*count)++] = ferry_window_open();
    if (ferry_btl.shm_module)
        modules[(*count)++] = ferry_btl.shm_module;
    if (ferry_btl.rdma_module)
        modules[(*count)++] = ferry_btl.rdma_module;
    ferry_thread_announce(modules[0]);
    return modules;
}

void ferry_btl_meet_peers(void)
{
    ferry_record_settle_notices();
}

void ferry_btl_begin(mca_btl_base_module_error_cb_fn_t on_error)
{
    error_handler = on_error;
    ferry_thread_start();
}

void ferry_btl_wind_down(void)
{
    ferry_thread_stop();
}

void ferry_btl_end(void)
{
    ferry_thread_stop();
    ferry_progress_stop();
    error_handler = NULL;
    ferry_rdma_module_leave();
    ferry_report();
    ferry_rdma_module_close();
    ferry_btl.rdma_module = NULL;
}

void ferry_btl_give_up(uint64_t peer)
{
    static char cause[] = "ferry cannot go on: see its message above";
    if (error_handler)
        error_handler(ferry_btl.rdma_module, MCA_BTL_ERROR_FLAGS_FATAL, ferry_host_proc(peer), cause);
}

mca_btl_base_component_t mca_btl_ferry_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("ferry"), .mca_close_component = close_component,
                    .mca_register_component_params = register_component},
    .btl_init = start,
};
