/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings that are wrong, misspelt or no longer do anything. */
#include "tools/info/check.h"

#include "btl/mca/settings.h"
#include "mpool/hints.h"
#include "opal/host/openib.h"
#include "rcache/settings.h"

#include <string.h>

/* Returns whether the value is in force. */
static bool check_value(struct checker *checker, const struct ferry_option *option, void *settings,
                        const struct ferry_param *param)
{
    char text[FERRY_WHY_SIZE];

    if (!ferry_option_set(option, settings, param->value, text)) {
        finding(checker, SEVERITY_WARNING, "setting", "correct it; until then the default holds",
                "%s in %s: %s", param->name, param->source, text);
        return false;
    }
    ferry_option_show(option, settings, text, sizeof(text));
    if (ferry_option_is_clamped(option, param->value))
        finding(checker, SEVERITY_NOTE, "setting", NULL, "%s in %s: '%s' is out of range, and counts as %s",
                param->name, param->source, param->value, text);
    return true;
}

/* Returns how many settings it found. */
static unsigned check_values(struct checker *checker, size_t table_index)
{
    const struct ferry_options *table = checker->site->tables.items[table_index];
    unsigned count = 0;

    for (const struct ferry_option *option = table->rows; option < table->rows + table->count; option++) {
        const struct ferry_param *param = ferry_openib_decider(&checker->site->params, table, option);
        const struct ferry_param *old = ferry_openib_find(&checker->site->params, option);

        if (!param)
            continue;
        count += check_value(checker, option, checker->site->settings[table_index], param);
        if (old && old != param)
            finding(checker, SEVERITY_NOTE, "openib", NULL, "%s in %s does nothing: %s is set too", old->name,
                    old->source, param->name);
    }
    return count;
}

static bool is_unknown_ferry_name(const struct tables *tables, const char *name)
{
    char prefix[NAME_SIZE];

    for (size_t i = 0; i < tables->count; i++) {
        size_t length = (size_t)snprintf(prefix, sizeof(prefix), "%s_ferry_", tables->items[i]->framework);

        if (strncmp(name, prefix, length) == 0 && ferry_options_find(tables->items[i], name + length))
            return false;
    }
    return strcasestr(name, "_ferry_");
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

static void check_files(struct checker *checker)
{
    static const struct {
        const char *text, *remedy;
    } flaws[FERRY_FLAWS] = {
        [FERRY_FLAW_MARK] = {"begins with a byte-order mark, for which each rank prints errors",
                             "save the file as UTF-8 without the mark"},
        [FERRY_FLAW_CRLF] = {"ends in a carriage return, which Open MPI takes as part of its own values",
                             "save the file with Unix line ends"},
        [FERRY_FLAW_JUNK] = {"is neither a setting nor a comment", "write NAME = VALUE, in UTF-8"},
    };

    for (size_t i = 0; i < FERRY_FLAWS; i++)
        if (checker->site->params.flaws[i])
            finding(checker, SEVERITY_WARNING, "setting", flaws[i].remedy, "%s %s",
                    checker->site->params.flaws[i], flaws[i].text);
}

/* These are valid as options, and draw a message only once a job uses them. */
static void check_memory_settings(struct checker *checker)
{
    const struct ferry_btl_settings *btl = site_settings(checker->site, &ferry_btl_options);
    const struct ferry_rcache_settings *rcache = site_settings(checker->site, &ferry_rcache_options);
    struct ferry_hints hints;
    char why[FERRY_WHY_SIZE];

    if (!ferry_hints_parse(btl->mpool_hints, &hints, why))
        finding(checker, SEVERITY_WARNING, "setting", "correct btl_ferry_mpool_hints", "%s", why);
    if (rcache->watch == FERRY_WATCH_BLIND)
        finding(checker, SEVERITY_WARNING, "setting", "unset it: it is only for tests",
                "rcache_ferry_watch is blind, so freed memory will deliver wrong bytes");
}

void check_settings(struct checker *checker)
{
    const struct ferry_params *params = &checker->site->params;
    unsigned count = 0;

    check_files(checker);
    check_memory_settings(checker);
    for (size_t i = 0; i < checker->site->tables.count; i++)
        count += check_values(checker, i);
    for (size_t i = 0; i < params->count; i++)
        check_name(checker, &params->items[i]);
    if (count > 0)
        finding(checker, SEVERITY_OK, "setting", NULL, "%u in force; ferry_info --params shows which", count);
}
