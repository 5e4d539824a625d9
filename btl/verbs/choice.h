/* SPDX-License-Identifier: BSD-3-Clause */
/* Decisions that follow from a port's facts and the settings, with no call to a device. */
#ifndef FERRY_BTL_VERBS_CHOICE_H
#define FERRY_BTL_VERBS_CHOICE_H

#include "btl/verbs/system.h"

/* Records why the port is not used, and returns false. */
bool ferry_port_reject(struct ferry_verbs_port *port, enum ferry_port_verdict verdict, const char *format,
                       ...) FERRY_PRINTF(3, 4);

/* Each of these returns false after rejecting the port. */
bool ferry_port_admit(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings);
bool ferry_port_choose_gid(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings);
/* `keys` is the port's table, in the host's byte order. */
bool ferry_port_choose_pkey(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings,
                            const uint16_t *keys, size_t count);
/* `own` holds the addresses that lead to this port. */
bool ferry_port_choose_ip(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings,
                          const struct ferry_interface *own, size_t count);
bool ferry_port_check_managers(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings);

/* The managers that could work on the port. */
unsigned ferry_port_managers(const struct ferry_verbs_port *port);
uint32_t ferry_port_megabits(const struct ibv_port_attr *attributes);

/* Sorts the ports, keeps the best of those not rejected, and explains if there is none. */
void ferry_survey_choose(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings);

#endif
