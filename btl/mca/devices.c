/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/devices.h"

#include "btl/mca/component.h"
#include "ferry_config.h"
#include "opal/base/text.h"
#include "opal/host/log.h"
#include "opal/host/once.h"
#include "opal/host/process.h"
#include "rcache/memlock.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

static enum ferry_device_kind opened;
static struct ferry_verbs *verbs;
static struct ferry_dat *dat;

enum ferry_device_kind ferry_devices_kind(void)
{
    return opened;
}

const char *ferry_device_name(enum ferry_device_kind kind)
{
    static const char *const names[FERRY_DEVICE_KINDS] = {"no device", "verbs", "dat"};
    return names[kind];
}

/* The option has been checked already. */
static struct ferry_queues chosen_queues(void)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_queues queues = {0};
    ferry_queues_parse(ferry_btl.rdma.receive_queues, &queues, why);
    return queues;
}

/* A device file speaks only where the user has not. */
static void heed_device_files(const struct ferry_verbs_survey *survey)
{
    char why[FERRY_WHY_SIZE];
    const struct ferry_option *queues = ferry_options_find(&ferry_rdma_options, "receive_queues");
    if (!*ferry_btl.rdma.receive_queues &&
        !ferry_option_set(queues, &ferry_btl.rdma, survey->receive_queues, why))
        ferry_log(&ferry_host_log, FERRY_NOTICE, "receive_queues in a device file: %s; using the default",
                  why);
    if (ferry_btl.rdma.use_eager_rdma < 0)
        ferry_btl.rdma.use_eager_rdma = survey->use_eager_rdma;
}

static bool make_xrc_folder(char *path, size_t size)
{
    return ferry_host_job_file("xrc", path, size) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

static struct ferry_verbs *open_surveyed(const struct ferry_verbs_survey *survey, uint64_t seed, char *why)
{
    char folder[PATH_MAX];
    heed_device_files(survey);
    struct ferry_verbs_plan plan = {.settings = &ferry_btl.verbs,
                                    .log = ferry_host_log,
                                    .queues = chosen_queues(),
                                    .expected_peers = ferry_host_job_size(),
                                    .seed = seed};
    if (plan.queues.kind == FERRY_QUEUE_XRC && make_xrc_folder(folder, sizeof folder))
        plan.xrc_folder = folder;
    return ferry_verbs_open(survey, &plan, why);
}

static bool open_verbs(struct ferry_devices *devices, uint64_t seed, char *why)
{
    cpu_set_t cpus;
    struct ferry_verbs_survey survey;
    bool has_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    if (ferry_verbs_survey(&survey, &ferry_btl.verbs, has_cpus ? &cpus : NULL, &ferry_host_log)) {
        verbs = open_surveyed(&survey, seed, why);
    } else {
        ferry_because(why, "the settings for verbs cannot be followed");
        devices->has_told = true;
    }
    ferry_verbs_survey_release(&survey);
    if (!verbs)
        return false;
    memcpy((void *)devices->rails, (const void *)verbs->rails, sizeof devices->rails);
    devices->rail_count = verbs->rail_count;
    return true;
}

/* The user asked for it by name, so its absence is worth a message. */
static bool open_dat(struct ferry_devices *devices, char *why)
{
#if FERRY_HAVE_DAT
    const struct ferry_dat_plan plan = {.settings = &ferry_btl.dat,
                                        .if_include = ferry_btl.verbs.if_include,
                                        .if_exclude = ferry_btl.verbs.if_exclude,
                                        .log = ferry_host_log,
                                        .queues = chosen_queues(),
                                        .ranks = ferry_host_job_size(),
                                        .lock_limit = ferry_memlock_raise()};
    /* libdapl registers through libibverbs, and takes no such care itself. */
    if (!ferry_verbs_protect_from_fork(&ferry_btl.verbs, &ferry_host_log, why)) {
        devices->has_told = true;
        return false;
    }
    dat = ferry_dat_open(&plan, why);
    if (dat) {
        devices->rail_count = ferry_dat_rails(dat, devices->rails);
        return true;
    }
#else
    ferry_because(why, "this ferry was built without it: install libdapl-dev and build again");
#endif
    ferry_log(&ferry_host_log, FERRY_NOTICE, "uDAPL is not used: %s", why);
    devices->has_told = true;
    return false;
}

bool ferry_devices_open(struct ferry_devices *devices, uint64_t seed, char *why)
{
    struct ferry_text rest = ferry_text_of(ferry_btl.settings.transports), item;
    *devices = (struct ferry_devices){0};
    opened = FERRY_DEVICE_NONE;
    ferry_because(why, "btl_ferry_transports is '%s': add verbs", ferry_btl.settings.transports);
    while (!opened && ferry_text_next(&rest, ',', &item)) {
        if (ferry_text_is(item, "verbs") && open_verbs(devices, seed, why))
            opened = FERRY_DEVICE_VERBS;
        else if (ferry_text_is(item, "dat") && open_dat(devices, why))
            opened = FERRY_DEVICE_DAT;
    }
    return opened != FERRY_DEVICE_NONE;
}

void ferry_devices_close(void)
{
    if (verbs)
        ferry_verbs_close(verbs);
#if FERRY_HAVE_DAT
    if (dat)
        ferry_dat_close(dat);
#endif
    verbs = NULL;
    dat = NULL;
}
