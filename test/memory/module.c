/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/memory/module.h"

#include "test/memory/routes.h"

#include <sys/mman.h>

struct registration {
    mca_rcache_base_registration_t super;
    uint64_t number;
};

static uint64_t pins, unpins;

static int pin(FERRY_UNUSED void *context, void *start, size_t length,
               mca_rcache_base_registration_t *registration)
{
    expect(registration->base == start && registration->bound == registration->base + length - 1,
           "the bounds");
    ((struct registration *)registration)->number = ++pins;
    return OPAL_SUCCESS;
}

static int unpin(FERRY_UNUSED void *context, mca_rcache_base_registration_t *registration)
{
    expect(((struct registration *)registration)->number > 0, "a registration that was made");
    unpins++;
    return OPAL_SUCCESS;
}

mca_rcache_base_module_t *module_open(const char *cache_name)
{
    mca_rcache_base_resources_t resources = {(char *)cache_name, NULL, sizeof(struct registration), pin,
                                             unpin};
    mca_rcache_base_module_t *module = mca_rcache_base_module_create("ferry", NULL, &resources);
    expect(module && ferry_rcache_of(module), "ferry's rcache");
    ferry_rcache_of(module)->set_limits(module, &(struct ferry_rcache_limits){.on_demand = true});
    return module;
}

bool module_hits(mca_rcache_base_module_t *module, void *start, size_t length)
{
    mca_rcache_base_registration_t *registration;
    uint64_t before = pins;
    expect_equal(
        module->rcache_register(module, start, length, 0, MCA_RCACHE_ACCESS_REMOTE_READ, &registration),
        OPAL_SUCCESS, "the status of registering");
    module->rcache_deregister(module, registration);
    return pins == before;
}

bool module_has_userfaultfd(mca_rcache_base_module_t *module)
{
    char text[256];
    ferry_rcache_of(module)->describe(module, text, sizeof text);
    return strstr(text, "userfaultfd");
}

static void check_without_resources(char *buffer)
{
    mca_rcache_base_registration_t *made, *found;
    mca_rcache_base_module_t *module = mca_rcache_base_module_create("ferry", NULL, NULL);
    expect(module, "a module without resources");
    expect_equal(module->rcache_register(module, buffer, MIB, 0, 0, &made), OPAL_SUCCESS, "the status");
    module->rcache_find(module, buffer + 5, 5, &found);
    expect(found == made, "to find the registration");
    module->rcache_deregister(module, found);
    expect(!module->rcache_evict(module), "a busy registration to stay");
    module->rcache_deregister(module, made);
    expect(module->rcache_evict(module), "an idle registration to go");
    expect_equal(module->rcache_register(module, buffer, 0, 0, 0, &made), OPAL_ERR_BAD_PARAM,
                 "an empty range's status");
    mca_rcache_base_module_destroy(module);
}

static void check_sharing(char *buffer)
{
    mca_rcache_base_module_t *first = module_open("one"), *second = module_open("one"),
                             *other = module_open("two");
    expect(!module_hits(first, buffer, MIB) && module_hits(second, buffer, MIB),
           "one name to mean one cache");
    expect(!module_hits(other, buffer, MIB), "another name to mean another");
    expect(read_counter("rcache_ferry_pinned_bytes") == 2 * MIB, "both to be counted");
    mca_rcache_base_module_destroy(first);
    expect(module_hits(second, buffer, MIB), "the cache to outlive its first module");
    mca_rcache_base_module_destroy(second);
    mca_rcache_base_module_destroy(other);
}

static void check_limits_and_bypass(char *buffer)
{
    mca_rcache_base_registration_t *registration;
    mca_rcache_base_module_t *module = module_open("limited");
    uint64_t evictions = read_counter("rcache_ferry_evictions"), misses = read_counter("rcache_ferry_misses");
    ferry_rcache_of(module)->set_limits(module, &(struct ferry_rcache_limits){.most_pins = 1});
    module_hits(module, buffer, 1);
    module_hits(module, buffer + MIB - 1, 1);
    expect(read_counter("rcache_ferry_evictions") == evictions + 1, "an eviction");
    expect(read_counter("rcache_ferry_misses") == misses + 2, "two misses");
    module->rcache_register(module, buffer, 1, MCA_RCACHE_FLAGS_CACHE_BYPASS, 0, &registration);
    module->rcache_deregister(module, registration);
    expect(pins == unpins, "a bypassing registration to go at once");
    mca_rcache_base_module_destroy(module);
}

void case_module(void)
{
    char *buffer = map_private(MIB);
    check_without_resources(buffer);
    check_sharing(buffer);
    check_limits_and_bypass(buffer);
    expect(pins == unpins, "everything to be unpinned");
    munmap(buffer, MIB);
}

static void follow(mca_rcache_base_module_t *module, const struct release_route *route, enum watching how)
{
    for (int attempt = 0; attempt < ROUTE_ATTEMPTS; attempt++) {
        char *buffer = route->obtain();
        module_hits(module, buffer, ROUTE_SIZE);
        route_check_reuse(route, how, module_hits(module, buffer, ROUTE_SIZE));
        if (!route->replace(buffer, route->traits & ROUTE_RAW))
            continue;
        if (module_hits(module, buffer, ROUTE_SIZE) != (how == WATCHING_BLIND))
            fail("%s: the release was %s", route->name, how == WATCHING_BLIND ? "noticed" : "missed");
        return;
    }
    fail("%s: the pages could not be replaced", route->name);
}

void case_module_routes(void)
{
    enum watching how = watching;
    mca_rcache_base_module_t *module = module_open("routes");
    if (how == WATCHING_ALL && !module_has_userfaultfd(module)) {
        job.skipped = "userfaultfd is denied here, so only the routes that the hooks see were tried";
        how = WATCHING_HOOKS;
    }
    for (size_t i = 0; i < release_route_count; i++)
        if (route_is_tried(&release_routes[i], how))
            follow(module, &release_routes[i], how);
    mca_rcache_base_module_destroy(module);
}

void case_module_unpinned(void)
{
    char *buffer = map_private(MIB);
    mca_rcache_base_module_t *module = module_open("unpinned");
    expect(!module_hits(module, buffer, MIB) && pins == unpins, "nothing to stay pinned");
    mca_rcache_base_module_destroy(module);
    munmap(buffer, MIB);
}
