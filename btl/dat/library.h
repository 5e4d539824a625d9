/* SPDX-License-Identifier: BSD-3-Clause */
/* libdat, loaded at run time, and the names of what it returns. */
#ifndef FERRY_BTL_DAT_LIBRARY_H
#define FERRY_BTL_DAT_LIBRARY_H

#include "opal/base/log.h"

#include <dat2/udat.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>

/* This needs those above. */
#include <dat2/dat_ib_extensions.h>

/* clang-format off */
#define FERRY_DAT_FUNCTIONS(X)                                                                                \
    X(evd_dequeue) X(ep_post_send) X(ep_post_recv) X(ep_post_rdma_read) X(ep_post_rdma_write)                 \
    X(srq_post_recv) X(cr_accept) X(cr_query) X(cr_reject) X(ep_connect) X(ep_create) X(ep_create_with_srq)   \
    X(ep_disconnect) X(ep_free) X(ep_get_status) X(evd_create) X(evd_free) X(ia_close) X(ia_openv)            \
    X(ia_query) X(lmr_create) X(lmr_free) X(psp_create) X(psp_free) X(pz_create) X(pz_free)                   \
    X(registry_list_providers) X(srq_create) X(srq_free) X(strerror)
/* clang-format on */

/* Each member is the function of that name after "dat_". */
struct ferry_dat_library {
#define FERRY_DAT_MEMBER(name) __typeof__(dat_##name) *(name);
    FERRY_DAT_FUNCTIONS(FERRY_DAT_MEMBER)
#undef FERRY_DAT_MEMBER
    __typeof__(dat_extension_op) *extension_op; /* NULL in a library without extensions */
};

/* The library is never unloaded. */
bool ferry_dat_load(struct ferry_dat_library *library, const char *path, char *why);

/* Opens an entry of the registry, without the provider's own messages unless the user has asked for them. */
DAT_RETURN ferry_dat_open_adapter(const struct ferry_dat_library *library, DAT_PROVIDER_INFO *entry,
                                  DAT_COUNT alarm_depth, DAT_EVD_HANDLE *alarms, DAT_IA_HANDLE *adapter);

/* Keeps the provider behind a protection zone in memory for good. libdat unloads a provider with its last
 * adapter, and libdapl's thread may then still be on its way out. */
void ferry_dat_keep_provider(DAT_PZ_HANDLE zone);

/* Writes that `call` returned `status`, by name, with the remedy. Sets errno, and returns false. */
bool ferry_dat_blame(const struct ferry_dat_library *library, const char *call, DAT_RETURN status, char *why);

int ferry_dat_errno(DAT_RETURN status);

enum ibv_wc_status ferry_dat_verbs_status(DAT_DTO_COMPLETION_STATUS status);

/* The name of the DAT status that a failed completion keeps in vendor_err. */
const char *ferry_dat_explain(const struct ibv_wc *completion);

#endif
