/* SPDX-License-Identifier: BSD-3-Clause */
/* Nested facts on standard output, as indented text or as JSON. In text, a key's underscores are blanks. */
#ifndef FERRY_TOOLS_INFO_OUTLINE_H
#define FERRY_TOOLS_INFO_OUTLINE_H

#include "opal/base/compiler.h"
#include "tools/common/json.h"

struct outline {
    bool is_json;
    struct json json;
    int depth;
    bool starts_item; /* the next line of text gets a dash */
    bool list_is_empty;
};

void outline_begin(struct outline *outline, bool is_json);
void outline_end(struct outline *outline);

/* A group with no key is an item of the list that it stands in. */
void outline_begin_group(struct outline *outline, const char *key);
void outline_end_group(struct outline *outline);
void outline_begin_list(struct outline *outline, const char *key);
void outline_end_list(struct outline *outline);

void outline_text(struct outline *outline, const char *key, const char *value);
void outline_number(struct outline *outline, const char *key, int64_t value);
void outline_flag(struct outline *outline, const char *key, bool value);
/* In text it has a unit. UINT64_MAX is "unlimited", or null. */
void outline_bytes(struct outline *outline, const char *key, uint64_t bytes);

enum { BYTES_TEXT_SIZE = 32 };

const char *bytes_in_words(uint64_t bytes, char text[BYTES_TEXT_SIZE]);

#endif
