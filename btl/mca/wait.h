/* SPDX-License-Identifier: BSD-3-Clause */
/* What a rank does while nothing happens; docs/waiting.md explains it. */
#ifndef FERRY_BTL_MCA_WAIT_H
#define FERRY_BTL_MCA_WAIT_H

#include "opal/base/compiler.h"

/* Before the modules open. */
void ferry_wait_choose(void);
/* Whether this rank, or its progress thread, may ever sleep. */
bool ferry_wait_may_sleep(void);
bool ferry_wait_is_crowded(void);

/* Follows each round of progress, and may nap. Returns how much more happened. */
int ferry_wait_after(int happened);

/* Sleeps for at most that long, or until there is traffic. Returns how much happened meanwhile. */
int ferry_wait_nap(uint64_t nanoseconds);

#endif
