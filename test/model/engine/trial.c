/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/model/engine/trial.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/resource.h>

#include "test/model/fabric/fabric.h"

enum { KEPT_LINES = 64, SHOWN_LINES = 16 };

static struct {
    uint64_t seed;
    char description[256];
    bool is_verbose;
    unsigned line_count, counts[FERRY_DETAIL + 1];
    struct line {
        enum ferry_level level;
        char text[FERRY_MESSAGE_SIZE];
    } lines[KEPT_LINES];
} trial;

void trials_prepare(void)
{
    struct rlimit files;

    if (getenv("FERRY_TEST"))
        cmocka_set_test_filter(getenv("FERRY_TEST"));
    trial.is_verbose = getenv("FERRY_VERBOSE") != NULL;
    /* Each rail of each rank has an epoll descriptor. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Otherwise most of the time goes on mapping and unmapping the same buffers. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

void run_seeds(void (*body)(uint64_t seed), uint64_t usual, uint64_t cost)
{
    const char *many = getenv("FERRY_SEEDS");
    uint64_t first = getenv("FERRY_SEED") ? unit_seed() : 0;
    uint64_t count = many ? strtoull(many, NULL, 0) / cost : 0;

    if (count < usual)
        count = usual;
    if (getenv("FERRY_SEED") && !many)
        count = 1;
    for (trial.seed = first; trial.seed < first + count; trial.seed++)
        body(trial.seed);
}

void trial_begin(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(trial.description, sizeof trial.description, format, arguments);
    va_end(arguments);
    trial.line_count = 0;
    memset(trial.counts, 0, sizeof trial.counts);
    if (trial.is_verbose)
        fprintf(stderr, "seed %" PRIu64 ": %s\n", trial.seed, trial.description);
}

static void name_the_trial(void)
{
    fprintf(stderr, "FERRY_SEED=%" PRIu64 " replays this: %s\n", trial.seed, trial.description);
}

/* AddressSanitizer calls this before its report. */
void __asan_on_error(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __asan_on_error(void)
{
    name_the_trial();
}

void trial_fail(const char *format, ...)
{
    va_list arguments;

    for (unsigned at = trial.line_count > SHOWN_LINES ? trial.line_count - SHOWN_LINES : 0;
         at < trial.line_count; at++)
        fprintf(stderr, "%s\n", trial.lines[at % KEPT_LINES].text);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (at %.6f s)\n", (double)fabric_now() / FABRIC_SECOND);
    name_the_trial();
    fail();
    abort();
}

void trial_log(unsigned rank, enum ferry_level level, const char *line)
{
    static const char *const levels[] = {"error", "event", "notice", "detail"};
    struct line *kept = &trial.lines[trial.line_count++ % KEPT_LINES];

    trial.counts[level]++;
    kept->level = level;
    snprintf(kept->text, sizeof kept->text, "%.6f rank %u %s: %s", (double)fabric_now() / FABRIC_SECOND, rank,
             levels[level], line);
    if (trial.is_verbose)
        fprintf(stderr, "%s\n", kept->text);
}

unsigned log_count(enum ferry_level level)
{
    return trial.counts[level];
}

bool log_mentions(enum ferry_level level, const char *text)
{
    for (unsigned at = 0; at < trial.line_count && at < KEPT_LINES; at++)
        if (trial.lines[at].level <= level && strstr(trial.lines[at].text, text))
            return true;
    return false;
}
