/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/dat/library.h"

#include <dat2/udat_redirection.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

/* libdat and libdapl print to the application's standard output, such as a line for each absent device,
 * unless a variable says otherwise at the moment they start. Returns whether to unset it afterwards. */
static bool silence(const char *variable)
{
    return !getenv(variable) && setenv(variable, "0", 0) == 0;
}

static void *find(void *handle, const char *name, const char **missing)
{
    void *function = dlsym(handle, name);
    if (!function)
        *missing = name;
    return function;
}

bool ferry_dat_load(struct ferry_dat_library *library, const char *path, char *why)
{
    bool silenced = silence("DAT_DBG_TYPE");
    /* Providers are not linked against libdat, and need its symbols to be global. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
    if (silenced)
        unsetenv("DAT_DBG_TYPE");
    if (!handle)
        return ferry_because(why,
                             "cannot load the DAT library (%.150s). Install libdapl2, or give its path in "
                             "btl_ferry_dat_library",
                             dlerror());

    const char *missing = NULL;
#define FIND(name) library->name = find(handle, "dat_" #name, &missing);
    FERRY_DAT_FUNCTIONS(FIND)
#undef FIND
    library->extension_op = dlsym(handle, "dat_extension_op");
    dlclose(handle);
    return !missing || ferry_because(why,
                                     "%.120s is not a DAT 2.0 library: it lacks %s. Correct "
                                     "btl_ferry_dat_library",
                                     path, missing);
}

DAT_RETURN ferry_dat_open_adapter(const struct ferry_dat_library *library, DAT_PROVIDER_INFO *entry,
                                  DAT_COUNT alarm_depth, DAT_EVD_HANDLE *alarms, DAT_IA_HANDLE *adapter)
{
    bool silenced = silence("DAPL_DBG_TYPE");
    *alarms = DAT_HANDLE_NULL;
    DAT_RETURN status =
        library->ia_openv(entry->ia_name, alarm_depth, alarms, adapter, entry->dapl_version_major,
                          entry->dapl_version_minor, entry->is_thread_safe);
    if (silenced)
        unsetenv("DAPL_DBG_TYPE");
    return status;
}

void ferry_dat_keep_provider(DAT_PZ_HANDLE zone)
{
    Dl_info place;
    if (!dladdr((void *)DAT_HANDLE_TO_PROVIDER(zone)->ia_open_func, &place))
        return;
    void *handle = dlopen(place.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (handle)
        dlclose(handle);
}

int ferry_dat_errno(DAT_RETURN status)
{
    switch (DAT_GET_TYPE(status)) {
    case DAT_INSUFFICIENT_RESOURCES:
        return ENOMEM;
    case DAT_PROTECTION_VIOLATION:
        return EPERM;
    case DAT_PRIVILEGES_VIOLATION:
        return EACCES;
    case DAT_INVALID_ADDRESS:
        return ENETUNREACH;
    case DAT_INVALID_PARAMETER:
        return EINVAL;
    default:
        return EIO;
    }
}

static const char *remedy_for(DAT_RETURN status)
{
    switch (DAT_GET_TYPE(status)) {
    case DAT_INSUFFICIENT_RESOURCES:
    case DAT_PROTECTION_VIOLATION:
        return "Raise the limit on locked memory (ulimit -l), or run fewer ranks on this adapter";
    case DAT_PROVIDER_NOT_FOUND:
        return "Check that the provider library and the device in its registry entry exist";
    case DAT_INVALID_ADDRESS:
        return "Check that the interface in its registry entry is up, with an address and a route";
    default:
        return "Set DAPL_DBG_TYPE=3 to see the provider's own messages";
    }
}

bool ferry_dat_blame(const struct ferry_dat_library *library, const char *call, DAT_RETURN status, char *why)
{
    const char *name;
    if (library->strerror(status, &name, NULL) == DAT_SUCCESS)
        ferry_because(why, "%s returned %s. %s", call, name, remedy_for(status));
    else
        ferry_because(why, "%s returned 0x%x. %s", call, (unsigned)status, remedy_for(status));
    errno = ferry_dat_errno(status);
    return false;
}

#define STATUS(dat, verbs) [dat] = {verbs, #dat}

static const struct {
    enum ibv_wc_status verbs;
    const char *name;
} statuses[] = {
    STATUS(DAT_DTO_SUCCESS, IBV_WC_SUCCESS),
    STATUS(DAT_DTO_ERR_FLUSHED, IBV_WC_WR_FLUSH_ERR),
    STATUS(DAT_DTO_ERR_LOCAL_LENGTH, IBV_WC_LOC_LEN_ERR),
    STATUS(DAT_DTO_ERR_LOCAL_EP, IBV_WC_LOC_QP_OP_ERR),
    STATUS(DAT_DTO_ERR_LOCAL_PROTECTION, IBV_WC_LOC_PROT_ERR),
    STATUS(DAT_DTO_ERR_BAD_RESPONSE, IBV_WC_BAD_RESP_ERR),
    STATUS(DAT_DTO_ERR_REMOTE_ACCESS, IBV_WC_REM_ACCESS_ERR),
    STATUS(DAT_DTO_ERR_REMOTE_RESPONDER, IBV_WC_REM_OP_ERR),
    STATUS(DAT_DTO_ERR_TRANSPORT, IBV_WC_RETRY_EXC_ERR),
    STATUS(DAT_DTO_ERR_RECEIVER_NOT_READY, IBV_WC_RNR_RETRY_EXC_ERR),
    STATUS(DAT_DTO_ERR_PARTIAL_PACKET, IBV_WC_GENERAL_ERR),
    STATUS(DAT_RMR_OPERATION_FAILED, IBV_WC_MW_BIND_ERR),
    STATUS(DAT_DTO_ERR_LOCAL_MM_ERROR, IBV_WC_LOC_ACCESS_ERR),
};

enum ibv_wc_status ferry_dat_verbs_status(DAT_DTO_COMPLETION_STATUS status)
{
    return (size_t)status < FERRY_COUNT_OF(statuses) ? statuses[status].verbs : IBV_WC_GENERAL_ERR;
}

const char *ferry_dat_explain(const struct ibv_wc *completion)
{
    return completion->vendor_err < FERRY_COUNT_OF(statuses) ? statuses[completion->vendor_err].name
                                                             : "an unknown DAT completion status";
}
