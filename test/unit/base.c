/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/option.h"
#include "opal/base/table.h"
#include "opal/base/text.h"
#include "test/unit/unit.h"

struct settings {
    bool flag;
    int64_t count, clamped;
    int mode;
    char *text;
};

static const struct ferry_option rows[] = {
    {FERRY_OPTION(struct settings, flag, FLAG, "true")},
    {FERRY_OPTION(struct settings, count, NUMBER, "4k"), .least = -1, .most = 1 << 20},
    {FERRY_OPTION(struct settings, clamped, NUMBER, "7"), .most = 7, .clamps = true},
    {FERRY_OPTION(struct settings, mode, CHOICE, "auto"), .choices = "spin,sleep,auto"},
    {FERRY_OPTION(struct settings, text, TEXT, "")},
};
static const struct ferry_options options = {"btl", rows, FERRY_COUNT_OF(rows), sizeof(struct settings)};

static bool set(struct settings *settings, const char *name, const char *text, char *why)
{
    return ferry_option_set(ferry_options_find(&options, name), settings, text, why);
}

static void options_are_read_as_people_type_them(void **state)
{
    struct settings s = {0};
    char why[FERRY_WHY_SIZE];
    ferry_options_reset(&options, &s);
    assert_true(s.flag && s.count == 4096 && s.mode == 2 && !strcmp(s.text, ""));
    assert_true(set(&s, "flag", " No\r\n", why) && !s.flag);
    assert_true(set(&s, "count", " 64 KiB ", why) && s.count == 65536);
    assert_true(set(&s, "count", "0x10,", why) && s.count == 16);
    assert_true(set(&s, "count", "-1", why) && s.count == -1);
    assert_true(set(&s, "clamped", "15", why) && s.clamped == 7);
    assert_true(set(&s, "mode", "SLEEP ", why) && s.mode == 1);
    assert_true(set(&s, "text", " a, b \r", why) && !strcmp(s.text, "a, b"));
    assert_true(set(&s, "text", "\"a, b\" ;", why) && !strcmp(s.text, "a, b"));
    assert_true(set(&s, "text", "2k,", why) && !strcmp(s.text, "2k"));
    assert_true(set(&s, "count", "' 8k'", why) && s.count == 8192);
    assert_true(set(&s, "text", "\"\"", why) && !*s.text);
    assert_true(set(&s, "count", " ", why) && s.count == 4096);
    ferry_options_release(&options, &s);
}

static void a_wrong_value_is_quoted_and_changes_nothing(void **state)
{
    static const char *const wrong[][2] = {
        {"count", "12x"},  {"count", "2m"}, {"count", "1.5k"}, {"count", "k"},    {"count", "09"},
        {"flag", "maybe"}, {"mode", "spi"}, {"count", ","},    {"count", "\"8k"}, {"count", "99999999999g"}};
    struct settings s = {0};
    char why[FERRY_WHY_SIZE];
    ferry_options_reset(&options, &s);
    for (size_t i = 0; i < FERRY_COUNT_OF(wrong); i++) {
        assert_false(set(&s, wrong[i][0], wrong[i][1], why));
        assert_non_null(strstr(why, wrong[i][1]));
        assert_non_null(strstr(why, "expected"));
    }
    assert_true(s.flag && s.count == 4096 && s.mode == 2);
    ferry_options_release(&options, &s);
}

static void any_number_survives_any_spelling(void **state)
{
    static const char *const forms[] = {"%lld", " 0x%llx ", "0%llo", "%lld\r\n"};
    uint64_t random = unit_seed();
    for (int i = 0; i < 10000; i++) {
        long long number = (long long)(unit_random(&random) >> (1 + i % 63));
        int64_t read;
        char text[64];
        snprintf(text, sizeof text, forms[i % 4], number);
        assert_true(ferry_text_number(ferry_text_of(text), &read));
        assert_int_equal(read, number);
    }
}

static void lists_ignore_blanks_case_and_empty_items(void **state)
{
    assert_true(ferry_text_lists(" SHM , ,verbs,\r\n", "shm"));
    assert_true(ferry_text_lists("shm,verbs,", "verbs"));
    assert_false(ferry_text_lists("shm,verbs", "verb"));
    assert_false(ferry_text_lists(",", ""));
}

static void the_table_agrees_with_an_array(void **state)
{
    enum { KEYS = 700 };
    static void *expected[KEYS];
    struct ferry_table table;
    uint64_t random = unit_seed();
    ferry_table_init(&table);
    for (int step = 0; step < 200000; step++) {
        uint64_t index = unit_random(&random) % KEYS, key = index << (index % 3 * 16) | index << 48;
        assert_ptr_equal(ferry_table_find(&table, key), expected[index]);
        if (expected[index])
            ferry_table_remove(&table, key);
        else
            assert_true(ferry_table_add(&table, key, &expected[index]));
        expected[index] = expected[index] ? NULL : &expected[index];
    }
    ferry_table_release(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_are_read_as_people_type_them),
        cmocka_unit_test(a_wrong_value_is_quoted_and_changes_nothing),
        cmocka_unit_test(any_number_survives_any_spelling),
        cmocka_unit_test(lists_ignore_blanks_case_and_empty_items),
        cmocka_unit_test(the_table_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
