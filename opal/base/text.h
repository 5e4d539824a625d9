/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading settings as people type them: any case, with blanks, CRLF and stray separators. */
#ifndef FERRY_OPAL_BASE_TEXT_H
#define FERRY_OPAL_BASE_TEXT_H

#include "opal/base/compiler.h"

/* A piece of a longer string. Print it with "%.*s" and FERRY_TEXT_ARGUMENTS. */
struct ferry_text {
    const char *start;
    size_t length;
};

#define FERRY_TEXT_ARGUMENTS(text) (int)(text).length, (text).start

/* The string without the blanks around it. NULL is empty. */
struct ferry_text ferry_text_of(const char *string);

/* Without a pair of quotes around it, and the blanks inside them. */
struct ferry_text ferry_text_unquoted(struct ferry_text text);

/* Cuts what stands before the next separator, trimmed and perhaps empty, off `rest`. */
struct ferry_text ferry_text_cut(struct ferry_text *rest, char separator);

/* The same, passing over empty items. Returns false at the end of the list. */
bool ferry_text_next(struct ferry_text *rest, char separator, struct ferry_text *item);

bool ferry_text_is(struct ferry_text text, const char *word);

/* Whether a comma-separated list holds the word. */
bool ferry_text_lists(const char *list, const char *word);

/* Decimal, hex or octal, with an optional k, m, g or t, which may be followed by "B" or "iB". */
bool ferry_text_number(struct ferry_text text, int64_t *number);

#endif
