/* SPDX-License-Identifier: BSD-3-Clause */
/* The function that Open MPI's progress loop calls: the leanest one that the settings allow. */
#ifndef FERRY_BTL_MCA_PROGRESS_H
#define FERRY_BTL_MCA_PROGRESS_H

#include "opal/host/btl.h"

/* After the modules have opened. NULL if none has. */
mca_btl_base_component_progress_fn_t ferry_progress_choose(void);
void ferry_progress_stop(void);

/* One round of the transports that are open, and nothing else. */
int ferry_progress_poll(void);

#endif
