/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the devices' own selection code, with the site's settings. */
#include "tools/info/info.h"

#include "btl/dat/dat.h"
#include "btl/rdma/settings.h"
#include "ferry_config.h"
#include "opal/base/clock.h"
#include "rcache/memlock.h"

enum { SMALLEST_JOB = 2 };

static struct ferry_queues wanted_queues(const struct site *site, const char *from_device_file)
{
    const struct ferry_rdma_settings *rdma = site_settings(site, &ferry_rdma_options);
    struct ferry_queues queues = {0};
    char why[FERRY_WHY_SIZE];

    ferry_queues_parse(*rdma->receive_queues ? rdma->receive_queues : from_device_file, &queues, why);
    return queues;
}

bool devices_survey(const struct site *site, struct ferry_verbs_survey *survey, const struct ferry_log *log)
{
    cpu_set_t cpus;
    bool has_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0;

    ferry_memlock_raise();
    return ferry_verbs_survey(survey, site_settings(site, &ferry_verbs_options), has_cpus ? &cpus : NULL,
                              log);
}

bool devices_try(const struct site *site, const struct ferry_verbs_survey *survey,
                 const struct ferry_log *log, char *why)
{
    struct ferry_verbs_plan plan = {.settings = site_settings(site, &ferry_verbs_options),
                                    .log = *log,
                                    .queues = wanted_queues(site, survey->receive_queues),
                                    .expected_peers = SMALLEST_JOB - 1,
                                    .seed = ferry_clock_now()};
    struct ferry_verbs *verbs = ferry_verbs_open(survey, &plan, why);

    if (verbs)
        ferry_verbs_close(verbs);
    return verbs != NULL;
}

#if FERRY_HAVE_DAT

static void show_adapter(void *context, const struct ferry_dat_finding *finding)
{
    struct outline *outline = context;

    if (!outline)
        return;
    outline_begin_group(outline, NULL);
    outline_text(outline, "name", finding->name);
    outline_flag(outline, "usable", finding->is_used);
    outline_text(outline, "why", finding->verdict);
    outline_end_group(outline);
}

bool devices_survey_dat(const struct site *site, const struct ferry_log *log, struct outline *outline,
                        char *why)
{
    const struct ferry_verbs_settings *verbs = site_settings(site, &ferry_verbs_options);
    struct ferry_dat_plan plan = {.settings = site_settings(site, &ferry_dat_options),
                                  .if_include = verbs->if_include,
                                  .if_exclude = verbs->if_exclude,
                                  .log = *log,
                                  .queues = wanted_queues(site, ""),
                                  .ranks = SMALLEST_JOB};

    return ferry_dat_survey(&plan, show_adapter, outline, why);
}

#else

bool devices_survey_dat(FERRY_UNUSED const struct site *site, FERRY_UNUSED const struct ferry_log *log,
                        FERRY_UNUSED struct outline *outline, char *why)
{
    return ferry_because(why, "this ferry was built without uDAPL: install libdapl-dev and build it again");
}

#endif
