/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/process.h"

#include "opal/host/ompi.h"

#if OPAL_MAJOR_VERSION >= 5
#include "opal/mca/pmix/pmix-internal.h"
#define EVERYWHERE PMIX_GLOBAL
#else
#include "opal/mca/pmix/pmix.h"
#define EVERYWHERE OPAL_PMIX_GLOBAL
#endif
#include "opal/util/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only one series has each of these, and the plug-in must load in the other too, to be able to decline. */
#if OPAL_MAJOR_VERSION >= 5
#pragma weak PMIx_Get
#pragma weak PMIx_Put
#pragma weak PMIx_Value_free
#pragma weak opal_pmix_convert_jobid
#else
#pragma weak opal_pmix
#pragma weak opal_value_t_class
#pragma weak opal_value_unload
#endif

/* The modex macros mix signed and unsigned sizes. */
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"

static opal_process_name_t name_of(uint64_t id)
{
    return (opal_process_name_t){.jobid = ferry_host_job_of(id), .vpid = ferry_host_rank_of(id)};
}

uint64_t ferry_host_id_of(const struct opal_proc_t *proc)
{
    return (uint64_t)proc->proc_name.jobid << 32 | proc->proc_name.vpid;
}

uint64_t ferry_host_id(void)
{
    return ferry_host_id_of(opal_proc_local_get());
}

struct opal_proc_t *ferry_host_proc(uint64_t id)
{
    return opal_proc_for_name(name_of(id));
}

uint32_t ferry_host_job_size(void)
{
#if OPAL_MAJOR_VERSION >= 5
    return opal_process_info.num_procs;
#else
    uint32_t size = 1, *place = &size;
    int status;
    opal_process_name_t job = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    OPAL_MODEX_RECV_VALUE_OPTIONAL(status, OPAL_PMIX_JOB_SIZE, &job, &place, OPAL_UINT32);
    return status == OPAL_SUCCESS ? size : ferry_host_local_size();
#endif
}

uint32_t ferry_host_local_size(void)
{
    return (uint32_t)opal_process_info.num_local_peers + 1;
}

uint32_t ferry_host_local_rank(void)
{
    return (uint32_t)opal_process_info.my_local_rank;
}

bool ferry_host_publish(const char *key, const void *data, size_t size)
{
    int status;
    OPAL_MODEX_SEND_STRING(status, EVERYWHERE, (char *)key, data, size);
    return status == OPAL_SUCCESS;
}

size_t ferry_host_fetch(uint64_t id, const char *key, void *data, size_t size)
{
    int status;
    uint8_t *published = NULL;
    size_t length = 0;
    opal_process_name_t name = name_of(id);
    OPAL_MODEX_RECV_STRING(status, key, &name, &published, &length);
    if (status != OPAL_SUCCESS || !published)
        return 0;
    length = FERRY_MIN(length, size);
    memcpy(data, published, length);
    free(published);
    return length;
}
