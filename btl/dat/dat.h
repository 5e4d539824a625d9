/* SPDX-License-Identifier: BSD-3-Clause */
/* The uDAPL device: rails for the RDMA engine from the interface adapters in the DAT registry.
 *
 * libdat is loaded by ferry_dat_open and ferry_dat_survey, and by nothing else. This header needs none of its
 * headers, but the functions exist only if FERRY_HAVE_DAT is 1. */
#ifndef FERRY_BTL_DAT_DAT_H
#define FERRY_BTL_DAT_DAT_H

#include "btl/rdma/device.h"
#include "btl/rdma/queues.h"
#include "opal/base/option.h"

struct ferry_dat_settings {
    char *dat_library;
    int64_t dat_port_min, dat_port_range;
};

extern const struct ferry_options ferry_dat_options;

/* What the device is opened for. The settings must outlive it; the rest is copied or used at once. */
struct ferry_dat_plan {
    const struct ferry_dat_settings *settings;
    const char *if_include, *if_exclude; /* comma-separated names of adapters; NULL is empty */
    struct ferry_log log;
    struct ferry_queues queues;
    uint32_t ranks;      /* in the job. Event dispatchers cannot grow, and are sized from this. */
    uint64_t lock_limit; /* bytes that this process may pin; 0 if that is not known */
};

struct ferry_dat;

/* Opens the usable adapters, at most FERRY_MAX_RAILS, and listens on each. If there is none it returns NULL,
 * has logged nothing above FERRY_DETAIL, and gives the cause and the remedy in `why`. The user asked for DAT
 * by name, so show that once. */
struct ferry_dat *ferry_dat_open(const struct ferry_dat_plan *plan, char *why);

/* Fills an array of FERRY_MAX_RAILS in the registry's order, and returns the count, which is at least 1. */
unsigned ferry_dat_rails(struct ferry_dat *dat, struct ferry_rail **rails);

/* After everything has been unpinned. Also closes the rails that the engine has not closed. */
void ferry_dat_close(struct ferry_dat *dat);

/* One entry of the registry. The strings are valid during the visit. */
struct ferry_dat_finding {
    const char *name;
    bool is_used;
    const char *verdict; /* if used, its address and abilities; if not, why */
};

/* Makes the same choice as ferry_dat_open, visits every entry, and closes everything again. Returns false,
 * with `why`, if ferry_dat_open would have failed. */
bool ferry_dat_survey(const struct ferry_dat_plan *plan,
                      void (*visit)(void *context, const struct ferry_dat_finding *finding), void *context,
                      char *why);

#endif
