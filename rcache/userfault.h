/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns of released pages from the kernel, whichever call released them.
 *
 * Mappings are registered with a userfaultfd in write-protect mode and never protected, so no fault arrives.
 * A thread that unmaps, moves or discards any part of one sleeps until the reader thread has read the event.
 */
#ifndef FERRY_RCACHE_USERFAULT_H
#define FERRY_RCACHE_USERFAULT_H

#include "opal/base/log.h"
#include "rcache/releases.h"

#include <pthread.h>
#include <sys/types.h>

struct ferry_userfault {
    int fd, stop_fd;
    pid_t owner; /* a forked child inherits the descriptors, but neither the reader nor the registrations */
    pthread_t reader;
    struct ferry_releases *releases;
};

/* Whether this process could start one. If not, `why` has the cause and the remedy. */
bool ferry_userfault_probe(char *why);

bool ferry_userfault_start(struct ferry_userfault *userfault, struct ferry_releases *releases, char *why);
void ferry_userfault_stop(struct ferry_userfault *userfault);

/* Give it whole mappings: a part would be split off, and an mremap of the whole would then fail. */
bool ferry_userfault_register(struct ferry_userfault *userfault, uintptr_t start, uintptr_t end);

/* The kernel frees an address before it sends the event, so another thread can map it again while the event
 * is unread. This says that no event is in that state, and costs a system call. */
bool ferry_userfault_is_settled(struct ferry_userfault *userfault);

#endif
