/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/option.h"

#include "opal/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Stands in when even a copy of the default cannot be allocated. */
static char no_text[1];

static int position_in(const char *choices, struct ferry_text text)
{
    struct ferry_text rest = ferry_text_of(choices), item;
    for (int position = 0; ferry_text_next(&rest, ',', &item); position++)
        if (item.length == text.length && !strncasecmp(item.start, text.start, text.length))
            return position;
    return -1;
}

static bool set_flag(bool *flag, struct ferry_text text, char *expected)
{
    int64_t number;
    if (ferry_text_number(text, &number))
        *flag = number != 0;
    else if (position_in("true,t,yes,y,on,enabled", text) >= 0)
        *flag = true;
    else if (position_in("false,f,no,n,off,disabled", text) >= 0)
        *flag = false;
    else
        return ferry_because(expected, "true or false");
    return true;
}

static bool set_number(const struct ferry_option *option, int64_t *field, struct ferry_text text,
                       char *expected)
{
    int64_t number;
    if (!ferry_text_number(text, &number) ||
        (!option->clamps && (number < option->least || number > option->most)))
        return ferry_because(expected, "a whole number from %" PRId64 " to %" PRId64, option->least,
                             option->most);
    *field = FERRY_MAX(option->least, FERRY_MIN(option->most, number));
    return true;
}

static bool set_choice(const struct ferry_option *option, int *field, struct ferry_text text, char *expected)
{
    int position = position_in(option->choices, text);
    if (position < 0)
        return ferry_because(expected, "one of %s", option->choices);
    *field = position;
    return true;
}

static void replace_text(char **field, char *text)
{
    if (*field != no_text)
        free(*field);
    *field = text;
}

static bool set_text(const struct ferry_option *option, char **field, struct ferry_text text, char *expected)
{
    char *copy = strndup(text.start, text.length);
    if (!*field)
        *field = no_text;
    if (!copy)
        return ferry_because(expected, "a text that fits in memory");
    if (*copy && option->check && !option->check(copy, expected)) {
        free(copy);
        return false;
    }
    replace_text(field, copy);
    return true;
}

/* What is nothing but separators stays, to be refused. */
static struct ferry_text without_last_separators(struct ferry_text text)
{
    size_t length = text.length;
    while (length &&
           (strchr(",;:", text.start[length - 1]) || isspace((unsigned char)text.start[length - 1])))
        length--;
    return length ? (struct ferry_text){text.start, length} : text;
}

/* Open MPI leaves the quotes on a value from a parameter file. */
static struct ferry_text cleaned(struct ferry_text text)
{
    size_t before;
    do {
        before = text.length;
        text = ferry_text_unquoted(without_last_separators(text));
    } while (text.length < before);
    return text;
}

static bool set_field(const struct ferry_option *option, void *field, struct ferry_text text, char *expected)
{
    switch (option->kind) {
    case FERRY_OPTION_FLAG:
        return set_flag(field, text, expected);
    case FERRY_OPTION_NUMBER:
        return set_number(option, field, text, expected);
    case FERRY_OPTION_CHOICE:
        return set_choice(option, field, text, expected);
    default:
        return set_text(option, field, text, expected);
    }
}

bool ferry_option_set(const struct ferry_option *option, void *settings, const char *text, char *why)
{
    char expected[FERRY_WHY_SIZE];
    struct ferry_text typed = ferry_text_of(text), value = cleaned(typed);
    if (!value.length)
        value = ferry_text_of(option->fallback);
    return set_field(option, (char *)settings + option->offset, value, expected) ||
           ferry_because(why, "'%.*s' is not valid: expected %s", (int)FERRY_MIN(typed.length, 100),
                         typed.start, expected);
}

bool ferry_option_is_clamped(const struct ferry_option *option, const char *text)
{
    int64_t number;
    return option->clamps && ferry_text_number(cleaned(ferry_text_of(text)), &number) &&
           (number < option->least || number > option->most);
}

void ferry_option_show(const struct ferry_option *option, const void *settings, char *text, size_t size)
{
    const void *field = (const char *)settings + option->offset;
    struct ferry_text rest = ferry_text_of(option->choices), choice = rest;
    switch (option->kind) {
    case FERRY_OPTION_FLAG:
        snprintf(text, size, "%s", *(const bool *)field ? "true" : "false");
        break;
    case FERRY_OPTION_NUMBER:
        snprintf(text, size, "%" PRId64, *(const int64_t *)field);
        break;
    case FERRY_OPTION_CHOICE:
        for (int position = 0; position <= *(const int *)field; position++)
            choice = ferry_text_cut(&rest, ',');
        snprintf(text, size, "%.*s", FERRY_TEXT_ARGUMENTS(choice));
        break;
    default:
        snprintf(text, size, "%s", *(char *const *)field);
    }
}

const struct ferry_option *ferry_options_find(const struct ferry_options *options, const char *name)
{
    for (size_t i = 0; i < options->count; i++)
        if (!strcmp(options->rows[i].name, name))
            return &options->rows[i];
    return NULL;
}

void ferry_options_reset(const struct ferry_options *options, void *settings)
{
    char why[FERRY_WHY_SIZE];
    for (size_t i = 0; i < options->count; i++) {
        bool valid = ferry_option_set(&options->rows[i], settings, NULL, why);
        ferry_assert(valid);
    }
}

void ferry_options_release(const struct ferry_options *options, void *settings)
{
    for (size_t i = 0; i < options->count; i++)
        if (options->rows[i].kind == FERRY_OPTION_TEXT)
            replace_text((void *)((char *)settings + options->rows[i].offset), no_text);
}
