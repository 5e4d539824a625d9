/* SPDX-License-Identifier: BSD-3-Clause */
/* Registration: local memory regions in the rail's protection zone. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static DAT_MEM_PRIV_FLAGS privileges_for(const struct ferry_dat_rail *rail, unsigned access, bool is_user)
{
    unsigned privileges = DAT_MEM_PRIV_LOCAL_READ_FLAG;
    if (access & (FERRY_ACCESS_LOCAL_WRITE | FERRY_ACCESS_REMOTE_WRITE | FERRY_ACCESS_REMOTE_ATOMIC))
        privileges |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
    if (access & FERRY_ACCESS_REMOTE_READ)
        privileges |= DAT_MEM_PRIV_REMOTE_READ_FLAG;
    bool takes_reads = is_user && (access & FERRY_ACCESS_LOCAL_WRITE);
    if ((access & FERRY_ACCESS_REMOTE_WRITE) || (takes_reads && ferry_dat_is_iwarp(rail)))
        privileges |= DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
    if ((access & FERRY_ACCESS_REMOTE_ATOMIC) && rail->rail.has_atomics)
        privileges |= DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
    return (DAT_MEM_PRIV_FLAGS)privileges;
}

int ferry_dat_pin(struct ferry_domain *domain, void *start, size_t length, unsigned access, bool is_user,
                  struct ferry_pin *pin)
{
    struct ferry_dat_rail *rail = FERRY_CONTAINER(domain, struct ferry_dat_rail, domain);
    DAT_VLEN pinned_length;
    DAT_VADDR pinned_start;
    errno = 0;
    DAT_RETURN status = rail->library.lmr_create(
        rail->adapter, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = start}, length, rail->zone,
        privileges_for(rail, access, is_user), DAT_VA_TYPE_VA, &pin->handle, &pin->local_key,
        &pin->remote_key, &pinned_length, &pinned_start);
    if (status == DAT_SUCCESS)
        return 0;
    /* libdapl calls every failure a lack of resources, but evicting does not make a page writable. */
    return errno == EFAULT ? EFAULT : ferry_dat_errno(status);
}

void ferry_dat_unpin(struct ferry_domain *domain, struct ferry_pin *pin)
{
    FERRY_CONTAINER(domain, struct ferry_dat_rail, domain)->library.lmr_free(pin->handle);
}

bool ferry_dat_make_area(struct ferry_dat_rail *rail, struct ferry_dat_area *area, size_t size, char *why)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size = ferry_round_up(size, page);
    void *memory = aligned_alloc(page, size);
    int error = ENOMEM;
    if (memory)
        error = ferry_dat_pin(&rail->domain, memset(memory, 0, size), size, FERRY_ACCESS_LOCAL_WRITE, false,
                              &area->pin);
    if (!error) {
        area->memory = memory;
        return true;
    }
    free(memory);
    ferry_because(
        why, "dat_lmr_create cannot register %zu bytes (%s). Raise the limit on locked memory (ulimit -l)",
        size, strerror(error));
    errno = error;
    return false;
}

void ferry_dat_free_area(struct ferry_dat_rail *rail, struct ferry_dat_area *area)
{
    if (!area->memory)
        return;
    ferry_dat_unpin(&rail->domain, &area->pin);
    free(area->memory);
    area->memory = NULL;
}
