/* SPDX-License-Identifier: BSD-3-Clause */
/* An open device and its protection domain, shared by the rails on its ports. */
#ifndef FERRY_BTL_VERBS_ADAPTER_H
#define FERRY_BTL_VERBS_ADAPTER_H

#include "btl/verbs/verbs.h"

#include <errno.h>

struct ferry_verbs_rail;

struct ferry_adapter {
    struct ferry_domain domain;
    struct ibv_context *context; /* on iWARP it is librdmacm's, and other libraries may use it too */
    struct ibv_pd *pd;
    struct ibv_xrcd *xrc_domain;
    bool is_iwarp, has_atomics;
    struct ferry_verbs_rail *rails[FERRY_MAX_RAILS]; /* the open ones; NULL elsewhere */
};

/* A failure leaves nothing to close. */
bool ferry_adapter_open(struct ferry_adapter *adapter, const struct ferry_verbs_port *port,
                        const struct ferry_verbs_plan *plan, char *why);
void ferry_adapter_close(struct ferry_adapter *adapter);

/* Returns 0 or an errno. */
int ferry_adapter_open_xrc(struct ferry_adapter *adapter, const char *folder);

/* Before a call that creates something. Some paths in the providers fail without setting errno, and an old 0
 * or EAGAIN would pass for success or for a reason to wait. */
static inline void ferry_preset_errno(void)
{
    errno = EIO;
}

/* Says which call failed, why by errno, and what may help. Keeps errno and returns false. */
bool ferry_call_failed(char *why, const char *call, int error);

#endif
