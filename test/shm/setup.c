/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding, admitting and losing peers, and choosing a method. */
#include "btl/shm/yama.h"
#include "test/shm/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void the_door_opens_only_to_the_token(void **state)
{
    open_rank(0);
    struct ferry_shm_card card = world.cards[0];
    card.token++;
    assert_int_equal(ferry_shm_door_knock(&card), -1);
    assert_int_equal(errno, EACCES);
    world.cards[0].pid_namespace++;
    assert_int_equal(peer_of(1, 0)->segment->token, world.cards[0].token);
    assert_false(ferry_shm_can_attach(peer_of(1, 0)));
}

/* The child is given the whole card, token and all. */
static void another_user_gets_no_segment(void **state)
{
    enum { NOBODY = 65534, CANNOT_BECOME = 2 };
    char path[64];
    int status;
    open_rank(0);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), world.cards[0].segment_fd);
    pid_t child = fork();
    if (child == 0) {
        if (getuid() == NOBODY || setuid(NOBODY) != 0)
            _exit(CANNOT_BECOME);
        _exit(open(path, O_RDONLY) >= 0 || ferry_shm_door_knock(&world.cards[0]) >= 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WEXITSTATUS(status) == CANNOT_BECOME)
        skip_because("only root can become another user");
    assert_int_equal(status, 0);
}

static void a_segment_is_small_and_cannot_shrink(void **state)
{
    struct stat file;
    open_rank(0);
    assert_int_equal(fstat(world.cards[0].segment_fd, &file), 0);
    assert_in_range(file.st_size, 1, 3 * FERRY_MIB);
    assert_int_equal(file.st_nlink, 0);
    assert_int_equal(ftruncate(world.cards[0].segment_fd, 0), -1);
}

static uint32_t ring_size_among(uint32_t ranks)
{
    world.ranks_on_host = ranks;
    open_rank(0);
    uint32_t size = world.ranks[0].segment->ring_size;
    close_rank(0);
    return size;
}

static void rings_are_larger_among_fewer_ranks(void **state)
{
    assert_int_equal(ring_size_among(1), 2 * FERRY_MIB);
    assert_int_equal(ring_size_among(6), 2 * FERRY_MIB);
    assert_int_equal(ring_size_among(16), 256 * FERRY_KIB);
    assert_int_equal(ring_size_among(512), 128 * FERRY_KIB);
    world.settings.shm_ring_size = 300 * FERRY_KIB;
    assert_int_equal(ring_size_among(2), 512 * FERRY_KIB);
}

static void a_rank_on_another_host_is_passed_over_in_silence(void **state)
{
    open_rank(0);
    open_rank(1);
    world.cards[1].boot_id[0]++;
    assert_null(ferry_shm_reach(&world.ranks[0], 1));
    assert_null(ferry_shm_reach(&world.ranks[0], RANKS));
    assert_int_equal(world.notices, 0);
}

static void expect_loss_of(struct ferry_shm_peer *peer)
{
    static uint64_t word;
    static struct operation add;
    add = (struct operation){.op.atomic = {.kind = FERRY_ATOMIC_ADD, .width = 8}};
    start(peer, &add, FERRY_SHM_OP_ATOMIC, NULL, &word, 0);
    for (int turns = 0; !add.is_done && turns < 30000; turns++)
        progress(0), usleep(1000);
    assert_true(add.op.task.failed);
    assert_int_equal(world.failures, 1);
    assert_non_null(strstr(world.error, "lost rank 1 over shared memory: its process has ended"));
}

/* Rings that nobody reads have filled the sender's socket. */
static void a_peer_that_died_ends_the_wait_for_it(void **state)
{
    struct ferry_shm_peer *peer = peer_of(0, 1);
    assert_int_equal(setsockopt(world.ranks[0].bell, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    for (int rings = 0; rings < 20; rings++)
        ferry_shm_bell_ring(peer_of(0, 2 + rings % 2));
    close_rank(1);
    peer->segment->closed = 0; /* as a killed rank leaves it */
    expect_loss_of(peer);
}

static void a_child_that_holds_its_sockets_does_not_hide_a_death(void **state)
{
    struct ferry_shm_peer *peer = peer_of(0, 1);
    pid_t ended = fork();
    if (ended == 0)
        _exit(0);
    assert_int_equal(waitpid(ended, NULL, 0), ended);
    peer->card.pid = ended;
    expect_loss_of(peer);
}

static void write_file(const char *proc, int pid, const char *name, const char *text, size_t size)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%d", proc, pid);
    mkdir(path, 0700);
    snprintf(path, sizeof path, "%s/%d/%s", proc, pid, name);
    FILE *file = fopen(path, "w");
    assert_int_equal(fwrite(text, 1, size, file), size);
    fclose(file);
}

static void add_process(const char *proc, int pid, int parent, const char *name, const char *variable)
{
    char text[128];
    write_file(proc, pid, "status", text,
               snprintf(text, sizeof text, "Name:\t%s\nPPid:\t%d\n", name, parent));
    write_file(proc, pid, "environ", text, snprintf(text, sizeof text, "HOME=/%c%s", 0, variable) + 1);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
    return remove(path);
}

static void yama_is_opened_to_the_launcher_and_no_wider(void **state)
{
    char proc[] = "/tmp/ferry-proc-XXXXXX";
    assert_non_null(mkdtemp(proc));
    add_process(proc, 1, 0, "systemd", "A=b");
    add_process(proc, 10, 1, "bash", "A=b");
    add_process(proc, 20, 10, "mpirun", "PMIX_NAMESPACE=outer");
    add_process(proc, 30, 20, "wrapper", "PMIX_NAMESPACE=job");
    add_process(proc, 40, 30, "rank", "PMIX_NAMESPACE=job");
    add_process(proc, 50, 10, "singleton", "A=b");
    add_process(proc, 60, 1, "orphan", "PMIX_NAMESPACE=job");
    assert_int_equal(ferry_shm_find_launcher(proc, 30), 20);
    assert_int_equal(ferry_shm_find_launcher(proc, 40), 20);
    assert_int_equal(ferry_shm_find_launcher(proc, 50), 50);
    assert_int_equal(ferry_shm_find_launcher(proc, 60), 60);
    add_process(proc, 1, 0, "mpirun", "A=b");
    assert_int_equal(ferry_shm_find_launcher(proc, 60), 1);
    assert_int_equal(nftw(proc, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

/* Returns how many of 20,000 transfers of a MiB went by another method. One in ten is interrupted. */
static unsigned count_others(struct ferry_shm_tuner *tuner, enum ferry_shm_method method,
                             const uint64_t *costs)
{
    unsigned others = 0;
    for (int i = 0; i < 20000; i++) {
        others += tuner->method != method;
        ferry_shm_tuner_note(tuner, tuner->method, FERRY_MIB, costs[tuner->method] * (i % 10 ? 1 : 50));
    }
    return others;
}

static void the_tuner_follows_the_fastest_method(void **state)
{
    struct ferry_shm_tuner tuner = {0};
    assert_in_range(count_others(&tuner, FERRY_SHM_PIPELINE, (uint64_t[]){30000, 50000, 90000}), 1, 300);
    assert_in_range(count_others(&tuner, FERRY_SHM_SHARE, (uint64_t[]){200000, 50000, 90000}), 1, 300);
    assert_in_range(count_others(&tuner, FERRY_SHM_ALONE, (uint64_t[]){200000, 150000, 90000}), 1, 300);
    assert_in_range(count_others(&tuner, FERRY_SHM_PIPELINE, (uint64_t[]){32000, 30000, 30000}), 1, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(the_door_opens_only_to_the_token),
        WORLD_TEST(another_user_gets_no_segment),
        WORLD_TEST(a_segment_is_small_and_cannot_shrink),
        WORLD_TEST(rings_are_larger_among_fewer_ranks),
        WORLD_TEST(a_rank_on_another_host_is_passed_over_in_silence),
        WORLD_TEST(a_peer_that_died_ends_the_wait_for_it),
        WORLD_TEST(a_child_that_holds_its_sockets_does_not_hide_a_death),
        cmocka_unit_test(yama_is_opened_to_the_launcher_and_no_wider),
        cmocka_unit_test(the_tuner_follows_the_fastest_method),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
