/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTL module for ranks on this host, as the component and the window module see it.
 *
 * It has a lock of its own. Call everything here with no lock held, from any thread, also from inside
 * callbacks. Only the first two functions may be called while it is not open. */
#ifndef FERRY_BTL_MCA_SHM_MODULE_H
#define FERRY_BTL_MCA_SHM_MODULE_H

#include "btl/common/atomic.h"
#include "btl/shm/layout.h"
#include "btl/shm/settings.h"

struct mca_btl_base_module_t;
struct opal_proc_t;
struct ferry_shm_peer;

struct ferry_shm_module_host {
    void *component; /* the module's btl_component */
    struct ferry_log log;
    uint64_t id;     /* this rank, unique among all jobs that it may meet */
    uint32_t ranks;  /* of its job, on this host */
    bool may_sleep;  /* this rank may call ferry_shm_module_arm. If not, its senders pay nothing for the bell.
                      */
    bool is_crowded; /* the host has more ranks than processors */

    uint64_t (*id_of)(const struct opal_proc_t *proc);
    /* Copies what that rank published from ferry_shm_module_card. False if it published none. */
    bool (*fetch_card)(uint64_t id, struct ferry_shm_card *card);
    /* Writes, for example, "rank 3 on node7". */
    void (*name_peer)(uint64_t id, char *name, size_t size);
};

/* Returns the module for btl_init's array, or NULL with the cause in `why`. The settings must outlive it. It
 * serves ob1 for every other rank on the host, and never claims the rank itself. It offers put and get but no
 * atomics, so osc/rdma passes it over. */
struct mca_btl_base_module_t *ferry_shm_module_open(const struct ferry_shm_module_host *host,
                                                    const struct ferry_shm_settings *settings, char *why);
/* Releases everything; harmless if it is not open. The module's btl_finalize does not, so that the window
 * module may be finalized later: call this from the component's close, or after the last btl_finalize. */
void ferry_shm_module_close(void);

/* What to publish before the modex fence. */
const struct ferry_shm_card *ferry_shm_module_card(void);
/* The address is the same before the module opens and after it closes. */
const struct ferry_shm_counters *ferry_shm_module_counters(void);

/* To sleep: if arm returns true, poll the descriptor for input with a time limit. Whatever it returned, call
 * disarm afterwards. False means that work has arrived, or is under way and will ring no bell. */
int ferry_shm_module_bell(void);
bool ferry_shm_module_arm(void);
void ferry_shm_module_disarm(void);

/* One-sided operations, for the window module. */

/* The peer for a rank on this host, which may be this rank. NULL if shared memory does not reach it. The peer
 * lives until the module closes. */
struct ferry_shm_peer *ferry_shm_module_peer(uint64_t id);

/* Fills the same-host part of a registration handle. It cannot fail, and there is nothing to undo. */
void ferry_shm_module_describe(void *start, size_t length, struct ferry_shm_key *key);

/* The arguments of an mca_btl_base_rdma_completion_fn_t, but for the local address and the status. */
struct ferry_shm_completion {
    void (*function)(void); /* that callback, cast; may be NULL */
    struct mca_btl_base_module_t *module;
    void *endpoint, *local_handle, *context, *data;
};

/* Each copies `key` and `completion`, and returns OPAL_SUCCESS, or OPAL_ERR_OUT_OF_RESOURCE if progress is
 * due first. The callback comes once the effect is visible at both ends: from progress, never from these
 * calls. It may call opal_progress. Local memory needs no registration. */
int ferry_shm_module_put(struct ferry_shm_peer *peer, void *local, uint64_t remote,
                         const struct ferry_shm_key *key, size_t length,
                         const struct ferry_shm_completion *completion);
int ferry_shm_module_get(struct ferry_shm_peer *peer, void *local, uint64_t remote,
                         const struct ferry_shm_key *key, size_t length,
                         const struct ferry_shm_completion *completion);
/* A processor applies it: this one if it can map the word, else the owner's, in its progress. The old value
 * goes to `result`, in `width` bytes, unless that is NULL. */
int ferry_shm_module_atomic(struct ferry_shm_peer *peer, void *result, uint64_t remote,
                            const struct ferry_shm_key *key, const struct ferry_atomic *atomic,
                            const struct ferry_shm_completion *completion);

#endif
