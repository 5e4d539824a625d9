/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports a rank uses, and that each setting arrives in its queues. */
#include <sys/mman.h>
#include <unistd.h>

#include "btl/rdma/state.h"
#include "btl/verbs/address.h"
#include "test/model/engine/work.h"

static const struct variant infiniband = {&fabric_mlx5, "", ""}, roce = {&fabric_mlx5_roce, "", ""};

static const struct ferry_link *first_link(void)
{
    send_message(0, 1, 8);
    finish_work();
    const struct ferry_table *links = &cluster.ranks[0].engine->links;

    for (uint32_t at = 0; at <= links->mask; at++)
        if (links->entries[at].value)
            return links->entries[at].value;
    trial_fail("there is no connection");
}

static struct ibv_qp_attr first_queue_pair(void)
{
    struct ibv_qp_attr attributes;
    struct ibv_qp_init_attr creation;

    require(ibv_query_qp(first_link()->qp->send_queue, &attributes, 0, &creation) == 0);
    return attributes;
}

/* The names of the first rank's rails, or why it has none. */
static const char *open_rails(void)
{
    static char names[FERRY_WHY_SIZE];
    struct rank *rank = cluster.ranks;
    int length = 0;

    if (!rank_open(rank))
        return rank->why;
    for (unsigned at = 0; at < rank->verbs->rail_count; at++)
        length += sprintf(names + length, "%s%s", at ? " " : "", rank->verbs->rails[at]->name);
    return names;
}

/* Two InfiniBand ports in 10.1 and 10.2, a RoCE port in 10.3 and an iWARP port in 10.4. */
static void fit_every_fabric(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    static const struct fabric_adapter_spec specs[] = {{&fabric_mlx5, .ports = 2, .network = {1, 2}},
                                                       {&fabric_irdma_roce, .network = {3}},
                                                       {&fabric_cxgb4, .network = {4}}};

    *spec = specs[adapter];
}

static void create_mixed_host(const char *options)
{
    cluster_create(1, (struct layout){infiniband, .ranks = 1, .adapters = 3, .adjust = fit_every_fabric,
                                      .options = options});
}

static void settings_choose_the_rails(void **state)
{
    static const struct {
        const char *options, *outcome;
        unsigned notices;
    } cases[] = {
        {"", "mlx5_0:1 mlx5_0:2 irdma_roce_1:1 cxgb4_2:1", 0},
        {"if_include=cxgb4_2,mlx5_0:2", "mlx5_0:2 cxgb4_2:1", 0},
        {"if_exclude=mlx5_0", "irdma_roce_1:1 cxgb4_2:1", 0},
        {"if_include=mlx5_0:1,mlx5_9", "mlx5_0:1", 1},
        {"if_include=mlx5_0:1,mlx5_9 warn_nonexistent_if=0", "mlx5_0:1", 0},
        {"ipaddr_include=10.2.0.0/15", "mlx5_0:2 irdma_roce_1:1", 0},
        {"ipaddr_exclude=10.1.0.0/16,10.3.0.0/16", "mlx5_0:2 cxgb4_2:1", 0},
        {"device_type=infiniband", "mlx5_0:1 mlx5_0:2 irdma_roce_1:1", 0},
        {"device_type=roce", "irdma_roce_1:1", 0},
        {"device_type=iw", "cxgb4_2:1", 0},
        {"max_btls=1", "mlx5_0:1", 0},
        {"cpc_exclude=rdmacm,socket", "mlx5_0:1 mlx5_0:2 irdma_roce_1:1", 0},
        {"ipaddr_include=192.0.2.0/24", "cxgb4_2:1: btl_ferry_ipaddr_include leaves it no address", 0},
        {"device_type=roce gid_index=6",
         "irdma_roce_1:1: it has no GID at index 6; unset btl_ferry_gid_index, or see ferry_info", 0},
        {"if_include=mlx5_0 pkey=0x77", "mlx5_0:1: it is not in partition 0x77; check btl_ferry_pkey", 0},
    };

    for (size_t at = 0; at < COUNT(cases); at++) {
        create_mixed_host(cases[at].options);
        assert_string_equal(open_rails(), cases[at].outcome);
        require(log_count(FERRY_NOTICE) == cases[at].notices && log_count(FERRY_ERROR) == 0);
        cluster_stop();
    }
}

static void including_and_excluding_at_once_is_one_error(void **state)
{
    static const char *const options[] = {"if_include=mlx5_0 if_exclude=cxgb4_2",
                                          "cpc_include=udcm cpc_exclude=socket",
                                          "ipaddr_include=10.1.0.0/16 ipaddr_exclude=10.2.0.0/16"};

    for (size_t at = 0; at < COUNT(options); at++) {
        create_mixed_host(options[at]);
        require(!rank_open(cluster.ranks));
        require(log_count(FERRY_ERROR) == 1 && log_mentions(FERRY_ERROR, "are both set"));
        cluster_stop();
    }
}

static void the_nearest_device_comes_first(void **state)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    for (int ignores = 0; ignores <= 1; ignores++) {
        cluster_create(1, (struct layout){infiniband, .ranks = 1, .adapters = 2,
                                          .options = ignores ? "ignore_locality=1" : ""});
        cluster.ranks->cpus = &cpus;
        assert_string_equal(open_rails(), ignores ? "mlx5_0:1 mlx5_1:1" : "mlx5_1:1 mlx5_0:1");
        require(cluster.ranks->verbs->rails[1]->is_near == ignores);
        cluster_stop();
    }
}

static void add_management_port(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    if (adapter)
        spec->profile = &fabric_irdma_roce;
    spec->no_ip = !adapter;
}

static void infiniband_without_ipoib_beats_the_ethernet_beside_it(void **state)
{
    cluster_start(1, (struct layout){infiniband, .ranks = 2, .adapters = 2, .adjust = add_management_port});
    assert_string_equal(first_link()->port->rail->name, "mlx5_0:1");
    finish_cleanly();
}

/* As on Omni-Path, only the host that may manage the fabric is a full member of the default partition. */
static void manage_from_first_host(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->second_pkey_first = true;
    spec->limited_default = host > 0;
}

static void a_managing_host_takes_the_same_partition_as_the_rest(void **state)
{
    cluster_start(1, (struct layout){infiniband, .ranks = 2, .adjust = manage_from_first_host});
    first_link();
    finish_cleanly();
}

static void give_own_subnet(unsigned host, unsigned adapter, struct fabric_adapter_spec *spec)
{
    spec->network[0] = (uint8_t)(1 + host);
}

static void different_subnets_are_paired_if_either_end_allows(void **state)
{
    char why[FERRY_WHY_SIZE];

    cluster_create(1, (struct layout){infiniband, .ranks = 3, .adjust = give_own_subnet});
    rank_set(&cluster.ranks[2], "allow_different_subnets=1");
    cluster_open();
    require(!ferry_rdma_reaches(cluster.ranks[0].engine, 1, why) && strstr(why, "allow_different_subnets"));
    require(ferry_rdma_reaches(cluster.ranks[0].engine, 2, why) &&
            ferry_rdma_reaches(cluster.ranks[2].engine, 0, why));
    cluster_stop();
}

static void with_path_settings(uint64_t seed)
{
    enum fabric_wire wire = variant_of(seed).profile->wire;

    if (wire == FABRIC_IWARP)
        return;
    cluster_create(seed, (struct layout){
                             variant_of(seed), .ranks = 2,
                             .options = "ib_service_level=9 traffic_class=104 ib_timeout=14 ib_retry_count=3 "
                                        "ib_min_rnr_timer=5 max_inline_data=0"});
    rank_set(&cluster.ranks[1], "mtu=512 read_depth=6");
    cluster_open();
    struct ibv_qp_attr queue = first_queue_pair();

    require(queue.path_mtu == IBV_MTU_512 && queue.max_rd_atomic == 4 && queue.cap.max_inline_data == 0);
    require(queue.timeout == 14 && queue.retry_cnt == 3);
    require(queue.min_rnr_timer == 5 || variant_of(seed).queues[0] == 'X');
    require(queue.ah_attr.sl == (wire == FABRIC_ROCE ? 7 : 9));
    require(queue.ah_attr.grh.traffic_class == 104 || wire != FABRIC_ROCE);
    finish_cleanly();
}

static void path_settings_reach_the_queue_pair(void **state)
{
    run_seeds(with_path_settings, VARIANTS, 1000);
}

static void a_gid_index_overrides_the_choice(void **state)
{
    char why[FERRY_WHY_SIZE];

    cluster_create(1, (struct layout){roce, .ranks = 3, .options = "gid_index=1"});
    rank_set(&cluster.ranks[2], "gid_index=-1");
    cluster_open();
    require(first_queue_pair().ah_attr.grh.sgid_index == 1);
    require(!ferry_rdma_reaches(cluster.ranks[0].engine, 2, why) && strstr(why, "differ in kind"));
    finish_cleanly();
}

static void rdmacm_steps_past_a_port_that_is_taken(void **state)
{
    cluster_start(
        1, (struct layout){roce, .ranks = 2, .ranks_per_host = 2, .options = "connect_rdmacm_port=7000"});
    for (unsigned at = 0; at < cluster.size; at++) {
        struct ferry_verbs_address address;
        char why[FERRY_WHY_SIZE];

        require(ferry_address_unpack(&cluster.ranks[at].verbs->rails[0]->address, &address, why));
        require(address.rdmacm_port == 7000 + at);
    }
    first_link();
    finish_cleanly();
}

static void device_files_apply_unless_a_setting_does(void **state)
{
    int file = memfd_create("devices.ini", 0);
    char options[128];

    dprintf(file, "\xef\xbb\xbf[all]\rvendor_id = 0\r\nvendor_part_id = 0\rmtu = 256\r"
                  "[first]\nvendor_id = 0x2c9\nvendor_part_id = 1,4119\nmtu = 512 # bytes\nspeed = 11\n"
                  "[second]\nvendor_id = 0x8086\nvendor_part_id = 0x1592\nignore_device = 1\n");
    for (int is_set = 0; is_set <= 1; is_set++) {
        snprintf(options, sizeof options, "device_param_files=/proc/self/fd/%d mtu=%d", file,
                 is_set ? 2048 : 0);
        cluster_start(1, (struct layout){infiniband, .ranks = 2, .adapters = 2, .adjust = add_management_port,
                                         .options = options});
        require(cluster.ranks->verbs->rail_count == 1 && log_mentions(FERRY_NOTICE, "line 9: 'speed = 11'"));
        require(first_queue_pair().path_mtu == (is_set ? IBV_MTU_2048 : IBV_MTU_512));
        finish_cleanly();
    }
    close(file);
}

static void outgrow_completion_queue(uint64_t seed)
{
    cluster_start(seed, (struct layout){variant_of(seed), .ranks = 80, .options = SMALL_BUFFERS});
    unsigned before = fabric_usage(cluster.ranks->process).completion_queues;

    for (unsigned peer = 1; peer < cluster.size; peer++) {
        send_message(peer, 0, 8);
        send_message(0, peer, 8);
        finish_work();
    }
    unsigned added = fabric_usage(cluster.ranks->process).completion_queues - before;
    uint64_t resized = fabric_counts()->cq_resizes;

    require(added + resized >= 1 && added + resized <= 2);
    require((variant_of(seed).profile->cq_resize ? added : resized) == 0);
    finish_cleanly();
}

static void completion_queues_grow_in_large_steps_as_peers_come(void **state)
{
    run_seeds(outgrow_completion_queue, PROFILES, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_choose_the_rails),
        cmocka_unit_test(including_and_excluding_at_once_is_one_error),
        cmocka_unit_test(the_nearest_device_comes_first),
        cmocka_unit_test(infiniband_without_ipoib_beats_the_ethernet_beside_it),
        cmocka_unit_test(a_managing_host_takes_the_same_partition_as_the_rest),
        cmocka_unit_test(different_subnets_are_paired_if_either_end_allows),
        cmocka_unit_test(path_settings_reach_the_queue_pair),
        cmocka_unit_test(a_gid_index_overrides_the_choice),
        cmocka_unit_test(rdmacm_steps_past_a_port_that_is_taken),
        cmocka_unit_test(device_files_apply_unless_a_setting_does),
        cmocka_unit_test(completion_queues_grow_in_large_steps_as_peers_come),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
