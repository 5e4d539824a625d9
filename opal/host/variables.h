/* SPDX-License-Identifier: BSD-3-Clause */
/* Tables of options and counters as MCA variables. Call these from a component's register function. */
#ifndef FERRY_OPAL_HOST_VARIABLES_H
#define FERRY_OPAL_HOST_VARIABLES_H

#include "opal/host/ompi.h"

#include "opal/base/counter.h"
#include "opal/base/option.h"

/* Fills the settings, which are zeroed or were filled before. Each option is registered as a string, since
 * Open MPI reads junk in an integer as 0. A wrong value gives a notice and leaves the default. An option that
 * is not set takes the value of its openib name. Call ferry_options_release when the component closes. */
void ferry_host_register_options(const mca_base_component_t *component, const struct ferry_options *options,
                                 void *settings);

/* After all of a component's options: gives a notice for each name that is set, is meant for it, and is none
 * of them. */
void ferry_host_notice_unknown_names(const mca_base_component_t *component);

/* Registers each row as the performance variable FRAMEWORK_ferry_PREFIXNAME, bound to no object. The struct
 * of counters is read in place, for as long as the plug-in is loaded. The prefix may be "". */
void ferry_host_register_counters(const mca_base_component_t *component, const char *prefix,
                                  const struct ferry_counters *counters, const void *values);

/* The same for values that must be gathered: `read` is given the row's offset, and may be called at any time.
 */
void ferry_host_register_gathered(const mca_base_component_t *component, const char *prefix,
                                  const struct ferry_counters *counters, uint64_t (*read)(size_t offset));

/* Another component's variable, or `otherwise` if it is not registered or has another type. */
const char *ferry_host_text_variable(const char *name, const char *otherwise);
bool ferry_host_flag_variable(const char *name, bool otherwise);
/* Sets another component's flag, unless the user has. */
void ferry_host_prefer_flag(const char *name, bool value);

#endif
