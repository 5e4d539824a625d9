/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/reach.h"

#include "btl/mca/component.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/record.h"
#include "opal/base/text.h"
#include "opal/host/log.h"
#include "opal/host/process.h"

#include "opal/mca/btl/base/base.h"

#include <stdio.h>

enum { REASON_SIZE = 2 * FERRY_WHY_SIZE };

static uint32_t missed_count;
static char first_missed[REASON_SIZE + FERRY_WHY_SIZE];
static bool has_spoken;

/* Whether some BTL that has started is, or is not, in the list. */
static bool has_btl(const char *list, bool is_listed)
{
    mca_btl_base_selected_module_t *item;
    OPAL_LIST_FOREACH(item, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    if (ferry_text_lists(list, item->btl_component->btl_version.mca_component_name) == is_listed)
        return true;
    return false;
}

bool ferry_reach_has_btl(const char *name)
{
    return has_btl(name, true);
}

static bool is_on_this_host(const struct ferry_record *record)
{
    return !strncmp(record->host, ferry_host_name(), sizeof record->host - 1);
}

/* Returns whether both ends have a device, so that RDMA was to be expected. */
static bool find_reason(const struct ferry_record *record, const char *mismatch, char *reason)
{
    enum ferry_device_kind own = ferry_devices_kind(), other = record->device;
    if (!ferry_btl.rdma_module)
        snprintf(reason, REASON_SIZE, "no RDMA on %s: %s", ferry_host_name(), ferry_rdma_module.why_closed);
    else if (other == FERRY_DEVICE_NONE)
        snprintf(reason, REASON_SIZE, "no RDMA on %s: %s", record->host, record->why);
    else if (other != own)
        snprintf(reason, REASON_SIZE, "%s uses %s and %s uses %s: give them the same btl_ferry_transports",
                 ferry_host_name(), ferry_device_name(own), record->host, ferry_device_name(other));
    else
        snprintf(reason, REASON_SIZE, "%s", mismatch);
    return ferry_btl.rdma_module && other != FERRY_DEVICE_NONE;
}

/* It names hosts and no rank, so that all ranks here say the same, which is printed once. */
static void speak(const struct ferry_record *record, const char *reason, bool was_expected)
{
    bool has_stand_in = has_btl(is_on_this_host(record) ? "ferry,self" : "ferry,self,vader,sm,smcuda", false);
    if (has_spoken || (has_stand_in && !was_expected) ||
        (!ferry_btl.rdma_module && ferry_rdma_module.devices.has_told))
        return;
    has_spoken = true;
    ferry_log(&ferry_host_log, FERRY_NOTICE, "cannot reach the ranks on %s%s: %s", record->host,
              has_stand_in ? ", which are left to another BTL" : "", reason);
}

void ferry_reach_explain(uint64_t id, const char *mismatch)
{
    char reason[REASON_SIZE], name[FERRY_WHY_SIZE / 2];
    struct ferry_record record;
    bool was_expected = false;
    if (id == ferry_host_id())
        return;
    if (ferry_record_fetch(id, &record)) {
        was_expected = find_reason(&record, mismatch, reason);
    } else {
        snprintf(record.host, sizeof record.host, "another host");
        snprintf(reason, sizeof reason,
                 "this release of ferry is not loaded there: run ferry_info --check on it");
    }
    speak(&record, reason, was_expected);
    if (__atomic_fetch_add(&missed_count, 1, __ATOMIC_RELAXED))
        return;
    ferry_record_name_peer(id, name, sizeof name);
    snprintf(first_missed, sizeof first_missed, "%s: %s", name, reason);
}

struct ferry_missed ferry_reach_missed(void)
{
    return (struct ferry_missed){__atomic_load_n(&missed_count, __ATOMIC_RELAXED), first_missed};
}
