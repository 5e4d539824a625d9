/* SPDX-License-Identifier: BSD-3-Clause */
/* Open MPI's loader takes a plug-in that was built for any version, and would then call into the wrong
 * layout. */
#ifndef FERRY_OPAL_HOST_GUARD_H
#define FERRY_OPAL_HOST_GUARD_H

#include <stdbool.h>

/* Call this first in a component's register function, and return OPAL_ERR_NOT_AVAILABLE if it is false: Open
 * MPI then drops the component quietly. The three plug-ins of all ranks on a host print one message between
 * them. */
bool ferry_host_is_right(void);

#endif
