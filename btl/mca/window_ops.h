/* SPDX-License-Identifier: BSD-3-Clause */
/* The window module's put, get, atomics and flush. Each callback means that the effect is visible at both
 * ends: osc/rdma releases its locks from them, and a lock may live with another rank than the data. */
#ifndef FERRY_BTL_MCA_WINDOW_OPS_H
#define FERRY_BTL_MCA_WINDOW_OPS_H

#include "opal/host/btl.h"

void ferry_window_offer_ops(mca_btl_base_module_t *module);
void ferry_window_close_ops(void);

#endif
