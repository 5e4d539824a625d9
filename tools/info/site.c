/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds Open MPI and this installation, and reads the settings as the plug-ins would. */
#include "tools/info/info.h"

#include "btl/mca/settings.h"
#include "ferry_config.h"
#include "opal/base/text.h"
#include "opal/host/openib.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A wrong component path makes Open MPI's programs fail before they answer anything. */
#define WITH_SANE_PATH "OMPI_MCA_mca_base_component_path=SYSTEM_DEFAULT "

struct answers {
    struct site *site;
    char sysconfdir[PATH_MAX];
};

void each_line_of(const char *command, void (*visit)(void *context, const char *line), void *context)
{
    FILE *output = popen(command, "re");
    char *line = NULL;
    size_t size = 0;

    if (!output)
        return;
    while (getline(&line, &size, output) >= 0) {
        line[strcspn(line, "\n")] = '\0';
        visit(context, line);
    }
    free(line);
    pclose(output);
}

static void take_after(const char *line, const char *marker, char *value, size_t size)
{
    const char *found = strstr(line, marker);

    if (found && !*value)
        snprintf(value, size, "%s", found + strlen(marker));
}

static void take_answer(void *context, const char *line)
{
    struct answers *answers = context;
    struct site *site = answers->site;

    take_after(line, "(Open MPI) ", site->ompi_version, sizeof(site->ompi_version));
    take_after(line, "path:pkglibdir:", site->ompi_plugins, sizeof(site->ompi_plugins));
    take_after(line, "path:sysconfdir:", answers->sysconfdir, sizeof(answers->sysconfdir));
}

/* An installation that was moved as a whole has its plug-ins beside its programs. */
static void find_own_folders(struct site *site)
{
    char path[PATH_MAX + NAME_SIZE];

    if (realpath("/proc/self/exe", path))
        snprintf(site->own_programs, sizeof(site->own_programs), "%s", dirname(path));
    snprintf(path, sizeof(path), "%s/../lib/openmpi/mca_btl_ferry.so", site->own_programs);
    if (access(path, F_OK) != 0 || !realpath(dirname(path), site->own_plugins))
        snprintf(site->own_plugins, sizeof(site->own_plugins), "%s", FERRY_PLUGINDIR);
}

/* Open MPI 5 passes the settings of PMIx's files to the ranks, where one of them replaces its own. */
static void find_pmix_override(struct site *site)
{
    static const char *const files[] = {FERRY_PMIX_PREFIX "/etc/pmix-mca-params.conf",
                                        FERRY_PMIX_PREFIX "/share/pmix-mca-params.conf"};

    if (strtol(site->ompi_version, NULL, 10) < 5)
        return;
    for (size_t i = 0; i < FERRY_COUNT_OF(files) && !*site->pmix_plugins; i++) {
        struct ferry_params pmix;

        ferry_params_read(&pmix, files[i], NULL);
        const struct ferry_param *path = ferry_params_find(&pmix, "mca_base_component_path");

        if (path && strncmp(path->source, files[i], strlen(files[i])) == 0)
            snprintf(site->pmix_plugins, sizeof(site->pmix_plugins), "%s", path->value);
        ferry_params_release(&pmix);
    }
}

/* A wrong value leaves the default, as in a job. --params and --check say so. */
static void *read_settings(const struct ferry_params *params, const struct ferry_options *table)
{
    void *settings = calloc(1, table->size);
    char why[FERRY_WHY_SIZE];

    if (!settings) {
        perror("ferry_info");
        exit(EXIT_FAILURE);
    }
    ferry_options_reset(table, settings);
    for (size_t i = 0; i < table->count; i++) {
        const struct ferry_param *param = ferry_openib_decider(params, table, &table->rows[i]);

        if (param)
            ferry_option_set(&table->rows[i], settings, param->value, why);
    }
    return settings;
}

void site_load(struct site *site)
{
    struct answers answers = {.site = site};

    *site = (struct site){.tables = tables_of_ferry()};
    each_line_of(WITH_SANE_PATH "mpirun --version 2>/dev/null", take_answer, &answers);
    each_line_of(WITH_SANE_PATH "ompi_info --path all --parsable 2>/dev/null", take_answer, &answers);
    find_own_folders(site);
    find_pmix_override(site);
    ferry_params_read_usual(&site->params, answers.sysconfdir);
    for (size_t i = 0; i < site->tables.count; i++)
        site->settings[i] = read_settings(&site->params, site->tables.items[i]);
}

void site_release(struct site *site)
{
    for (size_t i = 0; i < site->tables.count; i++) {
        ferry_options_release(site->tables.items[i], site->settings[i]);
        free(site->settings[i]);
    }
    ferry_params_release(&site->params);
}

const void *site_settings(const struct site *site, const struct ferry_options *table)
{
    size_t i = 0;

    while (site->tables.items[i] != table)
        i++;
    return site->settings[i];
}

const char *site_param(const struct site *site, const char *name)
{
    const struct ferry_param *param = ferry_params_find(&site->params, name);

    return param ? param->value : "";
}

const char *site_transports(const struct site *site)
{
    const struct ferry_btl_settings *settings = site_settings(site, &ferry_btl_options);

    return settings->transports;
}

bool site_uses(const struct site *site, const char *transport)
{
    return ferry_text_lists(site_transports(site), transport);
}

bool site_plugins_are_standard(const struct site *site)
{
    struct stat own;
    struct stat standard;

    return stat(site->own_plugins, &own) == 0 && stat(site->ompi_plugins, &standard) == 0 &&
           own.st_dev == standard.st_dev && own.st_ino == standard.st_ino;
}

bool list_admits(const char *list, const char *component)
{
    if (*list == '^')
        return !ferry_text_lists(list + 1, component);
    return !*list || ferry_text_lists(list, component);
}
