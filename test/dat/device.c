/* SPDX-License-Identifier: BSD-3-Clause */
/* The uDAPL device against its contract, on the first adapter of the registry, with a rail that calls itself.
 * These are the corners that an MPI job reaches only by chance. */
#include "btl/dat/dat.h"
#include "opal/base/clock.h"
#include "test/unit/unit.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

enum { BUFFER = 4096, RECEIVES = 8, SHARED_DEPTH = 16, BUFFERS = 64, SEND_ID = 1000, PATIENCE_SECONDS = 120 };

struct side {
    struct ferry_qp *qp;
    bool is_established, is_refused, is_lost;
    enum ferry_loss loss;
    struct ferry_hello_bytes hello;
};

static struct {
    struct ferry_dat_settings settings;
    struct ferry_dat_plan plan;
    struct ferry_dat *dat;
    struct ferry_rail *rail;
    uint8_t (*buffers)[BUFFER]; /* the first SHARED_DEPTH are for receives */
    struct ferry_pin pin;
    struct side caller, callee;
    enum { ACCEPT, REFUSE, ACCEPT_AND_FENCE } policy;
    bool fails_to_prepare, ran_low, complained, may_stay_open;

    uint64_t skipped; /* time added to the clock */
} it;

#define await(condition)                                                                   \
    for (uint64_t end = ferry_clock_now() + PATIENCE_SECONDS * FERRY_SECOND; !(condition); \
         service(), usleep(200))                                                           \
    assert_true(ferry_clock_now() < end)

static void service(void)
{
    it.rail->ops->service(it.rail, ferry_clock_now() + it.skipped);
}

static struct ferry_hello_bytes hello_of(int value)
{
    struct ferry_hello_bytes hello;
    memset(&hello, value, sizeof hello);
    return hello;
}

static struct ibv_sge element_of(unsigned buffer, uint32_t length)
{
    return (struct ibv_sge){(uintptr_t)it.buffers[buffer], length, it.pin.local_key};
}

static void post_receive(struct ferry_qp *qp, unsigned buffer)
{
    struct ibv_sge element = element_of(buffer, BUFFER);
    struct ibv_recv_wr request = {.wr_id = buffer, .sg_list = &element, .num_sge = 1}, *bad;
    assert_int_equal(it.rail->post_shared ? it.rail->post_shared(it.rail->shared, &request, &bad)
                                          : qp->post_receive(qp->receive_queue, &request, &bad),
                     0);
}

static bool on_prepare(struct ferry_qp *qp)
{
    for (unsigned at = 0; at < RECEIVES && !it.rail->post_shared; at++)
        post_receive(qp, at + (qp->owner == &it.caller ? RECEIVES : 0));
    return !it.fails_to_prepare;
}

static void hang_up(struct side *side)
{
    if (side->qp) {
        it.rail->ops->fence(side->qp);
        it.rail->ops->destroy(side->qp);
    }
    *side = (struct side){0};
}

static void on_request(struct ferry_rail *rail, void *request, const struct ferry_hello_bytes *hello)
{
    struct ferry_hello_bytes answer = hello_of(it.policy == REFUSE ? 'r' : 'a');
    char why[FERRY_WHY_SIZE];
    it.callee.hello = *hello;
    if (it.policy == REFUSE) {
        rail->ops->refuse(rail, request, &answer);
        return;
    }
    it.callee.qp = rail->ops->accept(rail, request, &(struct ferry_qp_plan){&it.callee, RECEIVES},
                                     &rail->address, &answer, why);
    if (it.policy == ACCEPT_AND_FENCE)
        hang_up(&it.callee);
}

static struct side *side_of(struct ferry_qp *qp)
{
    struct side *side = qp->owner;
    assert_ptr_equal(side->qp, qp); /* and so it is not fenced */
    return side;
}

static void on_established(struct ferry_qp *qp, const struct ferry_hello_bytes *hello)
{
    side_of(qp)->is_established = true;
    if (hello)
        side_of(qp)->hello = *hello;
}

static void on_refused(struct ferry_qp *qp, const struct ferry_hello_bytes *hello)
{
    side_of(qp)->is_refused = true;
    side_of(qp)->hello = *hello;
}

static void on_lost(struct ferry_qp *qp, enum ferry_loss loss, const char *why)
{
    assert_non_null(strstr(why, "DAT_"));
    side_of(qp)->is_lost = true;
    side_of(qp)->loss = loss;
}

static void on_shared_low(struct ferry_rail *rail)
{
    it.ran_low = true;
}

static void on_log(void *context, enum ferry_level level, const char *line)
{
    it.complained |= strstr(line, "stays open") != NULL;
}

static const struct ferry_rail_upcalls upcalls = {.prepare = on_prepare,
                                                  .request = on_request,
                                                  .established = on_established,
                                                  .refused = on_refused,
                                                  .lost = on_lost,
                                                  .shared_low = on_shared_low};

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static struct ferry_dat *open_device(struct ferry_rail **rail)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_rail *rails[FERRY_MAX_RAILS];
    struct ferry_dat *dat = ferry_dat_open(&it.plan, why);
    if (!dat)
        fail_msg("%s", why);
    ferry_dat_rails(dat, rails);
    *rail = rails[0];
    return dat;
}

static int set_up(void **kind)
{
    memset(&it, 0, sizeof it);
    ferry_options_reset(&ferry_dat_options, &it.settings);
    it.plan = (struct ferry_dat_plan){.settings = &it.settings, .log = {on_log}, .ranks = 2};
    if (*kind)
        it.plan.queues = (struct ferry_queues){.kind = FERRY_QUEUE_SHARED, .count = SHARED_DEPTH};
    it.dat = open_device(&it.rail);
    it.rail->upcalls = &upcalls;
    it.buffers = aligned_alloc(BUFFER, BUFFERS * BUFFER);
    unsigned access = FERRY_ACCESS_REMOTE_READ | FERRY_ACCESS_REMOTE_WRITE | FERRY_ACCESS_REMOTE_ATOMIC;
    assert_int_equal(
        it.rail->domain->pin(it.rail->domain, it.buffers, BUFFERS * BUFFER, access, true, &it.pin), 0);
    for (unsigned at = 0; at < SHARED_DEPTH && it.rail->post_shared; at++)
        post_receive(NULL, at);
    return 0;
}

static int tear_down(void **state)
{
    hang_up(&it.caller);
    hang_up(&it.callee);
    it.rail->ops->close(it.rail);
    it.rail->domain->unpin(it.rail->domain, &it.pin);
    ferry_dat_close(it.dat);
    ferry_options_release(&ferry_dat_options, &it.settings);
    free(it.buffers);
    return it.complained && !it.may_stay_open;
}

static struct ferry_qp *dial(const struct ferry_address *address)
{
    struct ferry_hello_bytes hello = hello_of('c');
    char why[FERRY_WHY_SIZE];
    return it.caller.qp = it.rail->ops->dial(it.rail, &(struct ferry_qp_plan){&it.caller, RECEIVES}, address,
                                             &hello, why);
}

static void connect_sides(void)
{
    assert_non_null(dial(&it.rail->address));
    await(it.caller.is_established && it.callee.is_established);
    assert_memory_equal(&it.callee.hello, hello_of('c').bytes, FERRY_HELLO_SIZE);
    assert_memory_equal(&it.caller.hello, hello_of('a').bytes, FERRY_HELLO_SIZE);
}

static struct ibv_wc next_completion(void)
{
    struct ibv_wc completion;
    await(it.rail->poll(it.rail->completions, 1, &completion) == 1);
    return completion;
}

static void post(struct side *side, struct ibv_send_wr request)
{
    struct ibv_send_wr *bad;
    assert_int_equal(side->qp->post_send(side->qp->send_queue, &request, &bad), 0);
}

/* Passes over what earlier connections left behind. */
static void exchange(struct side *from, struct side *to, uint32_t length, bool is_inline, bool is_signalled)
{
    static uint8_t value;
    uint8_t *source = memset(it.buffers[SHARED_DEPTH], ++value, BUFFER), expected[BUFFER];
    memcpy(expected, source, BUFFER);
    struct ibv_sge element = element_of(SHARED_DEPTH, length);
    unsigned flags = (is_inline ? IBV_SEND_INLINE : 0) | (is_signalled ? IBV_SEND_SIGNALED : 0);
    post(from, (struct ibv_send_wr){.wr_id = SEND_ID,
                                    .sg_list = &element,
                                    .num_sge = length != 0,
                                    .opcode = IBV_WR_SEND,
                                    .send_flags = flags});
    if (is_inline)
        memset(source, 0, BUFFER);
    for (int awaited = 1 + is_signalled; awaited;) {
        struct ibv_wc completion = next_completion();
        if (completion.status == IBV_WC_WR_FLUSH_ERR)
            continue;
        assert_int_equal(completion.status, IBV_WC_SUCCESS);
        awaited--;
        if (completion.wr_id == SEND_ID)
            continue;
        assert_int_equal(completion.qp_num, to->qp->receive_number);
        assert_int_equal(completion.byte_len, length);
        assert_memory_equal(it.buffers[completion.wr_id], expected, length);
        post_receive(to->qp, (unsigned)completion.wr_id);
    }
}

static void messages_keep_their_bytes_and_their_sender(void **state)
{
    connect_sides();
    for (uint32_t length = 0; length <= it.caller.qp->inline_size; length++) {
        exchange(&it.caller, &it.callee, length, true, length % 2);
        exchange(&it.callee, &it.caller, length ? BUFFER + 1 - length : 0, false, true);
    }
}

static void one_sided(enum ibv_wr_opcode opcode, uint32_t length, uint64_t operand, uint64_t swap)
{
    struct ibv_sge element = element_of(BUFFERS - 2, length);
    struct ibv_send_wr request = {.wr_id = SEND_ID,
                                  .sg_list = &element,
                                  .num_sge = 1,
                                  .opcode = opcode,
                                  .send_flags = IBV_SEND_SIGNALED};
    uint64_t target = (uintptr_t)it.buffers[BUFFERS - 1];
    if (opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_RDMA_WRITE)
        request.wr.rdma = (__typeof__(request.wr.rdma)){target, it.pin.remote_key};
    else
        request.wr.atomic = (__typeof__(request.wr.atomic)){target, operand, swap, it.pin.remote_key};
    post(&it.caller, request);
    struct ibv_wc completion = next_completion();
    assert_int_equal(completion.status, IBV_WC_SUCCESS);
    assert_int_equal(completion.wr_id, SEND_ID);
}

static void writes_reads_and_atomics_reach_the_target(void **state)
{
    uint64_t *local = (void *)it.buffers[BUFFERS - 2], *word = (void *)it.buffers[BUFFERS - 1];
    connect_sides();
    *local = 40;
    one_sided(IBV_WR_RDMA_WRITE, BUFFER, 0, 0);
    *local = 0;
    one_sided(IBV_WR_RDMA_READ, BUFFER, 0, 0);
    assert_int_equal(*local, 40);
    if (!it.caller.qp->has_atomics)
        return;
    one_sided(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 2, 0);
    one_sided(IBV_WR_ATOMIC_CMP_AND_SWP, 8, 42, 7);
    assert_int_equal(*local, 42);
    assert_int_equal(*word, 7);
}

static void a_wrong_key_fails_by_its_dat_name(void **state)
{
    connect_sides();
    struct ibv_sge element = element_of(BUFFERS - 2, BUFFER);
    post(&it.caller, (struct ibv_send_wr){.wr_id = SEND_ID,
                                          .sg_list = &element,
                                          .num_sge = 1,
                                          .opcode = IBV_WR_RDMA_READ,
                                          .send_flags = IBV_SEND_SIGNALED,
                                          .wr.rdma = {element.addr, ~it.pin.remote_key}});
    struct ibv_wc completion;
    while ((completion = next_completion()).wr_id != SEND_ID)
        ;
    assert_int_not_equal(completion.status, IBV_WC_SUCCESS);
    assert_non_null(strstr(it.rail->ops->explain(&completion), "DAT_DTO_ERR_"));
}

static void a_refusal_carries_its_hello(void **state)
{
    it.policy = REFUSE;
    assert_non_null(dial(&it.rail->address));
    await(it.caller.is_refused || it.caller.is_lost);
    assert_false(it.caller.is_lost || it.caller.is_established);
    assert_memory_equal(&it.caller.hello, hello_of('r').bytes, FERRY_HELLO_SIZE);
}

static void a_call_to_a_closed_rail_is_lost(void **state)
{
    struct ferry_rail *other;
    struct ferry_dat *dat = open_device(&other);
    struct ferry_address address = other->address;
    assert_memory_not_equal(&address, &it.rail->address, sizeof address);
    ferry_dat_close(dat);
    if (dial(&address))
        await(it.caller.is_lost);
    assert_false(it.caller.is_established);
}

/* Long enough for every completion to have come, and then as if the device's own delay had passed. */
static void let_endpoints_be_freed(void)
{
    struct ibv_wc completion;
    for (int round = 0; round < 3; round++) {
        usleep(20000);
        it.skipped += 10 * FERRY_SECOND;
        service();
        while (it.rail->poll(it.rail->completions, 1, &completion))
            assert_int_not_equal(completion.status, IBV_WC_SUCCESS);
    }
}

static bool prepare_nothing(struct ferry_qp *qp)
{
    return true;
}

static void a_call_outlives_its_caller(void **state)
{
    struct ferry_rail *other;
    struct ferry_dat *dat = open_device(&other);
    struct ferry_hello_bytes hello = hello_of('x');
    char why[FERRY_WHY_SIZE];
    other->upcalls = &(struct ferry_rail_upcalls){.prepare = prepare_nothing};
    struct side stranger = {
        .qp = other->ops->dial(other, &(struct ferry_qp_plan){NULL, 1}, &it.rail->address, &hello, why)};
    assert_non_null(stranger.qp);
    hang_up(&stranger);
    ferry_dat_close(dat);

    /* Whether the request got here first is up to the scheduler. */
    service();
    await(!it.callee.qp || it.callee.is_lost);
    hang_up(&it.callee);

    /* Whichever later connection gets the dead request's address in libdapl is swallowed, and must end. */
    int made = 0;
    for (int round = 0; round < 16; round++) {
        assert_non_null(dial(&it.rail->address));
        await(it.callee.is_lost || (it.callee.is_established && it.caller.is_established));
        made += !it.callee.is_lost;
        if (!it.callee.is_lost)
            exchange(&it.caller, &it.callee, 8, true, true);
        hang_up(&it.caller);
        hang_up(&it.callee);
        let_endpoints_be_freed();
    }
    assert_int_not_equal(made, 0);
    it.may_stay_open = true;
}

static void a_full_port_range_is_named(void **state)
{
    char why[FERRY_WHY_SIZE];
    it.settings.dat_port_range = 1;
    assert_null(ferry_dat_open(&it.plan, why));
    assert_non_null(strstr(why, "every port from 21000 to 21000 is taken"));
}

static void endpoints_can_be_fenced_in_every_state(void **state)
{
    it.fails_to_prepare = true;
    assert_null(dial(&it.rail->address));
    it.fails_to_prepare = false;

    assert_non_null(dial(&it.rail->address));
    hang_up(&it.caller);
    await(it.callee.is_lost);
    hang_up(&it.callee);
    let_endpoints_be_freed();

    it.policy = ACCEPT_AND_FENCE;
    assert_non_null(dial(&it.rail->address));
    await(it.caller.is_lost);
    hang_up(&it.caller);
    let_endpoints_be_freed();

    it.policy = ACCEPT;
    connect_sides();
    exchange(&it.caller, &it.callee, 8, true, true);
}

static void a_receive_posted_after_the_flush_does_not_hang(void **state)
{
    connect_sides();
    exchange(&it.caller, &it.callee, 8, true, true);
    hang_up(&it.caller);
    struct ibv_wc completion;
    for (int flushed = 0; flushed < RECEIVES;) {
        if (it.rail->poll(it.rail->completions, 1, &completion))
            flushed += completion.wr_id < RECEIVES;
    }
    struct ibv_sge element = element_of(0, BUFFER);
    struct ibv_recv_wr request = {.sg_list = &element, .num_sge = 1}, *bad;
    it.callee.qp->post_receive(it.callee.qp->receive_queue, &request, &bad);
    hang_up(&it.callee);
    let_endpoints_be_freed();
    connect_sides();
    exchange(&it.caller, &it.callee, 8, true, true);
}

static void more_peers_than_planned_get_another_dispatcher(void **state)
{
    enum { CALLS = 24 };
    struct ferry_qp *earlier[2 * CALLS];
    for (int call = 0; call < CALLS; call++) {
        it.caller = it.callee = (struct side){0};
        connect_sides();
        exchange(&it.caller, &it.callee, 8, true, true);
        earlier[2 * call] = it.caller.qp;
        earlier[2 * call + 1] = it.callee.qp;
    }
    for (int at = 0; at < 2 * (CALLS - 1); at++)
        hang_up(&(struct side){.qp = earlier[at]});
    exchange(&it.callee, &it.caller, 8, true, true);
}

static void a_burst_reports_the_shared_queue_low(void **state)
{
    if (!it.rail->post_shared)
        skip_because("iWARP gets no shared queue");
    connect_sides();
    it.rail->ops->watch_shared(it.rail, SHARED_DEPTH / 2);
    exchange(&it.caller, &it.callee, 8, true, true);
    service();
    assert_false(it.ran_low);
    struct ibv_sge unused;
    for (int at = 0; at < SHARED_DEPTH - 2; at++)
        post(&it.caller, (struct ibv_send_wr){.sg_list = &unused, .opcode = IBV_WR_SEND});
    for (int at = 0; at < SHARED_DEPTH - 2; at++)
        assert_int_equal(next_completion().status, IBV_WC_SUCCESS);
    service();
    assert_true(it.ran_low);
}

static void closing_returns_every_descriptor(void **state)
{
    unsigned before = count_descriptors();
    set_up(state);
    connect_sides();
    assert_int_equal(tear_down(state), 0);
    assert_int_equal(count_descriptors(), before);
}

#define UNSHARED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define SHARED(test)                                               \
    {                                                              \
#test " (shared queue)", test, set_up, tear_down, "shared" \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNSHARED(messages_keep_their_bytes_and_their_sender),
        SHARED(messages_keep_their_bytes_and_their_sender),
        UNSHARED(writes_reads_and_atomics_reach_the_target),
        SHARED(writes_reads_and_atomics_reach_the_target),
        UNSHARED(a_wrong_key_fails_by_its_dat_name),
        UNSHARED(a_refusal_carries_its_hello),
        UNSHARED(a_call_to_a_closed_rail_is_lost),
        UNSHARED(a_full_port_range_is_named),
        UNSHARED(endpoints_can_be_fenced_in_every_state),
        SHARED(endpoints_can_be_fenced_in_every_state),
        UNSHARED(a_receive_posted_after_the_flush_does_not_hang),
        UNSHARED(more_peers_than_planned_get_another_dispatcher),
        SHARED(a_burst_reports_the_shared_queue_low),
        cmocka_unit_test(closing_returns_every_descriptor),
        UNSHARED(a_call_outlives_its_caller), /* last, since it may leave the adapter open */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
