/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking the devices for their facts. */
#ifndef FERRY_BTL_VERBS_PROBE_H
#define FERRY_BTL_VERBS_PROBE_H

#include "btl/verbs/system.h"

/* Adds every port of the host, with its GIDs, to an empty survey. False when memory is short. */
bool ferry_probe_ports(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings);

/* Copies those of the host's addresses that lead to the port into `own`, and returns how many. */
size_t ferry_probe_addresses(const struct ferry_verbs_port *port, const struct ferry_interface *all,
                             size_t count, struct ferry_interface *own);

/* Or -1, if the port no longer has it. */
int ferry_probe_gid_index(struct ibv_context *context, const struct ferry_verbs_port *port);
int ferry_probe_pkey_index(struct ibv_context *context, const struct ferry_verbs_port *port);

#endif
