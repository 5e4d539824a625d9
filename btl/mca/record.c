/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/record.h"

#include "btl/mca/component.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/shm_module.h"
#include "opal/host/log.h"
#include "opal/host/process.h"

#include <stdio.h>

enum { RECORD_VERSION = 1, FIXED_SIZE = offsetof(struct ferry_record, rdma) };

static const char record_key[] = "btl.ferry.record", notices_key[] = "btl.ferry.notices";

_Static_assert(offsetof(struct ferry_record, shm) == 48 && FIXED_SIZE == 48 + sizeof(struct ferry_shm_card),
               "record");

/* One mark more than there are, since the modex takes nothing empty. */
static void publish_notices(void)
{
    uint64_t marks[FERRY_HELD_NOTICES + 1] = {0};
    size_t count = ferry_host_notice_marks(marks);
    ferry_host_publish(notices_key, marks, (count + 1) * sizeof *marks);
}

void ferry_record_publish(void)
{
    struct ferry_record record;
    size_t size = FIXED_SIZE;
    memset(&record, 0, sizeof record);
    record.version = RECORD_VERSION;
    snprintf(record.host, sizeof record.host, "%s", ferry_host_name());
    if (ferry_btl.shm_module) {
        record.has_shm = true;
        record.shm = *ferry_shm_module_card();
    }
    if (ferry_btl.rdma_module) {
        record.device = (uint8_t)ferry_devices_kind();
        size += ferry_rdma_card(ferry_rdma_module.engine, &record.rdma);
    } else {
        size += (size_t)snprintf(record.why, sizeof record.why, "%s", ferry_rdma_module.why_closed);
    }
    if (!ferry_host_publish(record_key, &record, size))
        ferry_log(&ferry_host_log, FERRY_ERROR,
                  "the launcher did not take this rank's address, so no peer can reach it");
    if (ferry_host_rank_of(ferry_host_id()) == 0)
        publish_notices();
}

size_t ferry_record_fetch(uint64_t id, struct ferry_record *record)
{
    memset(record, 0, sizeof *record);
    size_t size = ferry_host_fetch(id, record_key, record, sizeof *record);
    if (size < FIXED_SIZE || record->version != RECORD_VERSION || record->device >= FERRY_DEVICE_KINDS)
        return 0;
    record->host[sizeof record->host - 1] = '\0';
    if (record->device == FERRY_DEVICE_NONE)
        record->why[sizeof record->why - 1] = '\0';
    return size;
}

bool ferry_record_shm_card(uint64_t id, struct ferry_shm_card *card)
{
    struct ferry_record record;
    if (!ferry_record_fetch(id, &record) || !record.has_shm)
        return false;
    *card = record.shm;
    return true;
}

size_t ferry_record_rdma_card(uint64_t id, struct ferry_card *card)
{
    struct ferry_record record;
    size_t size = ferry_record_fetch(id, &record);
    if (!size || record.device != ferry_devices_kind())
        return 0;
    *card = record.rdma;
    return size - FIXED_SIZE;
}

void ferry_record_name_peer(uint64_t id, char *name, size_t size)
{
    struct ferry_record record;
    bool is_ours = ferry_host_job_of(id) == ferry_host_job_of(ferry_host_id());
    snprintf(name, size, "rank %u%s on %s", ferry_host_rank_of(id), is_ours ? "" : " of another job",
             ferry_record_fetch(id, &record) ? record.host : "an unknown host");
}

void ferry_record_settle_notices(void)
{
    uint64_t marks[FERRY_HELD_NOTICES], id = ferry_host_id();
    size_t size = 0;
    if (ferry_host_holds_notices())
        size = ferry_host_fetch(id - ferry_host_rank_of(id), notices_key, marks, sizeof marks);
    ferry_host_release_notices(marks, size / sizeof *marks);
}
