/* SPDX-License-Identifier: BSD-3-Clause */
/* Each port starts as chosen, and each step may reject it. */
#include "btl/verbs/choice.h"
#include "btl/verbs/device_file.h"
#include "btl/verbs/filter.h"
#include "btl/verbs/probe.h"

#include <stdlib.h>
#include <string.h>

static bool check_pair(const char *name, const char *include, const char *exclude, char *why)
{
    return !*include || !*exclude ||
           ferry_because(why, "btl_ferry_%s_include and btl_ferry_%s_exclude are both set; keep one", name,
                         name);
}

static bool check_settings(const struct ferry_verbs_settings *settings, char *why)
{
    return check_pair("if", settings->if_include, settings->if_exclude, why) &&
           check_pair("ipaddr", settings->ipaddr_include, settings->ipaddr_exclude, why) &&
           check_pair("cpc", settings->cpc_include, settings->cpc_exclude, why);
}

static void warn_of_strangers(const struct ferry_verbs_survey *survey, const char *option, const char *list,
                              const struct ferry_log *log)
{
    struct ferry_text rest = ferry_text_of(list), item;
    while (ferry_text_next(&rest, ',', &item)) {
        bool exists = false;
        for (unsigned i = 0; i < survey->port_count; i++)
            exists |= ferry_item_names_port(item, &survey->ports[i]);
        if (!exists)
            ferry_log(
                log, FERRY_NOTICE,
                "btl_ferry_%s names '%.*s', which this host lacks; ferry_info lists its ports, such as %s",
                option, FERRY_TEXT_ARGUMENTS(item), survey->ports[0].name);
    }
}

static bool choose_addresses(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings)
{
    size_t count;
    struct ferry_interface *all = ferry_system_interfaces(&count), *own = calloc(count + 1, sizeof *own);
    bool has_memory = own;
    for (unsigned i = 0; has_memory && i < survey->port_count; i++) {
        struct ferry_verbs_port *port = &survey->ports[i];
        if (port->verdict == FERRY_PORT_CHOSEN &&
            ferry_port_choose_ip(port, settings, own, ferry_probe_addresses(port, all, count, own)))
            ferry_port_check_managers(port, settings);
    }
    free(own);
    free(all);
    return has_memory;
}

/* Settings beat the files. */
static void set_limits(struct ferry_verbs_port *port, const struct ferry_verbs_settings *settings,
                       struct ferry_device_params params)
{
    struct ferry_text typed = ferry_text_of(settings->mtu);
    int mtu = ferry_parse_mtu(ferry_text_cut(&typed, ','));
    if (mtu <= 0)
        mtu = params.mtu > 0 ? params.mtu : IBV_MTU_4096;
    port->mtu = (enum ibv_mtu)FERRY_MAX(IBV_MTU_256, FERRY_MIN(mtu, (int)port->attributes.active_mtu));
    port->inline_limit =
        settings->max_inline_data >= 0 ? (int)settings->max_inline_data : params.max_inline_data;
    if (params.ignore_device > 0 && port->verdict == FERRY_PORT_CHOSEN)
        ferry_port_reject(port, FERRY_PORT_EXCLUDED, "a device file says ignore_device");
}

/* Loading the topology is slow, and decides nothing while all ports are on one node. */
static void measure_distances(struct ferry_verbs_survey *survey, const cpu_set_t *cpus)
{
    for (unsigned i = 1; i < survey->port_count; i++) {
        if (survey->ports[i].numa_node != survey->ports[0].numa_node) {
            ferry_system_distances(cpus, survey->ports, survey->port_count);
            return;
        }
    }
}

static void take_advice(struct ferry_verbs_survey *survey, const struct ferry_device_entry *entry)
{
    const struct ibv_device_attr *best = &survey->ports[0].device;
    while (entry->vendor != best->vendor_id || entry->part != best->vendor_part_id)
        entry++;
    struct ferry_device_params params = ferry_device_entry_params(entry);
    memcpy(survey->receive_queues, params.receive_queues, sizeof survey->receive_queues);
    survey->use_eager_rdma = params.use_eager_rdma;
}

static bool choose(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings,
                   const struct ferry_log *log)
{
    struct ferry_device_entry *entries = calloc(survey->port_count, sizeof *entries);
    if (!entries)
        return false;
    for (unsigned i = 0; i < survey->port_count; i++)
        ferry_device_entry_init(&entries[i], survey->ports[i].device.vendor_id,
                                survey->ports[i].device.vendor_part_id);
    ferry_device_files_read(settings->device_param_files, entries, survey->port_count, log);
    for (unsigned i = 0; i < survey->port_count; i++)
        set_limits(&survey->ports[i], settings, ferry_device_entry_params(&entries[i]));
    ferry_survey_choose(survey, settings);
    take_advice(survey, entries);
    free(entries);
    return true;
}

static bool take_survey(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings,
                        const cpu_set_t *cpus, const struct ferry_log *log)
{
    if (!ferry_probe_ports(survey, settings))
        return false;
    if (!survey->port_count)
        return true;
    if (settings->warn_nonexistent_if) {
        warn_of_strangers(survey, "if_include", settings->if_include, log);
        warn_of_strangers(survey, "if_exclude", settings->if_exclude, log);
    }
    if (cpus && !settings->ignore_locality)
        measure_distances(survey, cpus);
    return choose_addresses(survey, settings) && choose(survey, settings, log);
}

bool ferry_verbs_survey(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings,
                        const cpu_set_t *cpus, const struct ferry_log *log)
{
    *survey = (struct ferry_verbs_survey){.use_eager_rdma = -1};
    if (check_settings(settings, survey->why) &&
        (take_survey(survey, settings, cpus, log) ||
         ferry_because(survey->why, "out of memory while listing the RDMA devices")))
        return true;
    ferry_log(log, FERRY_ERROR, "%s", survey->why);
    return false;
}

void ferry_verbs_survey_release(struct ferry_verbs_survey *survey)
{
    for (unsigned i = 0; i < survey->port_count; i++)
        free(survey->ports[i].gids);
    free(survey->ports);
    survey->ports = NULL;
    survey->port_count = survey->chosen_count = 0;
}
