/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the reference sections of ferry(7), as roff, from the tables that the plug-ins register. */
#include "tools/info/tables.h"

#include "opal/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 128 };

static void print_escaped(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else
            putchar(*text);
    }
}

static void print_domain(const struct ferry_option *option)
{
    if (option->kind == FERRY_OPTION_FLAG)
        puts("True or false.");
    else if (option->kind == FERRY_OPTION_CHOICE)
        printf("One of %s.\n", option->choices);
    else if (option->kind == FERRY_OPTION_NUMBER && option->most == INT64_MAX)
        printf("At least %" PRId64 ".\n", option->least);
    else if (option->kind == FERRY_OPTION_NUMBER)
        printf("%s %" PRId64 " to %" PRId64 ".\n", option->clamps ? "Clamped to" : "From", option->least,
               option->most);
}

static void print_openib_names(const struct ferry_option *option)
{
    struct ferry_text rest = ferry_text_of(option->openib);
    struct ferry_text name;
    bool any = false;

    for (; ferry_text_next(&rest, ',', &name); any = true) {
        if (ferry_text_is(name, "="))
            name = ferry_text_of(option->name);
        printf("%s btl_openib_%.*s", any ? " or" : "Also read from", FERRY_TEXT_ARGUMENTS(name));
    }
    if (any)
        puts(".");
}

static void print_option(const struct ferry_options *table, const struct ferry_option *option)
{
    char name[NAME_SIZE];

    option_name(table, option, name, sizeof(name));
    printf(".TP\n\\fB%s\\fR (", name);
    print_escaped(*option->fallback ? option->fallback : "not set");
    puts(")");
    print_escaped(option->help);
    puts(option->help[strlen(option->help) - 1] == '.' ? "" : ".");
    print_domain(option);
    print_openib_names(option);
}

int main(void)
{
    struct tables tables = tables_of_ferry();

    for (size_t table = 0; table < tables.count; table++)
        for (size_t row = 0; row < tables.items[table]->count; row++)
            print_option(tables.items[table], &tables.items[table]->rows[row]);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
