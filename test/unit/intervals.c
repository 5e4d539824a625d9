/* SPDX-License-Identifier: BSD-3-Clause */
/* The interval tree against a plain array. */
#include "opal/base/intervals.h"
#include "test/unit/unit.h"

enum { NODES = 300, SPACE = 500 };

static struct ferry_interval nodes[NODES];
static bool is_added[NODES], is_offered[NODES];

static bool note_offer(struct ferry_interval *interval, void *context)
{
    assert_false(is_offered[interval - nodes]);
    is_offered[interval - nodes] = true;
    return false;
}

static int checked_height(const struct ferry_interval *node)
{
    if (!node)
        return 0;
    int left = checked_height(node->child[0]), right = checked_height(node->child[1]);
    assert_true(abs(left - right) < 2);
    return 1 + FERRY_MAX(left, right);
}

static void check_search(const struct ferry_intervals *tree, uintptr_t start, uintptr_t end, bool covering)
{
    __typeof__(ferry_intervals_covering) *search =
        covering ? ferry_intervals_covering : ferry_intervals_overlapping;
    bool any = false;
    memset(is_offered, 0, sizeof is_offered);
    assert_null(search(tree, start, end, note_offer, NULL));
    for (int i = 0; i < NODES; i++) {
        bool matches = covering ? nodes[i].start <= start && end <= nodes[i].end
                                : nodes[i].start < end && start < nodes[i].end;
        assert_int_equal(is_offered[i], is_added[i] && matches);
        any |= is_offered[i];
    }
    struct ferry_interval *first = search(tree, start, end, NULL, NULL);
    assert_true(any ? first && is_offered[first - nodes] : !first);
}

static void searches_match_an_array(void **state)
{
    struct ferry_intervals tree = {0};
    uint64_t random = unit_seed();
    for (int step = 0; step < 5000; step++) {
        size_t i = unit_random(&random) % NODES;
        if (is_added[i]) {
            ferry_intervals_remove(&tree, &nodes[i]);
        } else {
            nodes[i].start = unit_random(&random) % SPACE;
            nodes[i].end = nodes[i].start + 1 + unit_random(&random) % (step % 16 ? 8 : SPACE);
            ferry_intervals_add(&tree, &nodes[i]);
        }
        is_added[i] = !is_added[i];
        checked_height(tree.root);
        uintptr_t start = unit_random(&random) % SPACE;
        check_search(&tree, start, start + 1 + unit_random(&random) % 20, step % 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(searches_match_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
