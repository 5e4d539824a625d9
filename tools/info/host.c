/* SPDX-License-Identifier: BSD-3-Clause */
/* The list: this installation, the paths that a job would take, the devices and the memory. */
#include "tools/info/info.h"

#include "ferry_config.h"
#include "opal/host/log.h"
#include "rcache/memlock.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* The first line of a file in a folder, or "". */
static const char *read_line(const char *folder, const char *name, char line[VALUE_SIZE])
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, VALUE_SIZE, file))
        *line = '\0';
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

/* Shows an item for each folder that is the prefix followed by a number. */
static void show_folders(struct outline *outline, const char *key, const char *prefix,
                         void (*show)(struct outline *outline, const char *folder, int64_t number))
{
    char pattern[PATH_MAX];
    glob_t found = {0};

    snprintf(pattern, sizeof(pattern), "%s[0-9]*", prefix);
    glob(pattern, 0, NULL, &found);
    outline_begin_list(outline, key);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        outline_begin_group(outline, NULL);
        show(outline, found.gl_pathv[i], strtoll(found.gl_pathv[i] + strlen(prefix), NULL, 10));
        outline_end_group(outline);
    }
    outline_end_list(outline);
    globfree(&found);
}

static void show_node(struct outline *outline, const char *folder, int64_t node)
{
    char line[VALUE_SIZE];

    outline_number(outline, "node", node);
    outline_text(outline, "processors", read_line(folder, "cpulist", line));
    outline_text(outline, "distances", read_line(folder, "distance", line));
}

static void show_huge_pages(struct outline *outline, const char *folder, int64_t kibibytes)
{
    char line[VALUE_SIZE];

    outline_bytes(outline, "size", (uint64_t)kibibytes * FERRY_KIB);
    outline_number(outline, "reserved", strtoll(read_line(folder, "nr_hugepages", line), NULL, 10));
    outline_number(outline, "free", strtoll(read_line(folder, "free_hugepages", line), NULL, 10));
}

static void show_memory(struct outline *outline)
{
    char line[VALUE_SIZE];
    char mode[NAME_SIZE];
    const char *chosen = strchr(read_line("/sys/kernel/mm/transparent_hugepage", "enabled", line), '[');
    bool has_mode = chosen && sscanf(chosen, "[%127[a-z]", mode) == 1;

    outline_begin_group(outline, "memory");
    outline_bytes(outline, "memlock_limit", ferry_memlock_raise());
    outline_text(outline, "transparent_huge_pages", has_mode ? mode : NULL);
    show_folders(outline, "huge_pages", "/sys/kernel/mm/hugepages/hugepages-", show_huge_pages);
    show_folders(outline, "numa_nodes", "/sys/devices/system/node/node", show_node);
    outline_end_group(outline);
}

static void describe_verbs(const struct site *site, const struct ferry_verbs_survey *survey, char *text)
{
    if (!site_uses(site, "verbs")) {
        snprintf(text, VALUE_SIZE, "not used: btl_ferry_transports leaves it out");
    } else if (survey->chosen_count == 0) {
        snprintf(text, VALUE_SIZE, "not used: %s", survey->why);
    } else {
        int length = snprintf(text, VALUE_SIZE, "for ranks on %s, over",
                              site_uses(site, "shm") ? "other hosts" : "this and other hosts");

        for (unsigned i = 0; i < survey->chosen_count; i++)
            length += snprintf(text + length, VALUE_SIZE - (size_t)length, " %s", survey->ports[i].name);
    }
}

/* A stock registry has dozens of entries for absent devices, and trying them takes seconds. */
static void show_dat(const struct site *site, struct outline *outline, char *text)
{
    char why[FERRY_WHY_SIZE];

    if (!site_uses(site, "dat")) {
        snprintf(
            text, VALUE_SIZE,
            "not used: btl_ferry_transports leaves it out; with dat in it, the adapters are listed here");
        return;
    }
    outline_begin_list(outline, "dat_adapters");
    if (devices_survey_dat(site, &ferry_host_log, outline, why))
        snprintf(text, VALUE_SIZE, "over the usable DAT adapters, unless verbs comes first and has a port");
    else
        snprintf(text, VALUE_SIZE, "not used: %s", why);
    outline_end_list(outline);
}

void show_host(const struct site *site, struct outline *outline)
{
    struct ferry_verbs_survey survey;
    char verbs[VALUE_SIZE];
    char dat[VALUE_SIZE];

    outline_text(outline, "host", ferry_host_name());
    outline_text(outline, "ferry", FERRY_VERSION);
    outline_text(outline, "plugins", site->own_plugins);
    outline_text(outline, "built_for_open_mpi", FERRY_OMPI_VERSION);
    outline_text(outline, "mpirun", *site->ompi_version ? site->ompi_version : NULL);
    show_memory(outline);
    devices_survey(site, &survey, &ferry_host_log);
    show_ports(outline, &survey);
    show_dat(site, outline, dat);
    describe_verbs(site, &survey, verbs);
    ferry_verbs_survey_release(&survey);

    outline_begin_group(outline, "paths");
    outline_text(outline, "shm",
                 site_uses(site, "shm") ? "for ranks on this host"
                                        : "not used: btl_ferry_transports leaves it out");
    outline_text(outline, "verbs", verbs);
    outline_text(outline, "dat", dat);
    outline_end_group(outline);
}
