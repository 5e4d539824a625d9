/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of the uDAPL device that need no adapter. */
#include "btl/dat/rail.h"
#include "test/unit/unit.h"

#include <arpa/inet.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct ferry_dat_address address_of(const char *name, const char *provider, const char *host)
{
    struct ferry_dat_address address = {.magic = ferry_le32(FERRY_DAT_MAGIC),
                                        .largest_piece = 1,
                                        .port = ferry_le16(21000),
                                        .read_depth = 1,
                                        .netmask = htonl(0xffffff00)};
    inet_pton(AF_INET, host, &address.socket.v4.sin_addr);
    snprintf(address.name, sizeof address.name, "%s", name);
    snprintf(address.provider, sizeof address.provider, "%s", provider);
    return address;
}

static unsigned affinity(struct ferry_dat_address local, struct ferry_dat_address remote, char *why)
{
    struct ferry_address bytes;
    memcpy(&bytes, &remote, sizeof bytes);
    return ferry_dat_affinity(&local, &bytes, why);
}

static void rails_prefer_their_subnet_and_then_their_name(void **state)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_dat_address own = address_of("a", "CMA", "192.0.2.1");
    struct ferry_dat_address best_first[] = {
        address_of("a", "CMA", "192.0.2.2"), address_of("b", "CMA", "192.0.2.2"),
        address_of("a", "CMA", "198.51.100.2"), address_of("b", "CMA", "198.51.100.2")};
    unsigned last = UINT32_MAX;
    for (size_t at = 0; at < FERRY_COUNT_OF(best_first); at++) {
        unsigned score = affinity(own, best_first[at], why);
        assert_in_range(score, 1, last - 1);
        assert_int_equal(score, affinity(best_first[at], own, why));
        last = score;
    }
}

static void unlike_rails_say_what_differs(void **state)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_dat_address own = address_of("a", "CMA", "192.0.2.1"), other = own;
    assert_int_equal(affinity(own, address_of("b", "SCM", "192.0.2.2"), why), 0);
    assert_non_null(strstr(why, "a uses the DAT provider CMA, and its b uses SCM"));
    other.traits = FERRY_DAT_IWARP;
    assert_int_equal(affinity(own, other, why), 0);
    assert_non_null(strstr(why, "only one is iWARP"));
    assert_int_equal(affinity(own, (struct ferry_dat_address){0}, why), 0);
    assert_non_null(strstr(why, "btl_ferry_transports"));
}

static void any_address_is_refused_or_safe_to_use(void **state)
{
    uint64_t random = unit_seed();
    unsigned accepted = 0;
    for (int round = 0; round < 10000; round++) {
        struct ferry_address bytes;
        for (size_t at = 0; at < sizeof bytes; at++)
            bytes.bytes[at] = (uint8_t)unit_random(&random);
        memcpy(&bytes, "dat1", 4);
        struct ferry_dat_address address;
        char why[FERRY_WHY_SIZE];
        if (!ferry_dat_read_address(&bytes, &address, why))
            continue;
        accepted++;
        assert_in_range(ferry_le16(address.port), 1024, 64535);
        assert_int_not_equal(address.read_depth, 0);
        assert_non_null(memchr(address.name, 0, sizeof address.name));
        assert_non_null(memchr(address.provider, 0, sizeof address.provider));
    }
    assert_in_range(accepted, 1, 9999);
}

static void a_dispatcher_leaves_most_of_the_memlock_limit(void **state)
{
    static struct ferry_dat_rail rail = {.most_events = 1 << 22};
    struct ferry_dat_plan plan = {.ranks = 256, .lock_limit = UINT64_MAX};
    assert_true(ferry_dat_dispatcher_depth(&rail, &plan) >= 256 * FERRY_SEND_DEPTH);
    plan.lock_limit = 8 * FERRY_MIB;
    assert_in_range(ferry_dat_dispatcher_depth(&rail, &plan) * 64, FERRY_MIB / 2, FERRY_MIB);
}

static void private_data_may_be_padded_but_not_short(void **state)
{
    struct ferry_dat_greeting padded[2] = {{.verb = FERRY_DAT_CALL}};
    assert_int_equal(ferry_dat_read_greeting(padded, sizeof padded).verb, FERRY_DAT_CALL);
    assert_int_equal(ferry_dat_read_greeting(padded, sizeof *padded - 1).verb, 0);
    assert_int_equal(ferry_dat_read_greeting(padded, -1).verb, 0);
    assert_int_equal(ferry_dat_read_greeting(NULL, sizeof padded).verb, 0);
}

/* A shared queue that keeps its cookies as libdapl's does: in a ring whose tail jumps to each completion. */
enum { DEPTH = 8, RING = 2 * DEPTH, COOKIES = RING + 3 };

static struct {
    struct {
        struct ferry_dat_work *work;
        uint64_t *tag, buffer;
    } cookies[COOKIES];
    unsigned head, tail;
    unsigned posted[DEPTH], count; /* places in `cookies`, oldest first */
} queue;

static DAT_RETURN post_to_queue(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
                                DAT_DTO_COOKIE cookie)
{
    unsigned place = (queue.head + 1) % COOKIES;
    if (place == queue.tail)
        return DAT_INSUFFICIENT_RESOURCES;
    queue.head = queue.posted[queue.count++] = place;
    queue.cookies[place].work = cookie.as_ptr;
    queue.cookies[place].tag = (uint64_t *)(uintptr_t)segments[0].virtual_address;
    queue.cookies[place].buffer = segments[1].virtual_address;
    return DAT_SUCCESS;
}

static void post_shared(struct ferry_dat_shared *shared, uint64_t buffer)
{
    struct ibv_recv_wr request = {.wr_id = buffer,
                                  .sg_list = &(struct ibv_sge){.addr = buffer},
                                  .num_sge = 1},
                       *bad;
    assert_int_equal(ferry_dat_post_shared((struct ibv_srq *)(void *)shared, &request, &bad), 0);
}

static void a_slow_shared_receive_keeps_its_buffer(void **state)
{
    struct ferry_dat_work works[RING] = {0};
    struct ferry_dat_shared_receive held[DEPTH];
    uint64_t tags[RING], random = unit_seed();
    struct ferry_dat_shared shared = {.library = &(struct ferry_dat_library){.srq_post_recv = post_to_queue},
                                      .works = works,
                                      .tags.memory = tags,
                                      .mask = RING - 1,
                                      .held = held,
                                      .depth = DEPTH};
    for (uint64_t buffer = 0; buffer < DEPTH; buffer++)
        post_shared(&shared, buffer);

    bool has_held = false;
    for (uint32_t sender = 1; sender < 100000; sender++) {
        assert_in_range(queue.count, 1, DEPTH);
        /* The oldest is mostly passed over. */
        unsigned at =
            queue.count > 1 && unit_random(&random) % 64 ? 1 + unit_random(&random) % (queue.count - 1) : 0;
        queue.tail = queue.posted[at];
        memmove(&queue.posted[at], &queue.posted[at + 1], (--queue.count - at) * sizeof *queue.posted);
        for (unsigned other = 0; other < queue.count; other++)
            assert_int_not_equal(queue.posted[other], queue.tail);

        struct ferry_dat_work *work = queue.cookies[queue.tail].work;
        struct ibv_wc completion = {.wr_id = work->id, .byte_len = 8 + 5};
        assert_int_equal(work->id, queue.cookies[queue.tail].buffer);
        *queue.cookies[queue.tail].tag = ferry_le64(sender);
        ferry_dat_end_shared(&shared, work, &completion);
        assert_int_equal(completion.qp_num, sender);
        assert_int_equal(completion.byte_len, 5);
        post_shared(&shared, completion.wr_id);
        assert_int_equal(queue.count + shared.held_count, DEPTH);
        has_held |= shared.held_count > 0;
    }
    assert_true(has_held);
}

static void a_shared_receive_too_short_for_a_tag_has_no_sender(void **state)
{
    struct ferry_dat_work work = {.is_posted = true};
    uint64_t tag = 7;
    struct ferry_dat_shared shared = {.works = &work, .tags.memory = &tag, .posted = 1};
    struct ibv_wc completion = {.byte_len = 7, .qp_num = 7};
    ferry_dat_end_shared(&shared, &work, &completion);
    assert_int_equal(completion.qp_num, 0);
}

struct outcome {
    char why[FERRY_WHY_SIZE];
    unsigned visits, messages;
    bool is_open;
};

static void count_visit(void *outcome, const struct ferry_dat_finding *finding)
{
    ((struct outcome *)outcome)->visits++;
}

static void count_message(void *outcome, enum ferry_level level, const char *line)
{
    ((struct outcome *)outcome)->messages += level != FERRY_DETAIL;
}

struct registry_case {
    const char *library, *text, *include, *exclude; /* no text means no file */
    unsigned entries;
    const char *expected;
};

/* libdat reads its registry once, so each case has its own process. Nothing may be printed. */
static void survey(const struct registry_case *test, struct outcome *outcome)
{
    int registry = memfd_create("dat.conf", 0), printed = memfd_create("output", 0), status;
    char path[64] = "/nonexistent/dat.conf";
    if (test->text) {
        dprintf(registry, "%s", test->text);
        snprintf(path, sizeof path, "/proc/self/fd/%d", registry);
    }
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        dup2(printed, STDOUT_FILENO);
        setenv("DAT_OVERRIDE", path, 1);
        struct ferry_dat_settings settings = {(char *)(test->library ? test->library : "libdat2.so.2"), 21000,
                                              1};
        struct ferry_dat_plan plan = {.settings = &settings,
                                      .if_include = test->include,
                                      .if_exclude = test->exclude,
                                      .log = {count_message, outcome},
                                      .ranks = 2};
        outcome->is_open = ferry_dat_survey(&plan, count_visit, outcome, outcome->why);
        fflush(stdout);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(lseek(printed, 0, SEEK_END), 0);
    close(registry);
    close(printed);
}

static void fails_with_one_reason(void **state)
{
    const struct registry_case *test = *state;
    struct outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    survey(test, outcome);
    assert_false(outcome->is_open);
    if (!strstr(outcome->why, test->expected))
        fail_msg("\"%s\" lacks \"%s\"", outcome->why, test->expected);
    assert_int_equal(outcome->visits, test->entries);
    assert_int_equal(outcome->messages, 0);
    munmap(outcome, sizeof *outcome);
}

#define ENTRY(name, library, device) \
    name " u2.0 nonthreadsafe default " library " dapl.2.0 \"" device "\" \"\"\n"
#define ABSENT                                    \
    ENTRY("cma", "libdaplofa.so.2", "absent0 0")  \
    ENTRY("scm", "libdaploscm.so.2", "absent0 1") \
    ENTRY("other", "libabsent.so", "absent0 1") ENTRY("no-port", "libdaplofa.so.2", "absent0")
#define REGISTRY(name, ...)                                              \
    {                                                                    \
        name, fails_with_one_reason, NULL, NULL, &(struct registry_case) \
        {                                                                \
            __VA_ARGS__                                                  \
        }                                                                \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rails_prefer_their_subnet_and_then_their_name),
        cmocka_unit_test(unlike_rails_say_what_differs),
        cmocka_unit_test(any_address_is_refused_or_safe_to_use),
        cmocka_unit_test(a_dispatcher_leaves_most_of_the_memlock_limit),
        cmocka_unit_test(private_data_may_be_padded_but_not_short),
        cmocka_unit_test(a_slow_shared_receive_keeps_its_buffer),
        cmocka_unit_test(a_shared_receive_too_short_for_a_tag_has_no_sender),
        REGISTRY("missing library", .library = "libabsent.so", .expected = "Install libdapl2"),
        REGISTRY("wrong library", .library = "libm.so.6", .expected = "not a DAT 2.0 library"),
        REGISTRY("missing registry", .expected = "No such file or directory. Correct DAT_OVERRIDE"),
        REGISTRY("empty registry", .text = "", .expected = "empty or malformed"),
        REGISTRY("short entry", .text = "cma u2.0 default\n", .expected = "empty or malformed"),
        REGISTRY("open quote", .text = "cma u2.0 nonthreadsafe default lib dapl.2.0 \"eth0 0",
                 .expected = "empty or malformed"),
        REGISTRY("absent devices", .text = ABSENT, .entries = 4, .expected = "(it has 4) names a device"),
        REGISTRY("absent device by name", .text = ABSENT, .include = " SCM, ", .entries = 4,
                 .expected = "adapter scm: dat_ia_open returned DAT_"),
        REGISTRY("unknown name", .text = ABSENT, .include = "mlx5_0", .entries = 4,
                 .expected = "\"mlx5_0\", which is not in the DAT registry"),
        REGISTRY("excluded", .text = ABSENT, .exclude = "cma", .entries = 4,
                 .expected = "btl_ferry_if_exclude leaves no"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
