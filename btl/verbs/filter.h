/* SPDX-License-Identifier: BSD-3-Clause */
/* The grammars of the settings that choose ports, addresses and managers. */
#ifndef FERRY_BTL_VERBS_FILTER_H
#define FERRY_BTL_VERBS_FILTER_H

#include "btl/verbs/ip.h"
#include "btl/verbs/verbs.h"

enum ferry_manager_bit { FERRY_RDMACM = 1, FERRY_UDCM = 2, FERRY_SOCKET = 4, FERRY_ALL_MANAGERS = 7 };

/* For the option table: each says what was expected. */
bool ferry_check_port_list(const char *text, char *why);
bool ferry_check_subnet_list(const char *text, char *why);
bool ferry_check_manager_list(const char *text, char *why);
bool ferry_check_device_type(const char *text, char *why);
bool ferry_check_mtu(const char *text, char *why);

/* Whether "device" or "device:port" means this port. */
bool ferry_item_names_port(struct ferry_text item, const struct ferry_verbs_port *port);
bool ferry_list_names_port(const char *list, const struct ferry_verbs_port *port);

/* Whether a listed subnet contains the address. Items that are not subnets are passed over. */
bool ferry_list_holds_ip(const char *list, const struct in6_addr *ip);
bool ferry_settings_allow_ip(const struct ferry_verbs_settings *settings, const struct in6_addr *ip);
bool ferry_settings_allow_fabric(const struct ferry_verbs_settings *settings, enum ferry_fabric fabric);
/* A set of enum ferry_manager_bit. */
unsigned ferry_settings_managers(const struct ferry_verbs_settings *settings);

/* From a code or a size in bytes, returns an enum ibv_mtu; 0 for "0", and -1 for anything else. */
int ferry_parse_mtu(struct ferry_text text);

#endif
