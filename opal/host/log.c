/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/log.h"

#include "opal/host/once.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool shows_details;
static char host_name[HOST_NAME_MAX + 1];

static struct {
    pthread_mutex_t lock;
    bool holds;
    size_t count;
    uint64_t marks[FERRY_HELD_NOTICES];
    char *held[FERRY_HELD_NOTICES]; /* NULL for one that has been printed */
} notices = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void find_host_name(void)
{
    if (gethostname(host_name, sizeof host_name - 1) != 0)
        snprintf(host_name, sizeof host_name, "localhost");
    host_name[strcspn(host_name, ".")] = '\0';
}

const char *ferry_host_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_host_name);
    return host_name;
}

/* One write, so that the lines of different ranks do not mix. */
static void print_line(const char *line)
{
    dprintf(STDERR_FILENO, "ferry: %s: %s\n", ferry_host_name(), line);
}

void ferry_host_print(const char *format, ...)
{
    char line[FERRY_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    print_line(line);
}

static bool is_among(uint64_t mark, const uint64_t *marks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (marks[i] == mark)
            return true;
    return false;
}

/* Returns whether the notice needs no printing now. */
static bool remember(const char *line, uint64_t mark)
{
    if (is_among(mark, notices.marks, notices.count))
        return true;
    if (notices.count == FERRY_HELD_NOTICES)
        return false;
    notices.marks[notices.count] = mark;
    notices.held[notices.count] = notices.holds ? strdup(line) : NULL;
    return notices.held[notices.count++] != NULL;
}

static void give_notice(const char *line)
{
    uint64_t mark = ferry_host_mark_of(line);
    pthread_mutex_lock(&notices.lock);
    if (!remember(line, mark) && ferry_host_is_first(mark))
        print_line(line);
    pthread_mutex_unlock(&notices.lock);
}

static void write_line(FERRY_UNUSED void *context, enum ferry_level level, const char *line)
{
    if (level == FERRY_NOTICE)
        give_notice(line);
    else if (level != FERRY_DETAIL || shows_details)
        print_line(line);
}

const struct ferry_log ferry_host_log = {.write = write_line};

void ferry_host_show_details(bool shown)
{
    shows_details = shown;
}

void ferry_host_hold_notices(void)
{
    const char *rank = getenv("PMIX_RANK");
    notices.holds = rank && strcmp(rank, "0") != 0;
}

bool ferry_host_holds_notices(void)
{
    return notices.holds && notices.count;
}

size_t ferry_host_notice_marks(uint64_t *marks)
{
    memcpy(marks, notices.marks, sizeof notices.marks);
    return notices.count;
}

void ferry_host_release_notices(const uint64_t *printed, size_t count)
{
    pthread_mutex_lock(&notices.lock);
    notices.holds = false;
    for (size_t i = 0; i < notices.count; i++) {
        if (notices.held[i] && !is_among(notices.marks[i], printed, count) &&
            ferry_host_is_first(notices.marks[i]))
            print_line(notices.held[i]);
        free(notices.held[i]);
        notices.held[i] = NULL;
    }
    pthread_mutex_unlock(&notices.lock);
}
