/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that a site made for the openib BTL. None of this needs Open MPI. */
#ifndef FERRY_OPAL_HOST_OPENIB_H
#define FERRY_OPAL_HOST_OPENIB_H

#include "opal/host/params.h"

/* The btl_openib_* parameter that is set for this option, or NULL. */
const struct ferry_param *ferry_openib_find(const struct ferry_params *params,
                                            const struct ferry_option *option);

/* The parameter that decides an option: ferry's own, else openib's, else NULL for the default. */
const struct ferry_param *ferry_openib_decider(const struct ferry_params *params,
                                               const struct ferry_options *options,
                                               const struct ferry_option *option);

/* Why a parameter that was meant for openib does nothing, or NULL if it works or is not one of openib's. */
const char *ferry_openib_why_dead(const struct ferry_param *param, const struct ferry_options *const *tables,
                                  size_t table_count);

/* Whether a value of the `btl` parameter asks for openib and leaves ferry out. */
bool ferry_openib_displaces_ferry(const char *btl_list);

#endif
