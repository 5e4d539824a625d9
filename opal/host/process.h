/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranks: who they are, and what they publish to each other through the modex. Valid from a BTL's init
 * onwards. */
#ifndef FERRY_OPAL_HOST_PROCESS_H
#define FERRY_OPAL_HOST_PROCESS_H

#include "opal/base/compiler.h"

struct opal_proc_t;

/* An id holds the job and the rank in it, so it is unique among all jobs that can meet. */
uint64_t ferry_host_id(void);
uint64_t ferry_host_id_of(const struct opal_proc_t *proc);
struct opal_proc_t *ferry_host_proc(uint64_t id);

static inline uint32_t ferry_host_rank_of(uint64_t id)
{
    return (uint32_t)id;
}

static inline uint32_t ferry_host_job_of(uint64_t id)
{
    return (uint32_t)(id >> 32);
}

/* Ranks of this job, in all and on this host. */
uint32_t ferry_host_job_size(void);
uint32_t ferry_host_local_size(void);
uint32_t ferry_host_local_rank(void);

/* Before the fence in MPI_Init. */
bool ferry_host_publish(const char *key, const void *data, size_t size);
/* Copies at most `size` bytes of what that rank published, and returns how many. Asking for a key that it did
 * not publish can block for seconds, so publish one record whatever else fails. */
size_t ferry_host_fetch(uint64_t id, const char *key, void *data, size_t size);

#endif
