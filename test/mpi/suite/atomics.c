/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Atomics and locks. A word is never used with two different operations at once: MPI leaves that
 * undefined, and osc/rdma guards accumulates with a lock that compare-and-swap does not take.
 */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 64 };

/* A window seen as an array of 32-bit or of 64-bit integers. */
struct words {
    MPI_Win window;
    MPI_Datatype type;
    size_t width;
    void *memory;
};

union word {
    int32_t narrow;
    int64_t wide;
};

static union word encode(const struct words *words, int64_t value)
{
    union word word = {.wide = value};

    if (words->width == sizeof(int32_t))
        word.narrow = (int32_t)value;
    return word;
}

static int64_t decode(const struct words *words, union word word)
{
    return words->width == sizeof(int32_t) ? word.narrow : word.wide;
}

/* All zero, with a shared lock held on every rank. `single_intrinsic` is that info key's value, or NULL. */
static struct words words_open(size_t width, const char *single_intrinsic)
{
    struct words words = {.type = width == sizeof(int32_t) ? MPI_INT32_T : MPI_INT64_T,
                          .width = width,
                          .memory = allocate(WINDOW_BYTES)};
    MPI_Info info;

    MPI_Info_create(&info);
    if (single_intrinsic)
        MPI_Info_set(info, "acc_single_intrinsic", single_intrinsic);
    MPI_Win_create(words.memory, WINDOW_BYTES, (int)width, info, MPI_COMM_WORLD, &words.window);
    MPI_Info_free(&info);
    MPI_Win_lock_all(0, words.window);
    return words;
}

static void words_close(struct words *words)
{
    MPI_Win_unlock_all(words->window);
    MPI_Win_free(&words->window);
    free(words->memory);
}

/* Collective: afterwards every rank's operations so far show in its target's memory. */
static void words_settle(const struct words *words)
{
    MPI_Win_flush_all(words->window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(words->window);
}

static int64_t own_word(const struct words *words, int index)
{
    union word word = {.wide = 0};

    memcpy(&word, (char *)words->memory + (size_t)index * words->width, words->width);
    return decode(words, word);
}

static int64_t fetch_and_op(const struct words *words, int target, int index, MPI_Op op, int64_t operand)
{
    union word in = encode(words, operand);
    union word out = {.wide = 0};

    MPI_Fetch_and_op(&in, &out, words->type, target, index, op, words->window);
    MPI_Win_flush(target, words->window);
    return decode(words, out);
}

static int64_t compare_and_swap(const struct words *words, int target, int index, int64_t old, int64_t new)
{
    union word compare = encode(words, old);
    union word in = encode(words, new);
    union word out = {.wide = 0};

    MPI_Compare_and_swap(&in, &compare, &out, words->type, target, index, words->window);
    MPI_Win_flush(target, words->window);
    return decode(words, out);
}

/* Takes one word through every operation, across zero so that a carry would reach its neighbour. */
static void apply_each_operation(const struct words *words, int target, int index)
{
    const int64_t high = INT64_C(1) << (8 * words->width - 2);
    const struct {
        MPI_Op op;
        int64_t operand;
        int64_t result;
    } steps[] = {
        {MPI_SUM, -3, -3},        {MPI_SUM, 8, 5},           {MPI_BOR, high | 2, high | 7},
        {MPI_BAND, ~1, high | 6}, {MPI_BXOR, high | 12, 10}, {MPI_MAX, 7, 10},
        {MPI_MAX, high, high},    {MPI_MIN, -9, -9},         {MPI_MAX, 4, 4},
        {MPI_PROD, 3, 12},        {MPI_NO_OP, 0, 12},        {MPI_REPLACE, -high, -high},
    };
    int64_t value = 0;

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        expect_equal(fetch_and_op(words, target, index, steps[i].op, steps[i].operand), value,
                     "a fetched value");
        value = steps[i].result;
    }
    expect_equal(compare_and_swap(words, target, index, 0, 1), value, "the result of a refused swap");
    expect_equal(compare_and_swap(words, target, index, value, -index), value, "the result of a swap");
}

static void check_operations(size_t width)
{
    struct words words = words_open(width, NULL);

    /* Words 2 and 5 are the first and the second half of an aligned 64 bits when they are narrow. */
    apply_each_operation(&words, rank_after(1), 2);
    words_settle(&words);
    apply_each_operation(&words, rank_before(1), 5);
    words_settle(&words);
    apply_each_operation(&words, job.rank, 7);
    words_settle(&words);
    for (int i = 0; i < 8; i++)
        expect_equal(own_word(&words, i), i == 2 || i == 5 || i == 7 ? -i : 0, "a word of the window");
    words_close(&words);
}

void case_atomics_32(void)
{
    check_operations(sizeof(int32_t));
}

void case_atomics_64(void)
{
    check_operations(sizeof(int64_t));
}

typedef int64_t increment_function(const struct words *words, int owner, int index);

static int64_t increment_by_adding(const struct words *words, int owner, int index)
{
    return fetch_and_op(words, owner, index, MPI_SUM, 1);
}

static int64_t increment_by_swapping(const struct words *words, int owner, int index)
{
    int64_t guess = 0;

    for (;;) {
        int64_t found = compare_and_swap(words, owner, index, guess, guess + 1);

        if (found == guess)
            return found;
        guess = found;
    }
}

/* The counter is exact if it ends at the number of increments, and each saw a different value. */
static void count_together(const struct words *words, int owner, int index, increment_function *increment,
                           bool owner_joins)
{
    size_t each = scaled(12, 300);
    size_t total = each * (size_t)(owner_joins ? job.size : job.size - 1);
    int *seen = allocate(total * sizeof(*seen));

    for (size_t i = 0; i < each && (owner_joins || job.rank != owner); i++) {
        int64_t ticket = increment(words, owner, index);

        if (ticket < 0 || ticket >= (int64_t)total)
            fail("a counter that ends at %zu stood at %lld", total, (long long)ticket);
        seen[ticket]++;
    }
    words_settle(words);
    if (job.rank == owner)
        expect_equal(own_word(words, index), (int64_t)total,
                     increment == increment_by_adding ? "the added counter" : "the swapped counter");
    MPI_Allreduce(MPI_IN_PLACE, seen, (int)total, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; i < total; i++)
        expect_equal(seen[i], 1, "the number of increments that saw one value");
    free(seen);
}

static void check_counters(const char *single_intrinsic, bool owner_swaps)
{
    for (size_t width = sizeof(int32_t); width <= sizeof(int64_t); width *= 2) {
        struct words words = words_open(width, single_intrinsic);

        /* A host's lowest rank holds the locks of the others, so the first and the last rank differ. */
        count_together(&words, 0, 0, increment_by_adding, true);
        count_together(&words, job.size - 1, 1, increment_by_adding, true);
        count_together(&words, 1, 3, increment_by_swapping, owner_swaps);
        words_close(&words);
    }
}

void case_counter(void)
{
    check_counters(NULL, true);
}

void case_counter_intrinsic(void)
{
    check_counters("true", true);
    /*
     * With it turned off, Open MPI 5 lets a rank that is alone on its host swap its own word with a plain
     * load and store, under a lock that remote swaps do not take. No adapter's atomic is exact against that.
     */
    check_counters("false", OMPI_MAJOR_VERSION < 5 || !job_spans_hosts());
}

/* A get and a put count exactly only if the lock excludes, and the put has landed when it is released. */
void case_lock_excludes(void)
{
    enum { OWNER = 1 };
    struct words words = words_open(sizeof(int64_t), NULL);
    size_t each = scaled(10, 200);

    MPI_Win_unlock_all(words.window);
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < each; i++) {
        int64_t value;

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, OWNER, 0, words.window);
        MPI_Get(&value, 1, MPI_INT64_T, OWNER, 0, 1, MPI_INT64_T, words.window);
        MPI_Win_flush(OWNER, words.window);
        value++;
        MPI_Put(&value, 1, MPI_INT64_T, OWNER, 0, 1, MPI_INT64_T, words.window);
        MPI_Win_unlock(OWNER, words.window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, words.window);
    words_settle(&words);
    if (job.rank == OWNER)
        expect_equal(own_word(&words, 0), (int64_t)each * job.size, "the locked counter");
    words_close(&words);
}
