/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/report.h"

#include "btl/mca/buffers.h"
#include "btl/mca/component.h"
#include "btl/mca/counters.h"
#include "btl/mca/pins.h"
#include "btl/mca/profile.h"
#include "btl/mca/rdma_module.h"
#include "btl/mca/reach.h"
#include "opal/base/clock.h"
#include "opal/host/log.h"
#include "opal/host/once.h"
#include "opal/host/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* Nothing but uint64_t, so that two can be added word by word. */
struct figures {
    uint64_t ranks;
    struct ferry_shm_counters shm;
    struct ferry_rdma_counters devices[FERRY_DEVICE_KINDS];
    uint64_t missed;
    uint64_t registering, copying, waiting;
};

struct tally {
    union {
        struct figures figures;
        uint64_t words[sizeof(struct figures) / sizeof(uint64_t)];
    };
    char first_missed[3 * FERRY_WHY_SIZE];
};

struct line {
    char text[FERRY_MESSAGE_SIZE];
    size_t length;
};

static FERRY_PRINTF(2, 3) void append(struct line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + line->length, sizeof line->text - line->length, format, arguments);
    va_end(arguments);
    line->length = strlen(line->text);
}

static void gather(struct tally *tally)
{
    struct ferry_missed missed = ferry_reach_missed();
    memset(tally, 0, sizeof *tally);
    tally->figures = (struct figures){.ranks = 1,
                                      .shm = ferry_counters_of_shm(),
                                      .missed = missed.count,
                                      .registering = ferry_pins_nanoseconds(),
                                      .copying = ferry_profile_nanoseconds(FERRY_TIME_COPYING),
                                      .waiting = ferry_profile_nanoseconds(FERRY_TIME_WAITING)};
    tally->figures.devices[ferry_devices_kind()] = ferry_counters_of_rdma();
    snprintf(tally->first_missed, sizeof tally->first_missed, "%s", missed.first);
}

/* Replaces the tally with the host's so far. False, with the tally unchanged, if there is no file to keep
 * that in. */
static bool add_to_host(struct tally *tally)
{
    char path[PATH_MAX];
    struct tally sum;
    int fd = ferry_host_job_file("report", path, sizeof path) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                                                              : -1;
    if (fd < 0)
        return false;
    memset(&sum, 0, sizeof sum);
    bool is_added = flock(fd, LOCK_EX) == 0 && pread(fd, &sum, sizeof sum, 0) >= 0;
    if (!sum.figures.missed)
        memcpy(sum.first_missed, tally->first_missed, sizeof sum.first_missed);
    for (size_t i = 0; i < FERRY_COUNT_OF(sum.words); i++)
        sum.words[i] += tally->words[i];
    is_added = is_added && pwrite(fd, &sum, sizeof sum, 0) == sizeof sum;
    if (sum.figures.ranks == ferry_host_local_size())
        unlink(path);
    close(fd);
    if (is_added)
        *tally = sum;
    return is_added;
}

/* "shm_put_bytes" becomes "4096 put bytes". The first three of a table are shown even when they are 0. */
static void append_counters(struct line *line, const char *path, const struct ferry_counters *table,
                            const void *values)
{
    for (size_t i = 0; i < table->count; i++) {
        uint64_t value;
        const char *name = table->rows[i].name;
        memcpy(&value, (const char *)values + table->rows[i].offset, sizeof value);
        if (!value && i >= 3)
            continue;
        append(line, "%s %" PRIu64 " ", i ? "," : "", value);
        for (name += strncmp(name, path, strlen(path)) ? 0 : strlen(path) + 1; *name; name++)
            append(line, "%c", *name == '_' ? ' ' : *name);
    }
}

static void print_device(const char *who, enum ferry_device_kind kind,
                         const struct ferry_rdma_counters *counters, bool is_own)
{
    const struct ferry_devices *devices = &ferry_rdma_module.devices;
    struct line line = {0};
    append_counters(&line, ferry_device_name(kind), &ferry_rdma_counter_table, counters);
    for (unsigned i = 0; is_own && i < devices->rail_count; i++)
        append(&line, "%s %s %" PRIu64, i ? "," : "; bytes put and got by rail:", devices->rails[i]->name,
               counters->rail_bytes[i]);
    ferry_host_print("%s: %s:%s", who, ferry_device_name(kind), line.text);
}

static void print_paths(const char *who, const struct tally *tally)
{
    const struct figures *figures = &tally->figures;
    struct line line = {0};
    bool is_used = figures->shm.bytes || figures->shm.messages;
    append_counters(&line, "shm", &ferry_shm_counter_table, &figures->shm);
    if (is_used)
        ferry_host_print("%s: shm:%s", who, line.text);
    for (enum ferry_device_kind kind = FERRY_DEVICE_VERBS; kind < FERRY_DEVICE_KINDS; kind++)
        if (figures->devices[kind].bytes || figures->devices[kind].messages) {
            print_device(who, kind, &figures->devices[kind], figures->ranks == 1);
            is_used = true;
        }
    if (figures->missed)
        ferry_host_print("%s: %" PRIu64 " peers not reached, such as %s", who, figures->missed,
                         tally->first_missed);
    else if (!is_used)
        ferry_host_print("%s: nothing went through ferry", who);
}

static void print_memory(void)
{
    char text[2 * FERRY_WHY_SIZE];
    uint32_t rank = ferry_host_rank_of(ferry_host_id());
    if (ferry_buffers_describe(text, sizeof text) && *text)
        ferry_host_print("rank %u: mpool: %s", rank, text);
    if (ferry_pins_describe(text, sizeof text))
        ferry_host_print("rank %u: rcache: %s", rank, text);
}

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)FERRY_SECOND;
}

static void print_profile(const char *who, const struct figures *figures)
{
    uint64_t connecting = figures->devices[FERRY_DEVICE_VERBS].connect_nanoseconds +
                          figures->devices[FERRY_DEVICE_DAT].connect_nanoseconds;
    ferry_host_print("%s: profile: %.6f s connecting, %.6f s registering, %.6f s copying, %.6f s waiting",
                     who, seconds(connecting), seconds(figures->registering), seconds(figures->copying),
                     seconds(figures->waiting));
}

void ferry_report(void)
{
    const struct ferry_btl_settings *settings = &ferry_btl.settings;
    struct tally tally;
    char who[32];
    if (!settings->report && !settings->profile)
        return;
    gather(&tally);
    if (ferry_host_job_size() <= settings->report_ranks || !add_to_host(&tally))
        snprintf(who, sizeof who, "rank %u", ferry_host_rank_of(ferry_host_id()));
    else if (tally.figures.ranks == ferry_host_local_size())
        snprintf(who, sizeof who, "%" PRIu64 " ranks", tally.figures.ranks);
    else
        return;
    if (settings->report) {
        print_paths(who, &tally);
        print_memory();
    }
    if (settings->profile)
        print_profile(who, &tally.figures);
}
