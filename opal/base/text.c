/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct ferry_text trimmed(const char *start, size_t length)
{
    while (length && isspace((unsigned char)*start)) {
        start++;
        length--;
    }
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return (struct ferry_text){start, length};
}

struct ferry_text ferry_text_of(const char *string)
{
    return string ? trimmed(string, strlen(string)) : (struct ferry_text){"", 0};
}

struct ferry_text ferry_text_unquoted(struct ferry_text text)
{
    bool is_quoted = text.length >= 2 && (*text.start == '"' || *text.start == '\'') &&
                     text.start[text.length - 1] == *text.start;
    return is_quoted ? trimmed(text.start + 1, text.length - 2) : text;
}

struct ferry_text ferry_text_cut(struct ferry_text *rest, char separator)
{
    const char *found = memchr(rest->start, separator, rest->length);
    size_t length = found ? (size_t)(found - rest->start) : rest->length;
    size_t used = found ? length + 1 : length;
    struct ferry_text item = trimmed(rest->start, length);
    *rest = trimmed(rest->start + used, rest->length - used);
    return item;
}

bool ferry_text_next(struct ferry_text *rest, char separator, struct ferry_text *item)
{
    while (rest->length) {
        *item = ferry_text_cut(rest, separator);
        if (item->length)
            return true;
    }
    return false;
}

bool ferry_text_is(struct ferry_text text, const char *word)
{
    return strlen(word) == text.length && !strncasecmp(text.start, word, text.length);
}

bool ferry_text_lists(const char *list, const char *word)
{
    struct ferry_text rest = ferry_text_of(list), item;
    while (ferry_text_next(&rest, ',', &item))
        if (ferry_text_is(item, word))
            return true;
    return false;
}

/* Returns 0 for an unknown unit. */
static int64_t scale_of(struct ferry_text unit)
{
    static const char letters[] = "kmgt";
    if (!unit.length || ferry_text_is(unit, "b"))
        return 1;
    const char *letter = strchr(letters, tolower((unsigned char)*unit.start));
    struct ferry_text rest = {unit.start + 1, unit.length - 1};
    if (!letter || (rest.length && !ferry_text_is(rest, "b") && !ferry_text_is(rest, "ib")))
        return 0;
    return INT64_C(1) << 10 * (letter - letters + 1);
}

bool ferry_text_number(struct ferry_text text, int64_t *number)
{
    char digits[64], *end;
    if (text.length >= sizeof digits || memchr(text.start, 0, text.length))
        return false;
    memcpy(digits, text.start, text.length);
    digits[text.length] = 0;
    errno = 0;
    int64_t value = strtoll(digits, &end, 0);
    if (errno || end == digits)
        return false;
    int64_t scale = scale_of(ferry_text_of(end));
    if (!scale || __builtin_mul_overflow(value, scale, &value))
        return false;
    *number = value;
    return true;
}
