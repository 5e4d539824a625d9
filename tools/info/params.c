/* SPDX-License-Identifier: BSD-3-Clause */
/* --params. */
#include "tools/info/info.h"

#include "opal/host/openib.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    char name[NAME_SIZE];
    char value[VALUE_SIZE];
    char source[PATH_MAX + 2 * NAME_SIZE];
    char refusal[FERRY_WHY_SIZE]; /* empty unless a value was given and is wrong */
};

static void describe(const struct site *site, size_t table_index, const struct ferry_option *option,
                     struct entry *entry)
{
    const struct ferry_options *table = site->tables.items[table_index];
    const struct ferry_param *param = ferry_openib_decider(&site->params, table, option);
    void *settings = site->settings[table_index];

    *entry = (struct entry){.source = "the default"};
    option_name(table, option, entry->name, sizeof(entry->name));
    if (param && ferry_option_set(option, settings, param->value, entry->refusal)) {
        bool is_own = strcmp(param->name, entry->name) == 0;

        snprintf(entry->source, sizeof(entry->source), "%s%s%s", is_own ? "" : param->name,
                 is_own ? "" : " in ", param->source);
    }
    ferry_option_show(option, settings, entry->value, sizeof(entry->value));
}

static void show_as_json(struct outline *outline, const struct entry *entry,
                         const struct ferry_option *option)
{
    outline_begin_group(outline, NULL);
    outline_text(outline, "name", entry->name);
    outline_text(outline, "value", entry->value);
    outline_text(outline, "source", entry->source);
    outline_text(outline, "default", option->fallback);
    outline_text(outline, "refused", *entry->refusal ? entry->refusal : NULL);
    outline_text(outline, "help", option->help);
    outline_end_group(outline);
}

/* The text is a valid parameter file. */
static void show_as_text(const struct entry *entry, const struct ferry_option *option)
{
    printf("# %s\n# From %s.\n", option->help, entry->source);
    if (*entry->refusal)
        printf("# Ignored: %s.\n", entry->refusal);
    printf("%s =%s%s\n\n", entry->name, *entry->value ? " " : "", entry->value);
}

void show_params(const struct site *site, struct outline *outline)
{
    struct entry entry;

    if (outline->is_json)
        outline_begin_list(outline, "params");
    for (size_t table = 0; table < site->tables.count; table++) {
        for (size_t row = 0; row < site->tables.items[table]->count; row++) {
            const struct ferry_option *option = &site->tables.items[table]->rows[row];

            describe(site, table, option, &entry);
            if (outline->is_json)
                show_as_json(outline, &entry, option);
            else
                show_as_text(&entry, option);
        }
    }
    if (outline->is_json)
        outline_end_list(outline);
}
