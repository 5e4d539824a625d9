/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings that are wrong, misspelt or no longer do anything. */
#include "tools/info/check.h"

#include "opal/host/openib.h"

#include <string.h>

/* Returns how many settings it found. */
static unsigned check_values(struct checker *checker, size_t table_index)
{
    const struct ferry_options *table = checker->site->tables.items[table_index];
    char why[FERRY_WHY_SIZE];
    unsigned count = 0;

    for (const struct ferry_option *option = table->rows; option < table->rows + table->count; option++) {
        const struct ferry_param *param = ferry_openib_decider(&checker->site->params, table, option);
        const struct ferry_param *old = ferry_openib_find(&checker->site->params, option);

        if (param && ferry_option_set(option, checker->site->settings[table_index], param->value, why))
            count++;
        else if (param)
            finding(checker, SEVERITY_WARNING, "setting", "correct it; until then the default holds",
                    "%s in %s: %s", param->name, param->source, why);
        if (param && old && old != param)
            finding(checker, SEVERITY_NOTE, "openib", NULL, "%s in %s does nothing: %s is set too", old->name,
                    old->source, param->name);
    }
    return count;
}

static bool is_unknown_ferry_name(const struct tables *tables, const char *name)
{
    char known[NAME_SIZE];
    bool has_prefix = false;

    for (size_t i = 0; i < tables->count; i++) {
        size_t length = (size_t)snprintf(known, sizeof(known), "%s_ferry_", tables->items[i]->framework);

        if (strncasecmp(name, known, length) != 0)
            continue;
        if (strncmp(name, known, length) == 0 && ferry_options_find(tables->items[i], name + length))
            return false;
        has_prefix = true;
    }
    return has_prefix;
}

static void check_name(struct checker *checker, const struct ferry_param *param)
{
    const struct tables *tables = &checker->site->tables;
    const char *why = ferry_openib_why_dead(param, tables->items, tables->count);

    if (why)
        finding(checker, SEVERITY_NOTE, "openib", NULL, "%s in %s does nothing: %s", param->name,
                param->source, why);
    else if (is_unknown_ferry_name(tables, param->name))
        finding(checker, SEVERITY_WARNING, "setting",
                "ferry_info --params lists the names, which are in lower case",
                "%s in %s is no option of ferry's, and is ignored", param->name, param->source);
}

void check_settings(struct checker *checker)
{
    const struct ferry_params *params = &checker->site->params;
    unsigned count = 0;

    if (params->marked_file)
        finding(checker, SEVERITY_WARNING, "setting", "save the file as UTF-8 without the mark",
                "%s begins with a byte-order mark, which hides its first line from Open MPI",
                params->marked_file);
    for (size_t i = 0; i < checker->site->tables.count; i++)
        count += check_values(checker, i);
    for (size_t i = 0; i < params->count; i++)
        check_name(checker, &params->items[i]);
    if (count > 0)
        finding(checker, SEVERITY_OK, "setting", NULL, "%u in force; ferry_info --params shows which", count);
}
