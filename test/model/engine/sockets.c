/* SPDX-License-Identifier: BSD-3-Clause */
/* The socket manager. Its queue pairs are the model's, and its streams are real ones between this program's
 * own listeners on the loopback interface, so a seed here may not replay exactly. */
#include <dirent.h>
#include <poll.h>
#include <unistd.h>

#include "btl/verbs/note.h"
#include "test/model/engine/work.h"

enum { SILENT_STREAMS = 200, KEPT_STREAMS = 128 };

static void create(uint64_t seed, unsigned ranks)
{
    static const struct variant variants[] = {{&fabric_mlx5, "socket", ""},
                                              {&fabric_irdma_roce, "socket", ""},
                                              {&fabric_mlx4, "socket", "X,4096,64"}};

    cluster_create(seed, (struct layout){variants[seed % COUNT(variants)], .ranks = ranks,
                                         .options = SMALL_BUFFERS " connect_socket_if=lo"});
}

/* The model's clock must not run away from the kernel's. */
static bool is_quiet_or_lost_in_real_time(void)
{
    static uint64_t last;

    if (fabric_now() - last >= 10 * FABRIC_MS) {
        last = fabric_now();
        usleep(500);
    }
    return is_quiet_or_lost();
}

static void settle(void)
{
    run_until(is_quiet_or_lost_in_real_time, "connecting over TCP");
}

static unsigned count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    unsigned count = 0;

    require(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static struct ferry_verbs_address address_of(unsigned rank)
{
    struct ferry_verbs_address address;
    char why[FERRY_WHY_SIZE];

    require(ferry_address_unpack(&cluster.ranks[rank].verbs->rails[0]->address, &address, why));
    return address;
}

static int call_listener(unsigned rank, const void *bytes, size_t size)
{
    struct ferry_verbs_address address = address_of(rank);
    union ferry_socket_address to;
    socklen_t length = ferry_ip_to_socket(&address.socket_ip, address.socket_port, &to);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(connect(fd, &to.any, length) == 0 && send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
    return fd;
}

/* The listener's first answer, or its end, makes the stream readable. */
static bool is_answered(int fd, int milliseconds)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) == 1;
}

static ssize_t await_answer(int fd, struct ferry_note *note)
{
    for (int tries = 0; !is_answered(fd, 1); tries++) {
        require(tries < 10000);
        run_for(20 * FABRIC_MS);
    }
    return recv(fd, note, sizeof *note, MSG_WAITALL);
}

static void cross_calls(uint64_t seed)
{
    create(seed, 4);
    cluster_open();
    for (unsigned from = 0; from < cluster.size; from++)
        for (unsigned to = 0; to < cluster.size; to++)
            send_message(from, to, 100);
    settle();
    require(fabric_break_connection(cluster.ranks[0].process));
    for (unsigned to = 0; to < cluster.size; to++)
        start_transfer(0, to, FERRY_OP_PUT, 100000, PIN_BOTH);
    settle();
    finish_work();
    cluster_stop();
    require(log_count(FERRY_ERROR) == 0);
}

static void calls_cross_and_recover_and_leave_no_descriptor(void **state)
{
    unsigned before = count_descriptors();

    run_seeds(cross_calls, 3, 200);
    fabric_reset(0); /* closes the model's own */
    require(count_descriptors() == before);
}

static void junk_is_dropped_and_a_request_needs_the_token(void **state)
{
    create(0, 2);
    cluster_open();
    struct ferry_verbs_address listener = address_of(1);
    const struct ferry_verbs_rail *caller = ferry_verbs_rail_of(cluster.ranks[0].verbs->rails[0]);
    struct ferry_note junk, answer,
        tokenless = ferry_note_about(caller, FERRY_NOTE_REQUEST, 2, &listener, NULL);

    pattern_fill(&junk, sizeof junk, 1);
    int first = call_listener(1, &junk, sizeof junk), second = call_listener(1, &tokenless, sizeof tokenless);

    require(await_answer(first, &answer) <= 0);
    require(await_answer(second, &answer) == sizeof answer && answer.kind == FERRY_NOTE_REFUSE);
    require(fabric_usage(cluster.ranks[1].process).queue_pairs == 0);
    close(first);
    close(second);
    send_message(0, 1, 100);
    settle();
    finish_cleanly();
}

static void silent_streams_stall_nobody_and_few_are_kept(void **state)
{
    int streams[SILENT_STREAMS];
    struct ferry_note answer;

    create(0, 2);
    cluster_open();
    for (size_t at = 0; at < SILENT_STREAMS; at++) {
        streams[at] = call_listener(1, "x", at % 2);
        run_for(20 * FABRIC_MS);
    }
    send_message(0, 1, 100);
    settle();
    require(cluster_total(retries) == 0);
    require(await_answer(streams[SILENT_STREAMS - KEPT_STREAMS - 1], &answer) <= 0);
    require(!is_answered(streams[SILENT_STREAMS - 1], 0));
    finish_cleanly();
    for (size_t at = 0; at < SILENT_STREAMS; at++)
        close(streams[at]);
}

static void a_listener_steps_through_its_range_and_names_a_full_one(void **state)
{
    create(0, 3);
    require(rank_open(&cluster.ranks[0]));
    uint16_t taken = address_of(0).socket_port;

    cluster.ranks[1].verbs_settings.connect_socket_port_min = taken;
    require(rank_open(&cluster.ranks[1]) && address_of(1).socket_port > taken);
    cluster.ranks[2].verbs_settings.connect_socket_port_min = taken;
    rank_set(&cluster.ranks[2], "connect_socket_port_range=1");
    require(!rank_open(&cluster.ranks[2]) && strstr(cluster.ranks[2].why, "are all taken"));
    require(log_count(FERRY_NOTICE) == 1);
    send_message(0, 1, 100);
    settle();
    finish_cleanly();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_cross_and_recover_and_leave_no_descriptor),
        cmocka_unit_test(junk_is_dropped_and_a_request_needs_the_token),
        cmocka_unit_test(silent_streams_stall_nobody_and_few_are_kept),
        cmocka_unit_test(a_listener_steps_through_its_range_and_names_a_full_one),
    };

    trials_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
