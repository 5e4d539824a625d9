/* SPDX-License-Identifier: BSD-3-Clause */
/* An option is one table row. The tables feed MCA registration, validation, ferry_info and the man page. */
#ifndef FERRY_OPAL_BASE_OPTION_H
#define FERRY_OPAL_BASE_OPTION_H

#include "opal/base/log.h"

/* The type of the field that each kind fills. */
enum ferry_option_kind {
    FERRY_OPTION_FLAG,   /* bool */
    FERRY_OPTION_NUMBER, /* int64_t, from `least` to `most` */
    FERRY_OPTION_CHOICE, /* int, the position in `choices` */
    FERRY_OPTION_TEXT,   /* char *, owned by the settings and never NULL */
};

struct ferry_option {
    const char *name; /* after "FRAMEWORK_ferry_" */
    size_t offset;
    enum ferry_option_kind kind;
    const char *fallback; /* the default, as a user would type it */
    int64_t least, most;
    bool clamps;                                /* a number out of range is moved into it, as openib did */
    const char *choices;                        /* comma-separated */
    bool (*check)(const char *text, char *why); /* for a text with a grammar: says what was expected */
    const char *openib; /* comma-separated names after "btl_openib_" that mean the same; "=" is this name */
    const char *help;
};

/* The first fields of a row, for an option named as its field is. */
#define FERRY_OPTION(type, field, KIND, default_text) \
    .name = #field, .offset = offsetof(type, field), .kind = FERRY_OPTION_##KIND, .fallback = default_text

struct ferry_options {
    const char *framework; /* "btl", "mpool" or "rcache" */
    const struct ferry_option *rows;
    size_t count;
    size_t size; /* of the struct of settings that the rows fill */
};

const struct ferry_option *ferry_options_find(const struct ferry_options *options, const char *name);

/* Gives every option its default. The settings must be zeroed or filled before. */
void ferry_options_reset(const struct ferry_options *options, void *settings);
void ferry_options_release(const struct ferry_options *options, void *settings);

/* Blank text means the default. A wrong one changes nothing, and `why` quotes it and says what was expected.
 */
bool ferry_option_set(const struct ferry_option *option, void *settings, const char *text, char *why);

/* Whether the text is a number that ferry_option_set moves into range. */
bool ferry_option_is_clamped(const struct ferry_option *option, const char *text);

/* Prints the current value in its clean form. */
void ferry_option_show(const struct ferry_option *option, const void *settings, char *text, size_t size);

#endif
