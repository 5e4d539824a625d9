/* SPDX-License-Identifier: BSD-3-Clause */
/* The distances that the other programs take from a stand-in, here from hwloc on a made-up host. */
#include "btl/verbs/system.h"
#include "test/unit/unit.h"

static void a_port_is_near_to_the_processors_of_its_node(void **state)
{
    struct ferry_verbs_port ports[] = {
        {.numa_node = 0}, {.numa_node = 1}, {.numa_node = -1}, {.numa_node = 7}};
    cpu_set_t cpus;

    setenv("HWLOC_SYNTHETIC", "package:2 numanode:1 core:2 pu:1", 1);
    CPU_ZERO(&cpus);
    CPU_SET(3, &cpus);
    ferry_system_distances(&cpus, ports, FERRY_COUNT_OF(ports));
    assert_int_equal(ports[0].distance, 20);
    assert_int_equal(ports[1].distance, 10);
    assert_int_equal(ports[2].distance, 0);
    assert_int_equal(ports[3].distance, 0);

    CPU_SET(0, &cpus);
    ferry_system_distances(&cpus, ports, FERRY_COUNT_OF(ports));
    assert_int_equal(ports[0].distance, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_port_is_near_to_the_processors_of_its_node)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
