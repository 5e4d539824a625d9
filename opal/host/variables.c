/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/variables.h"

#include "opal/host/log.h"
#include "opal/host/openib.h"

#include "opal/mca/base/mca_base_pvar.h"
#include "opal/mca/base/mca_base_var.h"

#include <stdio.h>
#include <string.h>

enum { MOST_OPTIONS = 192, MOST_COUNTERS = 128, NAME_SIZE = 128 };

/* Open MPI keeps pointers to these, and may register a component more than once. */
static struct text_slot {
    const struct ferry_option *option;
    char *text;
} text_slots[MOST_OPTIONS];

static struct counter_slot {
    const struct ferry_counter *row;
    const char *prefix;
    const void *values;
    uint64_t (*read)(size_t offset);
} counter_slots[MOST_COUNTERS];

/* Returns the variable's index, or a negative number. */
static int find_variable(const char *name, mca_base_var_type_t type)
{
    int index;
    const mca_base_var_t *variable;
    if (mca_base_var_find_by_name(name, &index) != OPAL_SUCCESS ||
        mca_base_var_get(index, &variable) != OPAL_SUCCESS)
        return -1;
    return variable->mbv_type == type ? index : -1;
}

/* Returns where the value is kept, or NULL. */
static const void *value_of(int index, mca_base_var_source_t *source)
{
    const void *value = NULL;
    return index >= 0 && mca_base_var_get_value(index, (void *)&value, source, NULL) == OPAL_SUCCESS ? value
                                                                                                     : NULL;
}

const char *ferry_host_text_variable(const char *name, const char *otherwise)
{
    const char *const *text =
        (const char *const *)value_of(find_variable(name, MCA_BASE_VAR_TYPE_STRING), NULL);
    return text && *text ? *text : otherwise;
}

bool ferry_host_flag_variable(const char *name, bool otherwise)
{
    const bool *flag = value_of(find_variable(name, MCA_BASE_VAR_TYPE_BOOL), NULL);
    return flag ? *flag : otherwise;
}

void ferry_host_prefer_flag(const char *name, bool value)
{
    mca_base_var_source_t source;
    int index = find_variable(name, MCA_BASE_VAR_TYPE_BOOL);
    if (value_of(index, &source) && source == MCA_BASE_VAR_SOURCE_DEFAULT)
        mca_base_var_set_value(index, &value, sizeof value, MCA_BASE_VAR_SOURCE_SET, NULL);
}

static char **text_slot_of(const struct ferry_option *option)
{
    for (struct text_slot *slot = text_slots; slot < text_slots + MOST_OPTIONS; slot++)
        if (!slot->option || slot->option == option) {
            slot->option = option;
            return &slot->text;
        }
    return NULL;
}

static void register_option(const mca_base_component_t *component, const struct ferry_option *option,
                            const struct ferry_param *openib, void *settings)
{
    char why[FERRY_WHY_SIZE], **text = text_slot_of(option);
    mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
    if (!text)
        return;
    *text = openib ? openib->value : (char *)option->fallback; /* which Open MPI replaces with a copy */
    int index =
        mca_base_component_var_register(component, option->name, option->help, MCA_BASE_VAR_TYPE_STRING, NULL,
                                        0, 0, OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_READONLY, (void *)text);
    if (!value_of(index, &source) || ferry_option_set(option, settings, *text, why))
        return;
    if (openib && source == MCA_BASE_VAR_SOURCE_DEFAULT)
        ferry_log(&ferry_host_log, FERRY_NOTICE, "%s, set in %s: %s; using the default, '%s'", openib->name,
                  openib->source, why, option->fallback);
    else
        ferry_log(&ferry_host_log, FERRY_NOTICE, "%s_ferry_%s: %s; using the default, '%s'",
                  component->mca_type_name, option->name, why, option->fallback);
}

/* The files that mpirun's --tune names come before the usual ones. */
static void read_params(struct ferry_params *params)
{
    char files[FERRY_MESSAGE_SIZE * 8];
    snprintf(files, sizeof files, "%s,%s", ferry_host_text_variable("mca_base_envar_file_prefix", ""),
             ferry_host_text_variable("mca_base_param_files", ""));
    ferry_params_read(params, ferry_host_text_variable("mca_base_override_param_file", NULL), files);
}

void ferry_host_register_options(const mca_base_component_t *component, const struct ferry_options *options,
                                 void *settings)
{
    struct ferry_params params;
    read_params(&params);
    ferry_options_reset(options, settings);
    for (size_t i = 0; i < options->count; i++)
        register_option(component, &options->rows[i], ferry_openib_find(&params, &options->rows[i]),
                        settings);
    ferry_params_release(&params);
}

void ferry_host_notice_unknown_names(const mca_base_component_t *component)
{
    char prefix[NAME_SIZE];
    struct ferry_params params;
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "%s_ferry_", component->mca_type_name);
    read_params(&params);
    for (size_t i = 0; i < params.count; i++) {
        const struct ferry_param *param = &params.items[i];
        if (!strncasecmp(param->name, prefix, length) &&
            find_variable(param->name, MCA_BASE_VAR_TYPE_STRING) < 0)
            ferry_log(
                &ferry_host_log, FERRY_NOTICE,
                "%s, set in %s, is no option of ferry's, and is ignored: ferry_info --params lists them",
                param->name, param->source);
    }
    ferry_params_release(&params);
}

static int read_counter(const struct mca_base_pvar_t *variable, void *value, FERRY_UNUSED void *object)
{
    const struct counter_slot *slot = variable->ctx;
    uint64_t count;
    if (slot->read)
        count = slot->read(slot->row->offset);
    else
        memcpy(&count, (const char *)slot->values + slot->row->offset, sizeof count);
    *(unsigned long long *)value = count;
    return OPAL_SUCCESS;
}

static struct counter_slot *counter_slot_of(const struct ferry_counter *row, const char *prefix)
{
    for (struct counter_slot *slot = counter_slots; slot < counter_slots + MOST_COUNTERS; slot++)
        if (!slot->row || (slot->row == row && !strcmp(slot->prefix, prefix)))
            return slot;
    return NULL;
}

/* MPI_T reads a counter as its growth since the handle was made, and a size as it stands. */
static int class_of(const struct ferry_counter *row)
{
    return strstr(row->name, "pinned") ? MCA_BASE_PVAR_CLASS_SIZE : MCA_BASE_PVAR_CLASS_COUNTER;
}

static void register_rows(const mca_base_component_t *component, const struct ferry_counters *counters,
                          struct counter_slot source)
{
    char name[NAME_SIZE];
    for (const struct ferry_counter *row = counters->rows; row < counters->rows + counters->count; row++) {
        struct counter_slot *slot = counter_slot_of(row, source.prefix);
        if (!slot)
            return;
        *slot = source;
        slot->row = row;
        snprintf(name, sizeof name, "%s%s", source.prefix, row->name);
        mca_base_component_pvar_register(
            component, name, row->help, OPAL_INFO_LVL_3, class_of(row), MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG,
            NULL, MCA_BASE_VAR_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
            read_counter, NULL, NULL, slot);
    }
}

void ferry_host_register_counters(const mca_base_component_t *component, const char *prefix,
                                  const struct ferry_counters *counters, const void *values)
{
    register_rows(component, counters, (struct counter_slot){.prefix = prefix, .values = values});
}

void ferry_host_register_gathered(const mca_base_component_t *component, const char *prefix,
                                  const struct ferry_counters *counters, uint64_t (*read)(size_t offset))
{
    register_rows(component, counters, (struct counter_slot){.prefix = prefix, .read = read});
}
