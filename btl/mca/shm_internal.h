/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the same-host module share. An endpoint is a struct ferry_shm_peer. */
#ifndef FERRY_BTL_MCA_SHM_INTERNAL_H
#define FERRY_BTL_MCA_SHM_INTERNAL_H

#include "opal/host/btl.h"

#include "btl/mca/shm_module.h"
#include "btl/shm/shm.h"

/* Items of one size, kept for reuse. The transport's lock guards it. */
struct ferry_shm_spares {
    struct ferry_queued *first;
    size_t count;
};

struct ferry_shm_module {
    mca_btl_base_module_t super;
    struct ferry_shm shm;
    struct ferry_shm_module_host host;
    const struct ferry_mpool_extras *pool;
    mca_btl_base_module_error_cb_fn_t report_error;
    struct ferry_shm_spares small_frags, transfers;
    size_t transfers_in_flight;
    bool is_open;
};

/* Hidden, so that the fast paths reach it without the global offset table. */
extern struct ferry_shm_module ferry_shm_module __attribute__((visibility("hidden")));

static inline struct ferry_shm_peer *ferry_shm_peer_at(struct mca_btl_base_endpoint_t *endpoint)
{
    return (struct ferry_shm_peer *)endpoint;
}

/* The link takes the first bytes of a spare item. */
static inline void *ferry_shm_spares_take(struct ferry_shm_spares *spares)
{
    struct ferry_queued *item = spares->first;
    if (item) {
        spares->first = item->next;
        spares->count--;
    }
    return item;
}

static inline void ferry_shm_spares_keep(struct ferry_shm_spares *spares, void *item, size_t most)
{
    if (spares->count == most) {
        free(item);
        return;
    }
    ((struct ferry_queued *)item)->next = spares->first;
    spares->first = item;
    spares->count++;
}

/* Each fills in its own entry points. */
void ferry_shm_module_offer_sends(mca_btl_base_module_t *module);
void ferry_shm_module_offer_transfers(mca_btl_base_module_t *module);

bool ferry_shm_module_find_block(const void *start, size_t length, struct ferry_shm_key *key);

#endif
