/* SPDX-License-Identifier: BSD-3-Clause */
/* Open MPI does not tell a BTL whether the application is waiting or only asking, and a tight loop of
 * MPI_Test looks just like MPI_Wait. The stack tells them apart. */
#ifndef FERRY_BTL_MCA_CALLERS_H
#define FERRY_BTL_MCA_CALLERS_H

#include <stdbool.h>

void ferry_callers_open(void);

/* Whether this thread is inside an MPI call that applications make between pieces of their own work. It takes
 * some microseconds. */
bool ferry_caller_is_polling(void);

#endif
