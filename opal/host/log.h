/* SPDX-License-Identifier: BSD-3-Clause */
/* The sink for messages: lines of the form "ferry: HOST: ..." on stderr. It needs nothing of Open MPI. */
#ifndef FERRY_OPAL_HOST_LOG_H
#define FERRY_OPAL_HOST_LOG_H

#include "opal/base/log.h"

/* Errors and events are always printed. Equal notices are printed once on a host, whichever ranks and
 * plug-ins give them. It may be used from any thread. */
extern const struct ferry_log ferry_host_log;

/* Details are dropped until this is called. Each plug-in has its own switch. */
void ferry_host_show_details(bool shown);

/* Prints a line whatever its text, as a report does. */
void ferry_host_print(const char *format, ...) FERRY_PRINTF(1, 2);

/* Without its domain. */
const char *ferry_host_name(void);

enum { FERRY_HELD_NOTICES = 16 };

/* Makes notices appear once in a whole job. All ranks but the first hold theirs back during start-up. The
 * first publishes the marks of those that it has printed, and the others then print only what is not among
 * them. */
void ferry_host_hold_notices(void);
bool ferry_host_holds_notices(void);
/* Fills an array of FERRY_HELD_NOTICES, and returns the count. */
size_t ferry_host_notice_marks(uint64_t *marks);
void ferry_host_release_notices(const uint64_t *printed, size_t count);

#endif
