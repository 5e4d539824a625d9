/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing adapters from the DAT registry. */
#include "btl/dat/rail.h"
#include "opal/base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ferry_dat {
    struct ferry_dat_rail *rails[FERRY_MAX_RAILS];
    unsigned rail_count;
};

struct registry {
    DAT_PROVIDER_INFO *entries;
    DAT_COUNT count;
};

/* One pass over the registry. */
struct choice {
    const struct ferry_dat_plan *plan;
    const char *include, *exclude;
    struct ferry_dat_library library;
    struct ferry_dat *dat;
    void (*visit)(void *context, const struct ferry_dat_finding *finding);
    void *context;
    bool has_excluded;
    char
        trouble[FERRY_WHY_SIZE]; /* the first failure of an adapter that is usable or was asked for by name */
    char idle[FERRY_WHY_SIZE];   /* the first that exists and is of no use, such as a port without a cable */
};

static const char *registry_name(void)
{
    const char *path = getenv("DAT_OVERRIDE");
    return path ? path : "dat.conf";
}

/* libdat passes over lines that it cannot parse, so a malformed registry looks like an empty one. */
static bool blame_registry(char *why)
{
    const char *path = getenv("DAT_OVERRIDE");
    if (path && access(path, R_OK))
        return ferry_because(why, "cannot read the DAT registry %.120s: %s. Correct DAT_OVERRIDE", path,
                             strerror(errno));
    return ferry_because(why,
                         "the DAT registry %.100s is empty or malformed. Add a line of eight fields for the "
                         "adapter (see dat.conf(5)), or name another file in DAT_OVERRIDE",
                         registry_name());
}

static bool read_registry(const struct ferry_dat_library *library, struct registry *registry, char *why)
{
    DAT_COUNT count = 0;
    /* With no room this fails, and gives the count. */
    library->registry_list_providers(0, &count, NULL);
    if (count <= 0)
        return blame_registry(why);
    registry->entries = calloc((size_t)count, sizeof *registry->entries);
    DAT_PROVIDER_INFO **places = calloc((size_t)count, sizeof *places);
    DAT_RETURN status = DAT_INSUFFICIENT_RESOURCES;
    if (registry->entries && places) {
        for (DAT_COUNT at = 0; at < count; at++)
            places[at] = &registry->entries[at];
        status = library->registry_list_providers(count, &registry->count, places);
    }
    free(places);
    return status == DAT_SUCCESS || ferry_dat_blame(library, "dat_registry_list_providers", status, why);
}

static bool has_items(const char *list)
{
    struct ferry_text rest = ferry_text_of(list), item;
    return ferry_text_next(&rest, ',', &item);
}

static bool is_wanted(struct choice *choice, const DAT_PROVIDER_INFO *entry, char *why)
{
    if (has_items(choice->include) && !ferry_text_lists(choice->include, entry->ia_name))
        return ferry_because(why, "not in btl_ferry_if_include");
    if (ferry_text_lists(choice->exclude, entry->ia_name)) {
        choice->has_excluded = true;
        return ferry_because(why, "in btl_ferry_if_exclude");
    }
    if (choice->dat->rail_count == FERRY_MAX_RAILS)
        return ferry_because(why, "%d adapters are in use already", FERRY_MAX_RAILS);
    return true;
}

/* The stock registry names each port once for each provider. */
static bool is_new_hardware(const struct choice *choice, const struct ferry_dat_rail *rail, char *why)
{
    for (unsigned at = 0; at < choice->dat->rail_count && !has_items(choice->include); at++) {
        const struct ferry_dat_rail *other = choice->dat->rails[at];
        if (strcmp(other->hardware, rail->hardware) == 0)
            return ferry_because(why, "%s is in use as %s", rail->hardware, other->rail.name);
    }
    return true;
}

static void keep_first(char *kept, const char *name, const char *why)
{
    if (!kept[0])
        ferry_because(kept, "cannot use the DAT adapter %.47s: %s", name, why);
}

static struct ferry_dat_rail *open_entry(struct choice *choice, DAT_PROVIDER_INFO *entry, char *why)
{
    if (!is_wanted(choice, entry, why))
        return NULL;
    bool is_present;
    struct ferry_dat_rail *rail = ferry_dat_probe(&choice->library, entry, choice->plan, &is_present, why);
    if (!rail) {
        if (has_items(choice->include))
            keep_first(choice->trouble, entry->ia_name, why);
        else if (is_present)
            keep_first(choice->idle, entry->ia_name, why);
        return NULL;
    }
    if (is_new_hardware(choice, rail, why)) {
        if (ferry_dat_start(rail, choice->plan, why))
            return rail;
        keep_first(choice->trouble, entry->ia_name, why);
    }
    ferry_dat_free_rail(rail);
    return NULL;
}

static void describe(const struct ferry_dat_rail *rail, char *text)
{
    const struct ferry_dat_address *address = &rail->address;
    char host[INET_ADDRSTRLEN] = "opaque";
    if (address->socket.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->socket.v4.sin_addr, host, sizeof host);
    snprintf(text, FERRY_WHY_SIZE, "%s, provider %s, address %s, port %u, %s, atomics %s", rail->hardware,
             address->provider[0] ? address->provider : "unnamed", host, ferry_le16(address->port),
             rail->shared.handle ? "a shared receive queue" : "a receive queue for each peer",
             rail->rail.has_atomics ? "in the adapter" : "by message");
}

static void consider(struct choice *choice, DAT_PROVIDER_INFO *entry)
{
    char verdict[FERRY_WHY_SIZE];
    struct ferry_dat_rail *rail = open_entry(choice, entry, verdict);
    if (rail) {
        choice->dat->rails[choice->dat->rail_count++] = rail;
        describe(rail, verdict);
    }
    ferry_log(&choice->plan->log, FERRY_DETAIL, "DAT adapter %s is %s: %s", entry->ia_name,
              rail ? "used" : "skipped", verdict);
    if (choice->visit)
        choice->visit(choice->context, &(struct ferry_dat_finding){entry->ia_name, rail != NULL, verdict});
}

static bool is_registered(const struct registry *registry, struct ferry_text name)
{
    for (DAT_COUNT at = 0; at < registry->count; at++)
        if (ferry_text_is(name, registry->entries[at].ia_name))
            return true;
    return false;
}

static void check_included_names(struct choice *choice, const struct registry *registry)
{
    struct ferry_text rest = ferry_text_of(choice->include), name;
    while (!choice->trouble[0] && ferry_text_next(&rest, ',', &name))
        if (!is_registered(registry, name))
            ferry_because(choice->trouble,
                          "btl_ferry_if_include names \"%.*s\", which is not in the DAT registry "
                          "%.100s. Use the first field of an entry, such as %.47s",
                          FERRY_TEXT_ARGUMENTS(name), registry_name(), registry->entries[0].ia_name);
}

static bool conclude(const struct choice *choice, const struct registry *registry, char *why)
{
    if (choice->dat->rail_count) {
        if (choice->trouble[0])
            ferry_log(&choice->plan->log, FERRY_NOTICE, "%s", choice->trouble);
        return true;
    }
    if (choice->trouble[0] || choice->idle[0])
        return ferry_because(why, "%s", choice->trouble[0] ? choice->trouble : choice->idle);
    if (choice->has_excluded)
        return ferry_because(why,
                             "btl_ferry_if_exclude leaves no usable adapter in the DAT registry %.100s. "
                             "Exclude fewer",
                             registry_name());
    return ferry_because(
        why,
        "no entry of the DAT registry %.100s (it has %d) names a device on this host. Add one "
        "that does; ferry_info shows why each was skipped",
        registry_name(), registry->count);
}

static struct ferry_dat *choose(struct choice *choice, char *why)
{
    const struct ferry_dat_plan *plan = choice->plan;
    choice->include = plan->if_include ? plan->if_include : "";
    choice->exclude = plan->if_exclude ? plan->if_exclude : "";
    if (!(choice->dat = calloc(1, sizeof *choice->dat))) {
        ferry_because(why, "there is no memory to open DAT");
        return NULL;
    }
    struct registry registry = {0};
    bool is_open = false;
    if (ferry_dat_load(&choice->library, plan->settings->dat_library, why) &&
        read_registry(&choice->library, &registry, why)) {
        check_included_names(choice, &registry);
        for (DAT_COUNT at = 0; at < registry.count; at++)
            consider(choice, &registry.entries[at]);
        is_open = conclude(choice, &registry, why);
    }
    free(registry.entries);
    if (is_open)
        return choice->dat;
    free(choice->dat);
    return NULL;
}

struct ferry_dat *ferry_dat_open(const struct ferry_dat_plan *plan, char *why)
{
    return choose(&(struct choice){.plan = plan}, why);
}

bool ferry_dat_survey(const struct ferry_dat_plan *plan,
                      void (*visit)(void *context, const struct ferry_dat_finding *finding), void *context,
                      char *why)
{
    struct ferry_dat *dat = choose(&(struct choice){.plan = plan, .visit = visit, .context = context}, why);
    if (!dat)
        return false;
    ferry_dat_close(dat);
    return true;
}

unsigned ferry_dat_rails(struct ferry_dat *dat, struct ferry_rail **rails)
{
    for (unsigned at = 0; at < dat->rail_count; at++)
        rails[at] = &dat->rails[at]->rail;
    return dat->rail_count;
}

void ferry_dat_close(struct ferry_dat *dat)
{
    while (dat->rail_count)
        ferry_dat_free_rail(dat->rails[--dat->rail_count]);
    free(dat);
}
