/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ranks of a job share on one host without talking to each other. It needs nothing of Open MPI. */
#ifndef FERRY_OPAL_HOST_ONCE_H
#define FERRY_OPAL_HOST_ONCE_H

#include "opal/base/compiler.h"

/* Writes the path of a file in the folder that the launcher keeps for the job and removes after it. False if
 * there is no such folder. */
bool ferry_host_job_file(const char *name, char *path, size_t size);

/* True for the first caller with this mark among the job's processes on this host. When in doubt, true. */
bool ferry_host_is_first(uint64_t mark);

uint64_t ferry_host_mark_of(const char *text);

#endif
