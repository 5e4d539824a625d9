/* SPDX-License-Identifier: BSD-3-Clause */
/* File descriptors watched by OPAL's event loop, which Open MPI turns from its progress about every 10 ms. */
#ifndef FERRY_OPAL_HOST_EVENT_H
#define FERRY_OPAL_HOST_EVENT_H

struct ferry_host_watch;

/* Calls `ready` from that loop, on any thread that is in MPI, while the descriptor is readable. NULL on
 * failure. */
struct ferry_host_watch *ferry_host_watch(int fd, void (*ready)(void *context), void *context);
/* Takes NULL too. */
void ferry_host_unwatch(struct ferry_host_watch *watch);

#endif
