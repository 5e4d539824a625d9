/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the BTL plug-in share. */
#ifndef FERRY_BTL_MCA_COMPONENT_H
#define FERRY_BTL_MCA_COMPONENT_H

#include "opal/host/btl.h"

#include "btl/dat/dat.h"
#include "btl/mca/settings.h"
#include "btl/rdma/settings.h"
#include "btl/shm/settings.h"
#include "btl/verbs/verbs.h"

/* Constant once the BTL has started. */
struct ferry_btl {
    struct ferry_btl_settings settings;
    struct ferry_shm_settings shm;
    struct ferry_rdma_settings rdma;
    struct ferry_verbs_settings verbs;
    struct ferry_dat_settings dat;

    mca_btl_base_module_t *shm_module, *rdma_module; /* NULL if it did not open */
};

extern struct ferry_btl ferry_btl;
extern FERRY_EXPORT mca_btl_base_component_t mca_btl_ferry_component;

/* The window module always exists, so it tells the component of the stages in the BTL's life: the modex can
 * be read; the PML takes messages; the PML is about to go; the BTL is to stop. The first may come many times.
 */
void ferry_btl_meet_peers(void);
void ferry_btl_begin(mca_btl_base_module_error_cb_fn_t on_error);
void ferry_btl_wind_down(void);
void ferry_btl_end(void);

/* Has the PML end the job, once the log has said why. Call it with no lock held. */
void ferry_btl_give_up(uint64_t peer);

#endif
