/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/shm/yama.h"

#include "opal/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MOST_WRAPPERS = 16 };

/* The rest of the first entry in a process's file that starts with `prefix`, to be freed, or NULL. */
static char *find_entry(const char *proc, pid_t pid, const char *file, int separator, const char *prefix)
{
    char path[PATH_MAX], *entry = NULL, *found = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "%s/%d/%s", proc, pid, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return NULL;
    while (!found && getdelim(&entry, &size, separator, stream) > 0)
        if (strncmp(entry, prefix, strlen(prefix)) == 0)
            found = strdup(entry + strlen(prefix));
    free(entry);
    fclose(stream);
    return found;
}

static pid_t parent_of(const char *proc, pid_t pid)
{
    char *text = find_entry(proc, pid, "status", '\n', "PPid:");
    pid_t parent = text ? (pid_t)strtol(text, NULL, 10) : 0;
    free(text);
    return parent;
}

static bool was_started_with(const char *proc, pid_t pid, const char *variable, const char *value)
{
    char *theirs = find_entry(proc, pid, "environ", '\0', variable);
    bool is_same = theirs && strcmp(theirs, value) == 0;
    free(theirs);
    return is_same;
}

/* Process 1 adopts orphans, and naming it would admit everybody. In a container it may well be mpirun. */
static bool may_be_named(const char *proc, pid_t pid)
{
    if (pid != 1)
        return pid > 1;
    char *name = find_entry(proc, pid, "status", '\n', "Name:");
    bool is_launcher = false;
    struct ferry_text rest = ferry_text_of("mpirun,mpiexec,orterun,orted,prterun,prted"), known;
    while (name && ferry_text_next(&rest, ',', &known))
        is_launcher |= memmem(name, strlen(name), known.start, known.length) != NULL;
    free(name);
    return is_launcher;
}

pid_t ferry_shm_find_launcher(const char *proc, pid_t self)
{
    static const char *const marks[] = {"PMIX_NAMESPACE=", "PMI_RANK="};
    for (size_t i = 0; i < FERRY_COUNT_OF(marks); i++) {
        char *value = find_entry(proc, self, "environ", '\0', marks[i]);
        if (!value)
            continue;
        pid_t ancestor = parent_of(proc, self);
        for (int depth = 0; depth < MOST_WRAPPERS && was_started_with(proc, ancestor, marks[i], value);
             depth++)
            ancestor = parent_of(proc, ancestor);
        free(value);
        return may_be_named(proc, ancestor) ? ancestor : self;
    }
    return self;
}

void ferry_shm_admit_own_job(void)
{
    FILE *scope = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (!scope)
        return;
    if (fgetc(scope) == '1')
        prctl(PR_SET_PTRACER, (unsigned long)ferry_shm_find_launcher("/proc", getpid()), 0UL, 0UL, 0UL);
    fclose(scope);
}
