/* SPDX-License-Identifier: BSD-3-Clause */
#include "tools/info/outline.h"

#include <inttypes.h>

void outline_begin(struct outline *outline, bool is_json)
{
    *outline = (struct outline){.is_json = is_json, .json = {.stream = stdout}};
    if (is_json)
        json_begin_object(&outline->json, NULL);
}

void outline_end(struct outline *outline)
{
    if (outline->is_json)
        json_end_object(&outline->json);
}

static void start_line(struct outline *outline, const char *key)
{
    printf("%*s", 2 * outline->depth, outline->starts_item ? "- " : "");
    for (; *key; key++)
        putchar(*key == '_' ? ' ' : *key);
    putchar(':');
    outline->starts_item = outline->list_is_empty = false;
}

static void begin_text(struct outline *outline, const char *key)
{
    if (key) {
        start_line(outline, key);
        putchar('\n');
    }
    outline->starts_item = !key;
    outline->depth++;
}

void outline_begin_group(struct outline *outline, const char *key)
{
    if (outline->is_json)
        json_begin_object(&outline->json, key);
    else
        begin_text(outline, key);
}

void outline_end_group(struct outline *outline)
{
    if (outline->is_json)
        json_end_object(&outline->json);
    else
        outline->depth--;
}

void outline_begin_list(struct outline *outline, const char *key)
{
    if (outline->is_json)
        json_begin_array(&outline->json, key);
    else
        begin_text(outline, key);
    outline->list_is_empty = true;
}

void outline_end_list(struct outline *outline)
{
    if (outline->is_json) {
        json_end_array(&outline->json);
        return;
    }
    if (outline->list_is_empty)
        printf("%*snone\n", 2 * outline->depth, "");
    outline->list_is_empty = false;
    outline->depth--;
}

void outline_text(struct outline *outline, const char *key, const char *value)
{
    if (outline->is_json) {
        json_string(&outline->json, key, value);
        return;
    }
    start_line(outline, key);
    printf(" %s\n", value ? value : "none");
}

void outline_number(struct outline *outline, const char *key, int64_t value)
{
    char text[BYTES_TEXT_SIZE];

    snprintf(text, sizeof(text), "%" PRId64, value);
    if (outline->is_json)
        json_integer(&outline->json, key, value);
    else
        outline_text(outline, key, text);
}

void outline_flag(struct outline *outline, const char *key, bool value)
{
    if (outline->is_json)
        json_flag(&outline->json, key, value);
    else
        outline_text(outline, key, value ? "yes" : "no");
}

const char *bytes_in_words(uint64_t bytes, char text[BYTES_TEXT_SIZE])
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;

    if (bytes > INT64_MAX)
        return "unlimited";
    for (; amount >= FERRY_KIB && unit + 1 < FERRY_COUNT_OF(units); unit++)
        amount /= FERRY_KIB;
    snprintf(text, BYTES_TEXT_SIZE, "%.4g %s", amount, units[unit]);
    return text;
}

void outline_bytes(struct outline *outline, const char *key, uint64_t bytes)
{
    char text[BYTES_TEXT_SIZE];

    if (!outline->is_json)
        outline_text(outline, key, bytes_in_words(bytes, text));
    else if (bytes > INT64_MAX)
        json_string(&outline->json, key, NULL);
    else
        json_integer(&outline->json, key, (int64_t)bytes);
}
