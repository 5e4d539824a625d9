/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes one indented JSON document. A key is NULL for the document itself and for an array's elements. */
#ifndef FERRY_TOOLS_COMMON_JSON_H
#define FERRY_TOOLS_COMMON_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *stream;
    unsigned depth;
    bool after_value;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL becomes null, and a byte that is not UTF-8 the replacement character. */
void json_string(struct json *json, const char *key, const char *value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_flag(struct json *json, const char *key, bool value);

#endif
