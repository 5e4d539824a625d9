/* SPDX-License-Identifier: BSD-3-Clause */
/* ferry_info: what its parts share. */
#ifndef FERRY_TOOLS_INFO_INFO_H
#define FERRY_TOOLS_INFO_INFO_H

#include "btl/verbs/verbs.h"
#include "opal/host/params.h"
#include "tools/info/outline.h"
#include "tools/info/tables.h"

#include <limits.h>

enum { VALUE_SIZE = 1024, NAME_SIZE = 128 };

/* site.c: the Open MPI that this user's mpirun belongs to, and the settings that a job would get. */
struct site {
    char ompi_version[NAME_SIZE]; /* empty if there is no mpirun of Open MPI's */
    char ompi_plugins[PATH_MAX];
    char pmix_plugins[PATH_MAX]; /* set if PMIx's configuration overrides the ranks' component path */
    char own_programs[PATH_MAX];
    char own_plugins[PATH_MAX];
    struct ferry_params params;
    struct tables tables;
    void *settings[MOST_TABLES]; /* for each table */
};

void site_load(struct site *site);
void site_release(struct site *site);
const void *site_settings(const struct site *site, const struct ferry_options *table);
const char *site_param(const struct site *site, const char *name); /* "" if it is not set */
const char *site_transports(const struct site *site);
bool site_uses(const struct site *site, const char *transport);
bool site_plugins_are_standard(const struct site *site);

/* Calls `visit` with each line, without its end, that a fixed shell command prints. */
void each_line_of(const char *command, void (*visit)(void *context, const char *line), void *context);

/* Whether an MCA list such as "a,b" or "^c" lets a component in. */
bool list_admits(const char *list, const char *component);

/* devices.c: ferry's own choice of devices, for a rank that may run where this process may. */
bool devices_survey(const struct site *site, struct ferry_verbs_survey *survey, const struct ferry_log *log);
bool devices_try(const struct site *site, const struct ferry_verbs_survey *survey,
                 const struct ferry_log *log, char *why);
bool devices_survey_dat(const struct site *site, const struct ferry_log *log, struct outline *outline,
                        char *why);

/* The modes. */
void show_ports(struct outline *outline, const struct ferry_verbs_survey *survey);
void show_host(const struct site *site, struct outline *outline);
void show_params(const struct site *site, struct outline *outline);
bool show_environment(const struct site *site, struct outline *outline);
bool show_checks(const struct site *site, struct outline *outline);

#endif
