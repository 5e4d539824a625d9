/* SPDX-License-Identifier: BSD-3-Clause */
/* The tools' pure parts: JSON, the checking pattern and the matrix of pairs. */
#include "test/unit/unit.h"

#include "tools/common/json.h"
#include "tools/common/pattern.h"
#include "tools/perf/matrix.h"

#include <math.h>

static void expect_quoted(const char *raw, const char *expected)
{
    char text[128] = "";
    struct json json = {.stream = fmemopen(text, sizeof(text), "w")};

    json_string(&json, NULL, raw);
    fclose(json.stream);
    assert_string_equal(text, expected);
}

static void json_escapes_and_repairs(void **state)
{
    (void)state;
    expect_quoted("a\"b\\c\n", "\"a\\\"b\\\\c\\u000a\"");
    expect_quoted("\xc3\xa9\xe2\x82\xac\xf0\x9f\x9a\xa2", "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x9a\xa2\"");
    expect_quoted("cut \xe2\x82", "\"cut \\ufffd\\ufffd\"");
    expect_quoted("long \xc0\xaf", "\"long \\ufffd\\ufffd\"");
    expect_quoted("surrogate \xed\xa0\x80", "\"surrogate \\ufffd\\ufffd\\ufffd\"");
    expect_quoted("high \xf4\x90\x80\x80", "\"high \\ufffd\\ufffd\\ufffd\\ufffd\"");
    expect_quoted(NULL, "null");
}

static void json_nests(void **state)
{
    char text[256] = "";
    struct json json = {.stream = fmemopen(text, sizeof(text), "w")};

    (void)state;
    json_begin_object(&json, NULL);
    json_begin_array(&json, "none");
    json_end_array(&json);
    json_begin_array(&json, "some");
    json_real(&json, NULL, INFINITY);
    json_integer(&json, NULL, -3);
    json_end_array(&json);
    json_end_object(&json);
    fclose(json.stream);
    assert_string_equal(text, "{\n  \"none\": [],\n  \"some\": [\n    null,\n    -3\n  ]\n}\n");
}

static void pattern_shows_any_flipped_bit(void **state)
{
    uint64_t random = unit_seed();
    unsigned char buffer[100];

    (void)state;
    for (int turn = 0; turn < 2000; turn++) {
        size_t size = 1 + unit_random(&random) % sizeof(buffer);
        size_t spoiled = unit_random(&random) % size;
        uint64_t seed = unit_random(&random);

        ferry_pattern_fill(buffer, size, seed);
        assert_int_equal(ferry_pattern_mismatch(buffer, size, seed), size);
        buffer[spoiled] ^= 1 << unit_random(&random) % 8;
        assert_int_equal(ferry_pattern_mismatch(buffer, size, seed), spoiled / 8 * 8);
    }
}

static void every_pair_meets_once(void **state)
{
    (void)state;
    for (size_t hosts = 1; hosts <= 33; hosts++) {
        for (size_t host = 0; host < hosts; host++) {
            uint64_t met = 0;

            for (size_t round = 0; round < hosts; round++) {
                size_t partner = matrix_partner(hosts, host, round);

                assert_int_equal(matrix_partner(hosts, partner, round), host);
                met |= UINT64_C(1) << partner;
            }
            assert_int_equal(met, (UINT64_C(1) << hosts) - 1);
        }
    }
}

static void slow_links_are_judged_by_their_kind(void **state)
{
    char names[4][HOST_NAME_SIZE] = {"a", "b", "c", "d"};
    struct link links[16] = {{0}};
    struct matrix matrix = {4, names, links};
    char text[2048] = "";
    FILE *stream = fmemopen(text, sizeof(text), "w");

    (void)state;
    for (size_t one = 0; one < 4; one++)
        for (size_t other = one; other < 4; other++)
            *matrix_link(&matrix, one, other) = one == other ? (struct link){LINK_OK, 0.1, 50000, "shm"}
                                                             : (struct link){LINK_OK, 2, 10000, "verbs"};
    matrix_link(&matrix, 0, 1)->latency_us = 3.9;
    matrix_link(&matrix, 0, 2)->latency_us = 4.1;
    matrix_link(&matrix, 3, 1)->megabytes_per_second = 4000;
    matrix_link(&matrix, 2, 3)->state = LINK_SILENT;
    assert_true(matrix_mark_slow(&matrix));
    matrix_print(&matrix, FORMAT_TABLE, stream);
    fclose(stream);
    assert_non_null(strstr(text, "verbs 4.10 10000 SLOW"));
    assert_non_null(strstr(text, "BROKEN (silent)"));
    assert_non_null(
        strstr(text, "\nslow: a and c\nslow: b and d\nsilent: c and d\n10 tried, 2 slow, 1 broken\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_escapes_and_repairs),
        cmocka_unit_test(json_nests),
        cmocka_unit_test(pattern_shows_any_flipped_bit),
        cmocka_unit_test(every_pair_meets_once),
        cmocka_unit_test(slow_links_are_judged_by_their_kind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
