/* SPDX-License-Identifier: BSD-3-Clause */
#include "tools/common/json.h"

#include <inttypes.h>
#include <math.h>

/* The length of the well-formed UTF-8 sequence that starts with a byte above 127, or 0. */
static size_t sequence_length(const unsigned char *bytes)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);

    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

static void write_quoted(FILE *stream, const char *text)
{
    const unsigned char *next = (const unsigned char *)text;

    fputc('"', stream);
    while (*next) {
        size_t length = *next < 0x80 ? 1 : sequence_length(next);

        if (length == 0)
            fputs("\\ufffd", stream);
        else if (*next == '"' || *next == '\\')
            fprintf(stream, "\\%c", *next);
        else if (*next < ' ')
            fprintf(stream, "\\u%04x", *next);
        else
            fwrite(next, 1, length, stream);
        next += length ? length : 1;
    }
    fputc('"', stream);
}

static void start_line(const struct json *json)
{
    fprintf(json->stream, "\n%*s", (int)(2 * json->depth), "");
}

static void start_value(struct json *json, const char *key)
{
    if (json->after_value)
        fputc(',', json->stream);
    if (json->depth > 0)
        start_line(json);
    if (key) {
        write_quoted(json->stream, key);
        fputs(": ", json->stream);
    }
    json->after_value = true;
}

static void begin(struct json *json, const char *key, char bracket)
{
    start_value(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->after_value = false;
}

static void end(struct json *json, char bracket)
{
    json->depth--;
    if (json->after_value)
        start_line(json);
    fputc(bracket, json->stream);
    json->after_value = true;
    if (json->depth == 0)
        fputc('\n', json->stream);
}

void json_begin_object(struct json *json, const char *key)
{
    begin(json, key, '{');
}

void json_end_object(struct json *json)
{
    end(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin(json, key, '[');
}

void json_end_array(struct json *json)
{
    end(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    start_value(json, key);
    if (value)
        write_quoted(json->stream, value);
    else
        fputs("null", json->stream);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    start_value(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    start_value(json, key);
    if (isfinite(value))
        fprintf(json->stream, "%.6g", value);
    else
        fputs("null", json->stream);
}

void json_flag(struct json *json, const char *key, bool value)
{
    start_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}
