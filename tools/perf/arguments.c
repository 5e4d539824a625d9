/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#include "tools/perf/perf.h"

#include "opal/base/log.h"
#include "opal/base/text.h"

#include <getopt.h>
#include <stdlib.h>

enum { LARGEST_SIZE = 1 << 30, LARGEST_FACTOR = 1024, LONGEST_SECONDS = 86400 };

const char *const operation_names[OPERATIONS] = {"send", "put", "get", "fetch_add"};

void plan_print_usage(void)
{
    puts("usage: mpirun -n 2 --mca pml ob1 --mca btl ferry,self ferry_perf [OPTION...]\n"
         "\n"
         "Measures latency, bandwidth and message rate between the first and the last rank, and checks the\n"
         "bytes.\n"
         "\n"
         "  --operations LIST  of send, put, get and fetch_add (all)\n"
         "  --sizes MIN[:MAX]  in bytes, k, m or g (8:2m)\n"
         "  --factor N         between one size and the next (4)\n"
         "  --seconds S        for each measurement (0.04)\n"
         "  --alloc-mem        take the buffers from MPI_Alloc_mem\n"
         "  --pairs            instead, try every pair of hosts and show a matrix\n"
         "  --by-rank          the same for every pair of ranks\n"
         "  --timeout S        the silence after which a pair counts as broken (10)\n"
         "  --csv, --json      instead of a table");
}

static bool parse_operations(struct plan *plan, const char *text, char *why)
{
    struct ferry_text rest = ferry_text_of(text);
    struct ferry_text item;
    size_t known = 0;
    size_t items = 0;

    while (ferry_text_next(&rest, ',', &item))
        items++;
    for (size_t i = 0; i < OPERATIONS; i++) {
        plan->wanted[i] = ferry_text_lists(text, operation_names[i]);
        known += plan->wanted[i];
    }
    if (items == 0 || known != items)
        return ferry_because(why, "--operations takes a list of send, put, get and fetch_add, not \"%s\"",
                             text);
    return true;
}

static bool parse_sizes(struct plan *plan, const char *text, char *why)
{
    struct ferry_text rest = ferry_text_of(text);
    struct ferry_text first = ferry_text_cut(&rest, ':');
    struct ferry_text last = rest.length ? ferry_text_cut(&rest, ':') : first;
    int64_t smallest;
    int64_t largest;

    if (rest.length || !ferry_text_number(first, &smallest) || !ferry_text_number(last, &largest) ||
        smallest < 0 || smallest > largest || largest > LARGEST_SIZE)
        return ferry_because(
            why, "--sizes takes a size or a rising range up to 1g, such as 8:64k, not \"%s\"", text);
    plan->smallest = (size_t)smallest;
    plan->largest = (size_t)largest;
    return true;
}

static bool parse_factor(struct plan *plan, const char *text, char *why)
{
    int64_t factor;

    if (!ferry_text_number(ferry_text_of(text), &factor) || factor < 2 || factor > LARGEST_FACTOR)
        return ferry_because(why, "--factor takes a whole number from 2 to %d, not \"%s\"", LARGEST_FACTOR,
                             text);
    plan->factor = (size_t)factor;
    return true;
}

static bool parse_seconds(double *seconds, const char *option, const char *text, char *why)
{
    char *end;

    *seconds = strtod(text, &end);
    if (ferry_text_of(end).length || !(*seconds > 0 && *seconds <= LONGEST_SECONDS))
        return ferry_because(why, "%s takes a positive number of seconds, such as 0.5, not \"%s\"", option,
                             text);
    return true;
}

static bool apply(struct plan *plan, int option, const char *word, char *why)
{
    switch (option) {
    case 'o':
        return parse_operations(plan, optarg, why);
    case 's':
        return parse_sizes(plan, optarg, why);
    case 'f':
        return parse_factor(plan, optarg, why);
    case 'S':
        return parse_seconds(&plan->seconds, "--seconds", optarg, why);
    case 't':
        return parse_seconds(&plan->patience, "--timeout", optarg, why);
    case 'a':
        plan->alloc_mem = true;
        return true;
    case 'p':
    case 'r':
        plan->pairs = true;
        plan->by_rank |= option == 'r';
        return true;
    case 'c':
    case 'j':
        plan->format = option == 'c' ? FORMAT_CSV : FORMAT_JSON;
        return true;
    case ':':
        return ferry_because(why, "%s needs a value", word);
    default:
        return ferry_because(why, "there is no option \"%s\"", word);
    }
}

enum verdict plan_parse(struct plan *plan, int argc, char **argv, char *why)
{
    static const struct option options[] = {
        {"operations", required_argument, NULL, 'o'},
        {"sizes", required_argument, NULL, 's'},
        {"factor", required_argument, NULL, 'f'},
        {"seconds", required_argument, NULL, 'S'},
        {"timeout", required_argument, NULL, 't'},
        {"alloc-mem", no_argument, NULL, 'a'},
        {"pairs", no_argument, NULL, 'p'},
        {"by-rank", no_argument, NULL, 'r'},
        {"csv", no_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };

    *plan = (struct plan){.wanted = {true, true, true, true},
                          .smallest = 8,
                          .largest = 2 << 20,
                          .factor = 4,
                          .seconds = 0.04,
                          .patience = 10};
    while (optind < argc) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:h", options, NULL);

        if (option == 'h')
            return PLAN_HELP;
        if (!apply(plan, option, word, why))
            return PLAN_WRONG;
    }
    return PLAN_RUN;
}
