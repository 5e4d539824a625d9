/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded, it has libibverbs report a kernel that does not copy pinned pages at a fork, and fail to guard
 * against that. */
#include <errno.h>
#include <infiniband/verbs.h>

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_DISABLED;
}

int ibv_fork_init(void)
{
    return EINVAL;
}
