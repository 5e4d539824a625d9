/* SPDX-License-Identifier: BSD-3-Clause */
/* --env. It keeps what the user has set, and printing it again after it has been applied adds nothing. */
#include "tools/info/info.h"

#include "opal/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_LIST_SIZE = 16 * PATH_MAX };

static void export(struct outline *outline, const char *name, const char *value)
{
    if (outline->is_json) {
        outline_text(outline, name, value);
        return;
    }
    printf("export %s='", name);
    for (; *value; value++)
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    puts("'");
}

static bool path_holds(const char *path, const char *folder)
{
    struct ferry_text rest = ferry_text_of(path);
    struct ferry_text item;

    while (ferry_text_next(&rest, ':', &item))
        if (item.length == strlen(folder) && strncmp(item.start, folder, item.length) == 0)
            return true;
    return false;
}

static void add_to_path(char *path, const char *folder)
{
    size_t length = strlen(path);

    if (!path_holds(path, folder))
        snprintf(path + length, PATH_LIST_SIZE - length, "%s%s", length ? ":" : "", folder);
}

static void export_program_path(const struct site *site, struct outline *outline)
{
    const char *path = getenv("PATH");
    char *longer;

    if (path && !path_holds(path, site->own_programs) &&
        asprintf(&longer, "%s:%s", site->own_programs, path) >= 0) {
        export(outline, "PATH", longer);
        free(longer);
    }
}

/* mpirun fails if the path lacks SYSTEM_DEFAULT, or stops at a folder that is missing. */
static void export_component_path(const struct site *site, struct outline *outline)
{
    static char path[PATH_LIST_SIZE];
    struct ferry_text rest = ferry_text_of(site_param(site, "mca_base_component_path"));
    struct ferry_text item;
    char folder[PATH_MAX];

    if (site_plugins_are_standard(site) && !rest.length)
        return;
    if (!site_plugins_are_standard(site))
        add_to_path(path, site->own_plugins);
    while (ferry_text_next(&rest, ':', &item)) {
        snprintf(folder, sizeof(folder), "%.*s", FERRY_TEXT_ARGUMENTS(item));
        if (strcmp(folder, "USER_DEFAULT") == 0 || access(folder, X_OK) == 0)
            add_to_path(path, folder);
    }
    add_to_path(path, "SYSTEM_DEFAULT");
    export(outline, "OMPI_MCA_mca_base_component_path", path);
    if (*site->pmix_plugins)
        export(outline, "PMIX_MCA_mca_base_component_path", site->pmix_plugins);
}

/* ferry outranks the stock BTLs, so they may stay, for the peers that it cannot reach. openib goes, since a
 * job fails on that name where it is not installed. */
static void export_selection(const struct site *site, struct outline *outline)
{
    const char *list = site_param(site, "btl");
    struct ferry_text rest = ferry_text_of(*list == '^' ? "self" : list);
    struct ferry_text item;
    char longer[VALUE_SIZE] = "ferry";

    export(outline, "OMPI_MCA_pml", "ob1");
    if (list_admits(list, "ferry"))
        return;
    for (size_t length = strlen(longer); ferry_text_next(&rest, ',', &item); length = strlen(longer))
        if (!ferry_text_is(item, "openib"))
            snprintf(longer + length, sizeof(longer) - length, ",%.*s", FERRY_TEXT_ARGUMENTS(item));
    export(outline, "OMPI_MCA_btl", longer);
}

bool show_environment(const struct site *site, struct outline *outline)
{
    char plugin[PATH_MAX + NAME_SIZE];

    snprintf(plugin, sizeof(plugin), "%s/mca_btl_ferry.so", site->own_plugins);
    if (access(plugin, F_OK) != 0) {
        fprintf(stderr, "ferry_info: there is no %s: run `make install` first\n", plugin);
        return false;
    }
    export_program_path(site, outline);
    export_component_path(site, outline);
    export_selection(site, outline);
    return true;
}
