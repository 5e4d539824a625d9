/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/shm/ranks.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct world world;

static char text[FERRY_SHM_MAX_LENGTH + 256];

void fill_randomly(char *bytes, size_t length, uint64_t seed)
{
    for (size_t at = 0; at < length; at += sizeof seed) {
        uint64_t bits = unit_random(&seed);
        memcpy(bytes + at, &bits, FERRY_MIN(sizeof bits, length - at));
    }
}

static size_t length_of(unsigned number)
{
    uint64_t random = unit_seed() + number, bits = unit_random(&random);
    return (bits >> 8) % (bits % 8 ? 200 : FERRY_SHM_MAX_LENGTH + 1);
}

static void write_log(void *context, enum ferry_level level, const char *line)
{
    world.notices += level == FERRY_NOTICE;
    world.errors += level == FERRY_ERROR;
    if (level == FERRY_ERROR)
        snprintf(world.error, sizeof world.error, "%s", line);
}

static bool fetch_card(uint64_t id, struct ferry_shm_card *card)
{
    if (id < RANKS)
        *card = world.cards[id];
    return id < RANKS;
}

static void name_peer(uint64_t id, char *name, size_t size)
{
    snprintf(name, size, "rank %u", (unsigned)id);
}

static bool describe(const void *start, size_t length, struct ferry_shm_key *key)
{
    bool is_inside = (uintptr_t)start - (uintptr_t)world.block < BLOCK_SIZE;
    if (is_inside)
        *key = world.block_key;
    return is_inside;
}

static void deliver(struct ferry_shm_peer *peer, uint8_t tag, void *data, size_t length)
{
    unsigned number = world.received[peer->shm->host.id][peer->id][tag]++;
    assert_int_equal(length, length_of(number));
    assert_true(memcmp(data, text + number % 256, length) == 0);
}

static void count_failure(struct ferry_shm_peer *peer)
{
    world.failures++;
}

static void make_block(void)
{
    struct stat file;
    int fd = memfd_create("block", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, BLOCK_SIZE), 0);
    assert_int_equal(fstat(fd, &file), 0);
    world.block = ferry_shm_map(fd, 0, BLOCK_SIZE);
    world.block_key = (struct ferry_shm_key){
        .serial = 1, .start = (uintptr_t)world.block, .length = BLOCK_SIZE, .inode = file.st_ino, .fd = fd};
}

int make_world(void **state)
{
    memset(&world, 0, sizeof world);
    world.ranks_on_host = 64;
    ferry_options_reset(&ferry_shm_options, &world.settings);
    fill_randomly(text, sizeof text, unit_seed());
    make_block();
    return 0;
}

int end_world(void **state)
{
    for (unsigned rank = 0; rank < RANKS; rank++)
        close_rank(rank);
    munmap(world.block, BLOCK_SIZE);
    close(world.block_key.fd);
    return 0;
}

void open_rank(unsigned rank)
{
    char why[FERRY_WHY_SIZE];
    struct ferry_shm_host host = {.log.write = write_log,
                                  .id = rank,
                                  .ranks = world.ranks_on_host,
                                  .may_sleep = world.may_sleep,
                                  .is_threaded = &world.is_threaded,
                                  .fetch_card = fetch_card,
                                  .name_peer = name_peer,
                                  .describe = describe,
                                  .deliver = deliver,
                                  .fail = count_failure};
    if (!ferry_shm_open(&world.ranks[rank], &host, &world.settings, why))
        fail_msg("%s", why);
    world.cards[rank] = world.ranks[rank].card;
    world.is_open[rank] = true;
}

void close_rank(unsigned rank)
{
    if (world.is_open[rank])
        ferry_shm_close(&world.ranks[rank]);
    world.is_open[rank] = false;
}

/* Opens both ranks if need be. */
struct ferry_shm_peer *peer_of(unsigned rank, unsigned other)
{
    if (!world.is_open[rank])
        open_rank(rank);
    if (!world.cards[other].version)
        open_rank(other);
    struct ferry_shm_peer *peer = ferry_shm_reach(&world.ranks[rank], other);
    assert_non_null(peer);
    return peer;
}

int progress(unsigned rank)
{
    ferry_shm_lock(&world.ranks[rank]);
    int events = ferry_shm_progress(&world.ranks[rank]);
    ferry_shm_unlock(&world.ranks[rank]);
    return events;
}

static void note_gone(struct ferry_shm_task *task)
{
    __atomic_store_n(&FERRY_CONTAINER(task, struct letter, message.task)->has_gone, true, __ATOMIC_RELEASE);
}

void send_numbered(struct ferry_shm_peer *peer, struct letter *letter, uint8_t tag, unsigned number)
{
    size_t length = length_of(number), head_length = FERRY_MIN(length, number % 100);
    *letter = (struct letter){.message = {.task.done = note_gone,
                                          .head = text + number % 256,
                                          .head_length = head_length,
                                          .body = text + number % 256 + head_length,
                                          .body_length = length - head_length,
                                          .tag = tag}};
    ferry_shm_lock(peer->shm);
    if (ferry_shm_send(peer, &letter->message))
        note_gone(&letter->message.task);
    ferry_shm_unlock(peer->shm);
}

static void note_done(struct ferry_shm_task *task)
{
    struct operation *operation = FERRY_CONTAINER(task, struct operation, op.task);
    assert_false(operation->is_done);
    operation->is_done = true;
}

/* The caller has filled in operation->op.atomic, if it is one. */
void start(struct ferry_shm_peer *peer, struct operation *operation, enum ferry_shm_op_kind kind, void *local,
           void *remote, size_t length)
{
    struct ferry_atomic atomic =
        kind == FERRY_SHM_OP_ATOMIC ? operation->op.atomic : (struct ferry_atomic){0};
    *operation = (struct operation){.op = {.task.done = note_done,
                                           .kind = kind,
                                           .local = local,
                                           .remote = (uintptr_t)remote,
                                           .length = length,
                                           .atomic = atomic}};
    describe(remote, length, &operation->op.key);
    ferry_shm_start(peer, &operation->op);
    assert_false(operation->is_done);
}
