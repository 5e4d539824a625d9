/* SPDX-License-Identifier: BSD-3-Clause */
/* The limit on locked memory, which every registration and many queues are charged to. */
#ifndef FERRY_RCACHE_MEMLOCK_H
#define FERRY_RCACHE_MEMLOCK_H

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FERRY_UNLIMITED UINT64_MAX

/* Raises the soft limit to the hard one, and returns it. Call it before opening a device. */
static inline uint64_t ferry_memlock_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return FERRY_UNLIMITED;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (limit.rlim_cur != limit.rlim_max && setrlimit(RLIMIT_MEMLOCK, &raised) == 0)
        limit = raised;
    return limit.rlim_cur == RLIM_INFINITY ? FERRY_UNLIMITED : limit.rlim_cur;
}

/* Whether this process has CAP_IPC_LOCK. The limit holds even so in a user namespace, and on siw in
 * Linux 6.1. */
static inline bool ferry_memlock_is_waived(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & 1U << CAP_IPC_LOCK;
}

#endif
