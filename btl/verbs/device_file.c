/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/device_file.h"

#include "btl/verbs/filter.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = FERRY_MIB, LARGEST_INLINE = 1024 };

struct section {
    struct ferry_text vendors, parts;
    struct ferry_device_params params;
};

static const struct ferry_device_params nothing_said = {-1, -1, -1, -1, ""};

void ferry_device_entry_init(struct ferry_device_entry *entry, uint32_t vendor, uint32_t part)
{
    *entry = (struct ferry_device_entry){vendor, part, nothing_said, nothing_said};
}

static void override(struct ferry_device_params *params, const struct ferry_device_params *later)
{
    if (later->mtu >= 0)
        params->mtu = later->mtu;
    if (later->max_inline_data >= 0)
        params->max_inline_data = later->max_inline_data;
    if (later->use_eager_rdma >= 0)
        params->use_eager_rdma = later->use_eager_rdma;
    if (later->ignore_device >= 0)
        params->ignore_device = later->ignore_device;
    if (*later->receive_queues)
        memcpy(params->receive_queues, later->receive_queues, sizeof params->receive_queues);
}

struct ferry_device_params ferry_device_entry_params(const struct ferry_device_entry *entry)
{
    struct ferry_device_params params = entry->fallback;
    override(&params, &entry->own);
    return params;
}

static bool lists_number(struct ferry_text list, uint32_t wanted)
{
    struct ferry_text item;
    int64_t number;
    while (ferry_text_next(&list, ',', &item))
        if (ferry_text_number(item, &number) && number == wanted)
            return true;
    return false;
}

static bool is_for(const struct section *section, uint32_t vendor, uint32_t part)
{
    return lists_number(section->vendors, vendor) && lists_number(section->parts, part);
}

/* Applies the section and empties it for the next. */
static void end_section(struct section *section, struct ferry_device_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_for(section, 0, 0))
            override(&entries[i].fallback, &section->params);
        else if (is_for(section, entries[i].vendor, entries[i].part))
            override(&entries[i].own, &section->params);
    }
    *section = (struct section){ferry_text_of(""), ferry_text_of(""), nothing_said};
}

static bool set_numbers(struct ferry_text *field, struct ferry_text list)
{
    struct ferry_text item;
    int64_t number;
    *field = list;
    while (ferry_text_next(&list, ',', &item))
        if (!ferry_text_number(item, &number))
            return false;
    return true;
}

static bool set_number(int *field, struct ferry_text value, int most)
{
    int64_t number;
    if (!ferry_text_number(value, &number) || number < -1)
        return false;
    *field = (int)FERRY_MIN(number, most);
    return true;
}

static bool set_key(struct section *section, struct ferry_text key, struct ferry_text value)
{
    struct ferry_device_params *params = &section->params;
    if (ferry_text_is(key, "vendor_id"))
        return set_numbers(&section->vendors, value);
    if (ferry_text_is(key, "vendor_part_id"))
        return set_numbers(&section->parts, value);
    if (ferry_text_is(key, "mtu"))
        return (params->mtu = ferry_parse_mtu(value)) >= 0;
    if (ferry_text_is(key, "max_inline_data"))
        return set_number(&params->max_inline_data, value, LARGEST_INLINE);
    if (ferry_text_is(key, "use_eager_rdma"))
        return set_number(&params->use_eager_rdma, value, 1);
    if (ferry_text_is(key, "ignore_device"))
        return set_number(&params->ignore_device, value, 1);
    if (ferry_text_is(key, "receive_queues") && value.length < sizeof params->receive_queues) {
        snprintf(params->receive_queues, sizeof params->receive_queues, "%.*s", FERRY_TEXT_ARGUMENTS(value));
        return true;
    }
    return ferry_text_is(key, "rdmacm_reject_causes_connect_error");
}

/* Line ends stay, so that lines keep their numbers. */
static void blank_comments(char *text)
{
    while (*text) {
        const char *end = text;
        if (*text == '#' || !strncmp(text, "//", 2)) {
            end = strchrnul(text, '\n');
        } else if (!strncmp(text, "/*", 2)) {
            end = strstr(text + 2, "*/");
            end = end ? end + 2 : strchr(text, 0);
        } else {
            text++;
        }
        for (; text < end; text++)
            if (*text != '\n')
                *text = ' ';
    }
}

void ferry_device_file_parse(char *text, const char *path, struct ferry_device_entry *entries, size_t count,
                             const struct ferry_log *log)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct section section;
    bool has_complained = false;
    if (!strncmp(text, byte_order_mark, strlen(byte_order_mark)))
        text += strlen(byte_order_mark);
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    blank_comments(text);
    end_section(&section, NULL, 0);
    for (unsigned number = 1; text; number++) {
        struct ferry_text line = ferry_text_of(strsep(&text, "\n")), value = line;
        struct ferry_text key = ferry_text_cut(&value, '=');
        if (line.length && *line.start == '[') {
            end_section(&section, entries, count);
        } else if (line.length && !set_key(&section, key, value) && !has_complained) {
            ferry_log(log, FERRY_NOTICE,
                      "%s, line %u: '%.*s' is ignored: expected a [section], or a valid vendor_id, "
                      "vendor_part_id, mtu, max_inline_data, use_eager_rdma, receive_queues or ignore_device",
                      path, number, (int)FERRY_MIN(line.length, 100), line.start);
            has_complained = true;
        }
    }
    end_section(&section, entries, count);
}

/* Returns 0 or an errno. `text` holds LARGEST_FILE. */
static int load(const char *path, char *text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    size_t length = fread(text, 1, LARGEST_FILE - 1, file);
    int error = ferror(file) ? errno : feof(file) ? 0 : EFBIG;
    fclose(file);
    text[length] = 0;
    return !error && strlen(text) != length ? EILSEQ : error;
}

void ferry_device_files_read(const char *paths, struct ferry_device_entry *entries, size_t count,
                             const struct ferry_log *log)
{
    struct ferry_text rest = ferry_text_of(paths), item;
    while (ferry_text_next(&rest, ':', &item)) {
        char path[PATH_MAX], *text = calloc(1, LARGEST_FILE);
        snprintf(path, sizeof path, "%.*s", FERRY_TEXT_ARGUMENTS(item));
        int error = text ? load(path, text) : ENOMEM;
        if (error)
            ferry_log(log, FERRY_NOTICE,
                      "cannot read the device file %s (%s); check btl_ferry_device_param_files", path,
                      strerror(error));
        else
            ferry_device_file_parse(text, path, entries, count, log);
        free(text);
    }
}
