/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/openib.h"

#include "opal/base/text.h"

#include <stdio.h>
#include <string.h>

static const char prefix[] = "btl_openib_";

enum { NAME_SIZE = 128 };

/* By the beginning of the name. */
static const struct {
    const char *start, *why;
} retired[] = {
    {"btl_openib_allow_ib", "ferry uses InfiniBand without being asked"},
    {"btl_openib_rroce_enable", "ferry uses routable RoCE without being asked"},
    {"btl_openib_warn_", "ferry has no such warning"},
    {"btl_openib_cuda_", "ferry does not handle GPU memory"},
    {"btl_openib_want_cuda_gdr", "ferry does not handle GPU memory"},
    {"btl_openib_free_list_", "ferry sizes its pools by the work in flight"},
    {"btl_openib_rd_", "use btl_ferry_receive_queues"},
    {"btl_openib_enable_apm_", "ferry moves traffic to another rail by itself"},
    {"mpool_rdma_rcache_size_limit", "use rcache_ferry_size_limit"},
    {prefix, "ferry has no such setting"},
};

/* Steps through the option's openib names. */
static bool next_name(const struct ferry_option *option, struct ferry_text *rest, char *name)
{
    struct ferry_text item;
    if (!ferry_text_next(rest, ',', &item))
        return false;
    if (ferry_text_is(item, "="))
        item = ferry_text_of(option->name);
    snprintf(name, NAME_SIZE, "%s%.*s", prefix, FERRY_TEXT_ARGUMENTS(item));
    return true;
}

const struct ferry_param *ferry_openib_find(const struct ferry_params *params,
                                            const struct ferry_option *option)
{
    char name[NAME_SIZE];
    const struct ferry_param *param = NULL;
    struct ferry_text rest = ferry_text_of(option->openib);
    while (!param && next_name(option, &rest, name))
        param = ferry_params_find(params, name);
    return param;
}

const struct ferry_param *ferry_openib_decider(const struct ferry_params *params,
                                               const struct ferry_options *options,
                                               const struct ferry_option *option)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s_ferry_%s", options->framework, option->name);
    const struct ferry_param *own = ferry_params_find(params, name);
    return own ? own : ferry_openib_find(params, option);
}

static bool takes_name(const struct ferry_options *options, const char *wanted)
{
    char name[NAME_SIZE];
    for (size_t i = 0; i < options->count; i++) {
        struct ferry_text rest = ferry_text_of(options->rows[i].openib);
        while (next_name(&options->rows[i], &rest, name))
            if (!strcasecmp(name, wanted))
                return true;
    }
    return false;
}

const char *ferry_openib_why_dead(const struct ferry_param *param, const struct ferry_options *const *tables,
                                  size_t table_count)
{
    for (size_t i = 0; i < table_count; i++)
        if (takes_name(tables[i], param->name))
            return strpbrk(param->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? "names are in lower case" : NULL;
    for (size_t i = 0; i < FERRY_COUNT_OF(retired); i++)
        if (!strncasecmp(param->name, retired[i].start, strlen(retired[i].start)))
            return retired[i].why;
    return NULL;
}

bool ferry_openib_displaces_ferry(const char *btl_list)
{
    struct ferry_text list = ferry_text_of(btl_list);
    return list.length && list.start[0] != '^' && ferry_text_lists(btl_list, "openib") &&
           !ferry_text_lists(btl_list, "ferry");
}
