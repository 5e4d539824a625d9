/* SPDX-License-Identifier: BSD-3-Clause */
/* Parameters read without Open MPI, openib's names, and the log's notices. */
#include "opal/host/log.h"
#include "opal/host/once.h"
#include "opal/host/openib.h"
#include "test/unit/unit.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/ferry-params-XXXXXX";

static int enter_folder(void **state)
{
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    DIR *entries = opendir(".");
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        unlink(entry->d_name);
    if (entries)
        closedir(entries);
    return rmdir(folder);
}

static void write_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void expect_param(const struct ferry_params *params, const char *name, const char *value,
                         const char *source)
{
    const struct ferry_param *param = ferry_params_find(params, name);
    assert_non_null(param);
    assert_string_equal(param->value, value);
    assert_string_equal(param->source, source);
}

static void sources_win_in_open_mpis_order(void **state)
{
    struct ferry_params params;
    write_file("override", "a = override\n");
    write_file("user", "a=user\nb=user\nc=early\nc=late\n");
    write_file("site", "a=site\nb=site\nc=site\nd=site\n");
    setenv("OMPI_MCA_a", "environment", 1);
    setenv("OMPI_MCA_b", "environment", 1);
    ferry_params_read(&params, "override", "missing,user:site");
    expect_param(&params, "a", "override", "override:1");
    expect_param(&params, "b", "environment", "the environment");
    expect_param(&params, "c", "late", "user:4");
    expect_param(&params, "d", "site", "site:4");
    ferry_params_release(&params);
    unsetenv("OMPI_MCA_a");
    unsetenv("OMPI_MCA_b");
}

static void files_are_read_as_people_write_them(void **state)
{
    struct ferry_params params;
    write_file("typed",
               "\xef\xbb\xbfmarked = 1\r\n# e = 1\r\n  f\t=  x=1, y \r\ng = \"quoted\"\nh =\njunk\n= 3\n"
               "-x A=1 --mca i 5 -mca j \"6, 7\"");
    ferry_params_read(&params, NULL, "typed");
    assert_string_equal(params.flaws[FERRY_FLAW_MARK], "typed:1");
    assert_string_equal(params.flaws[FERRY_FLAW_CRLF], "typed:1");
    assert_string_equal(params.flaws[FERRY_FLAW_JUNK], "typed:6");
    expect_param(&params, "marked", "1", "typed:1");
    assert_string_equal(ferry_params_find(&params, "marked")->typed, "1\r");
    assert_null(ferry_params_find(&params, "e"));
    expect_param(&params, "f", "x=1, y", "typed:3");
    expect_param(&params, "g", "\"quoted\"", "typed:4");
    expect_param(&params, "h", "", "typed:5");
    expect_param(&params, "i", "5", "typed:8");
    expect_param(&params, "j", "6, 7", "typed:8");
    ferry_params_release(&params);
}

static void comments_hide_what_they_hide_from_open_mpi(void **state)
{
    struct ferry_params params;
    write_file("commented",
               "/* old\na = 1\n*/ b = 2\n/**/ /* # */ c = /*\n// a = 4\n# /*\nd = 5\n/*/\na = 6\n");
    ferry_params_read(&params, NULL, "commented");
    assert_null(ferry_params_find(&params, "a"));
    expect_param(&params, "b", "2", "commented:3");
    expect_param(&params, "c", "/*", "commented:4");
    expect_param(&params, "d", "5", "commented:7");
    assert_null(params.flaws[FERRY_FLAW_JUNK]);
    ferry_params_release(&params);
}

static void the_last_assignment_survives_any_junk(void **state)
{
    static const char alphabet[] = "ab =#-\"'\r\n\t/";
    uint64_t seed = unit_seed();
    for (int round = 0; round < 300; round++) {
        struct ferry_params params;
        char text[128] = "";
        size_t length = unit_random(&seed) % 100;
        for (size_t i = 0; i < length; i++)
            text[i] = alphabet[unit_random(&seed) % (sizeof alphabet - 1)];
        snprintf(text + length, sizeof text - length, "\na = %d", round);
        write_file("junk", text);
        ferry_params_read(&params, NULL, "junk");
        assert_int_equal(strtol(ferry_params_find(&params, "a")->value, NULL, 10), round);
        ferry_params_release(&params);
    }
}

static const struct ferry_option rows[] = {
    {.name = "mtu", .openib = "=,ib_mtu"}, {.name = "depth", .openib = "rd_atom"}, {.name = "wait"}};
static const struct ferry_options table = {"btl", rows, FERRY_COUNT_OF(rows), 0};

static void ferrys_own_name_beats_openibs(void **state)
{
    struct ferry_params params;
    write_file("names",
               "btl_openib_ib_mtu = 1\nbtl_openib_rd_atom = 2\nbtl_ferry_depth = 3\nbtl_openib_wait = 4\n");
    ferry_params_read(&params, NULL, "names");
    assert_string_equal(ferry_openib_decider(&params, &table, &rows[0])->value, "1");
    assert_string_equal(ferry_openib_decider(&params, &table, &rows[1])->value, "3");
    assert_null(ferry_openib_decider(&params, &table, &rows[2]));
    ferry_params_release(&params);
}

static const char *why_dead(char *name)
{
    const struct ferry_options *const tables[] = {&table};
    return ferry_openib_why_dead(&(struct ferry_param){.name = name}, tables, 1);
}

static void dead_settings_are_named(void **state)
{
    assert_null(why_dead("btl_openib_mtu"));
    assert_null(why_dead("btl_openib_ib_mtu"));
    assert_null(why_dead("btl_tcp_if_include"));
    assert_non_null(why_dead("btl_openib_depth"));
    assert_non_null(strstr(why_dead("BTL_OPENIB_MTU"), "lower case"));
    assert_non_null(strstr(why_dead("btl_openib_MTU"), "lower case"));
    assert_non_null(strstr(why_dead("btl_openib_rd_num"), "receive_queues"));
    assert_non_null(strstr(why_dead("mpool_rdma_rcache_size_limit"), "rcache_ferry_size_limit"));
    assert_true(ferry_openib_displaces_ferry("openib, self,vader"));
    assert_false(ferry_openib_displaces_ferry("^uct,openib"));
    assert_false(ferry_openib_displaces_ferry("openib,ferry"));
    assert_false(ferry_openib_displaces_ferry(NULL));
}

static void a_mark_is_first_once_with_or_without_a_job_folder(void **state)
{
    char path[PATH_MAX];
    setenv("PMIX_NAMESPACE", folder, 1);
    setenv("PMIX_SERVER_TMPDIR", folder, 1);
    assert_true(ferry_host_is_first(1));
    assert_false(ferry_host_is_first(1));
    assert_true(ferry_host_job_file("1", path, sizeof path) && access(path, F_OK) == 0);

    chmod(folder, 0777);
    assert_false(ferry_host_job_file("2", path, sizeof path));
    assert_true(ferry_host_is_first(2));
    assert_false(ferry_host_is_first(2));
    chmod(folder, 0700);
}

static void a_held_notice_is_dropped_only_if_the_first_rank_printed_it(void **state)
{
    char printed[256] = "", expected[256];
    uint64_t mark = ferry_host_mark_of("common");
    int saved = dup(STDERR_FILENO);
    FILE *file = fopen("printed", "w+");
    dup2(fileno(file), STDERR_FILENO);
    setenv("PMIX_RANK", "3", 1);
    ferry_host_hold_notices();
    ferry_log(&ferry_host_log, FERRY_NOTICE, "common");
    ferry_log(&ferry_host_log, FERRY_NOTICE, "mine");
    ferry_log(&ferry_host_log, FERRY_DETAIL, "detail");
    ferry_log(&ferry_host_log, FERRY_ERROR, "error");
    ferry_host_release_notices(&mark, 1);
    ferry_log(&ferry_host_log, FERRY_NOTICE, "mine");
    dup2(saved, STDERR_FILENO);
    assert_true(pread(fileno(file), printed, sizeof printed - 1, 0) > 0);
    fclose(file);
    snprintf(expected, sizeof expected, "ferry: %s: error\nferry: %s: mine\n", ferry_host_name(),
             ferry_host_name());
    assert_string_equal(printed, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_win_in_open_mpis_order),
        cmocka_unit_test(files_are_read_as_people_write_them),
        cmocka_unit_test(comments_hide_what_they_hide_from_open_mpi),
        cmocka_unit_test(the_last_assignment_survives_any_junk),
        cmocka_unit_test(ferrys_own_name_beats_openibs),
        cmocka_unit_test(dead_settings_are_named),
        cmocka_unit_test(a_mark_is_first_once_with_or_without_a_job_folder),
        cmocka_unit_test(a_held_notice_is_dropped_only_if_the_first_rank_printed_it),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
