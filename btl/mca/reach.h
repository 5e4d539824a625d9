/* SPDX-License-Identifier: BSD-3-Clause */
/* Says why ferry does not reach a peer. Calls to ferry_reach_explain come one at a time. */
#ifndef FERRY_BTL_MCA_REACH_H
#define FERRY_BTL_MCA_REACH_H

#include "opal/base/compiler.h"

/* `mismatch` is the RDMA engine's reason, or empty if it is not open. There is one message unless another BTL
 * may reach the peer and one of the two hosts simply has no device. */
void ferry_reach_explain(uint64_t id, const char *mismatch);

struct ferry_missed {
    uint32_t count;
    const char *first; /* such as "rank 3 on node7: node7 has no device: ..." */
};

struct ferry_missed ferry_reach_missed(void);

/* Whether a BTL of that name has started. */
bool ferry_reach_has_btl(const char *name);

#endif
