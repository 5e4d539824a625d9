/* SPDX-License-Identifier: BSD-3-Clause */
/* ferry_info: what ferry would use on this host, with which settings, and what would go wrong. */
#include "tools/info/info.h"

#include "ferry_config.h"

#include <getopt.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: ferry_info [--params | --check | --env] [--json]\n"
    "\n"
    "Lists this host's RDMA ports and memory, and what ferry would choose and why.\n"
    "\n"
    "  --params   every option, with its value, where that comes from, and its meaning\n"
    "  --check    what would go wrong, and the remedy; exits with 1 if a job would fail\n"
    "  --env      shell lines that make mpirun use this installation: eval \"$(ferry_info --env)\"\n"
    "  --json     any of these for a script\n"
    "  --version\n";

struct request {
    int mode; /* an option's letter, or 0 for the list */
    bool is_json;
};

static _Noreturn void refuse(const char *what, const char *word)
{
    fprintf(stderr, "ferry_info: %s \"%s\"; see --help\n", what, word);
    exit(EXIT_USAGE);
}

static struct request parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"params", no_argument, NULL, 'p'},
        {"check", no_argument, NULL, 'c'},
        {"env", no_argument, NULL, 'e'},
        {"version", no_argument, NULL, 'v'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    struct request request = {0};

    while (optind < argc) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:h", options, NULL);

        if (option == -1 || option == '?')
            refuse("there is no option", word);
        if (option == 'j')
            request.is_json = true;
        else if (request.mode == 0 || request.mode == option || option == 'h')
            request.mode = option;
        else
            refuse("only one thing can be shown at a time, so run it again for", word);
    }
    return request;
}

static bool show(struct request request)
{
    struct outline outline;
    struct site site;
    bool is_well = true;

    site_load(&site);
    outline_begin(&outline, request.is_json);
    if (request.mode == 'p')
        show_params(&site, &outline);
    else if (request.mode == 'c')
        is_well = show_checks(&site, &outline);
    else if (request.mode == 'e')
        is_well = show_environment(&site, &outline);
    else
        show_host(&site, &outline);
    outline_end(&outline);
    site_release(&site);
    return is_well;
}

int main(int argc, char **argv)
{
    struct request request = parse_arguments(argc, argv);
    bool is_well = true;

    if (request.mode == 'h')
        fputs(usage, stdout);
    else if (request.mode == 'v')
        puts("ferry " FERRY_VERSION ", built for Open MPI " FERRY_OMPI_VERSION);
    else
        is_well = show(request);
    if (fflush(stdout) != 0) {
        perror("ferry_info: cannot write the output");
        return EXIT_USAGE;
    }
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
