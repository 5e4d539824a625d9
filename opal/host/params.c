/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/params.h"

#include "opal/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\f\v"

static const char environment_prefix[] = "OMPI_MCA_", byte_order_mark[] = "\xef\xbb\xbf";

static struct ferry_param *find(const struct ferry_params *params, size_t from, struct ferry_text name)
{
    for (size_t i = from; i < params->count; i++)
        if (!strncmp(params->items[i].name, name.start, name.length) && !params->items[i].name[name.length])
            return &params->items[i];
    return NULL;
}

const struct ferry_param *ferry_params_find(const struct ferry_params *params, const char *name)
{
    return find(params, 0, ferry_text_of(name));
}

static void release_param(struct ferry_param *param)
{
    free(param->name);
    free(param->value);
    free(param->typed);
    free(param->source);
}

static struct ferry_param *append(struct ferry_params *params)
{
    struct ferry_param *items = reallocarray(params->items, params->count + 1, sizeof *items);
    if (!items)
        return NULL;
    params->items = items;
    items[params->count] = (struct ferry_param){0};
    return &items[params->count++];
}

/* The items before `settled` come from stronger sources. Within one source, the last value wins. */
static void add(struct ferry_params *params, size_t settled, struct ferry_text name, struct ferry_text typed,
                const char *source)
{
    struct ferry_param *place = find(params, settled, name);
    if (!name.length || (!place && find(params, 0, name)))
        return;
    struct ferry_param param = {.name = strndup(name.start, name.length),
                                .typed = strndup(typed.start, typed.length),
                                .source = strdup(source)};
    struct ferry_text value = ferry_text_of(param.typed);
    param.value = param.typed ? strndup(value.start, value.length) : NULL;
    if (param.name && param.value && param.source && (place || (place = append(params)))) {
        release_param(place);
        *place = param;
    } else {
        release_param(&param);
    }
}

struct reader {
    struct ferry_params *params;
    size_t settled;
    bool is_in_comment;
    char source[PATH_MAX + 16];
};

static void note_flaw(struct reader *reader, enum ferry_flaw flaw)
{
    if (!reader->params->flaws[flaw])
        reader->params->flaws[flaw] = strdup(reader->source);
}

/* As in Open MPI, a comment cannot begin inside a value. */
static const char *past_comments(struct reader *reader, const char *line)
{
    for (;; line += 2, reader->is_in_comment = !reader->is_in_comment) {
        line = reader->is_in_comment ? strstr(line, "*/") : line + strspn(line, BLANKS "\r\n");
        if (!line || *line == '#' || !strncmp(line, "//", 2))
            return "";
        if (!reader->is_in_comment && strncmp(line, "/*", 2) != 0)
            return line;
    }
}

/* A word in quotes may hold blanks. */
static struct ferry_text next_word(const char **rest)
{
    const char *start = *rest + strspn(*rest, BLANKS "\r\n");
    const char *closing = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    *rest = closing ? closing + 1 : start + strcspn(start, BLANKS "\r\n");
    return (struct ferry_text){start, (size_t)(*rest - start)};
}

/* "--mca name value" any number of times, as in a file for mpirun's --tune. */
static void read_arguments(struct reader *reader, const char *line)
{
    for (struct ferry_text word = next_word(&line); word.length; word = next_word(&line))
        if (ferry_text_is(word, "--mca") || ferry_text_is(word, "-mca")) {
            struct ferry_text name = next_word(&line);
            add(reader->params, reader->settled, name, ferry_text_unquoted(next_word(&line)), reader->source);
        }
}

static bool read_assignment(struct reader *reader, const char *line)
{
    struct ferry_text name = {line, strcspn(line, BLANKS "=")};
    line += name.length + strspn(line + name.length, BLANKS);
    if (!name.length || *line != '=')
        return false;
    line += 1 + strspn(line + 1, BLANKS);
    struct ferry_text typed = {line, strlen(line)};
    while (typed.length && strchr(BLANKS "\n", line[typed.length - 1]))
        typed.length--;
    add(reader->params, reader->settled, name, typed, reader->source);
    return true;
}

static void read_line(struct reader *reader, const char *line)
{
    if (!strncmp(line, byte_order_mark, sizeof byte_order_mark - 1)) {
        note_flaw(reader, FERRY_FLAW_MARK);
        line += sizeof byte_order_mark - 1;
    }
    if (strchr(line, '\r'))
        note_flaw(reader, FERRY_FLAW_CRLF);
    line = past_comments(reader, line);
    if (*line == '-')
        read_arguments(reader, line);
    else if (*line && !read_assignment(reader, line))
        note_flaw(reader, FERRY_FLAW_JUNK);
}

static void read_file(struct ferry_params *params, const char *path)
{
    struct reader reader = {.params = params, .settled = params->count};
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t size = 0;
    if (!file)
        return;
    for (unsigned number = 1; getline(&line, &size, file) >= 0; number++) {
        snprintf(reader.source, sizeof reader.source, "%s:%u", path, number);
        read_line(&reader, line);
    }
    free(line);
    fclose(file);
}

static void read_environment(struct ferry_params *params)
{
    size_t settled = params->count;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strncmp(*entry, environment_prefix, sizeof environment_prefix - 1) != 0)
            continue;
        const char *name = *entry + sizeof environment_prefix - 1;
        add(params, settled, (struct ferry_text){name, (size_t)(equals - name)},
            (struct ferry_text){equals + 1, strlen(equals + 1)}, "the environment");
    }
}

static void read_files(struct ferry_params *params, const char *list)
{
    char path[PATH_MAX];
    while (list && *list) {
        size_t length = strcspn(list, ",:");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        if (strcmp(path, "none") != 0)
            read_file(params, path);
        list += length + (list[length] != '\0');
    }
}

void ferry_params_read(struct ferry_params *params, const char *override_file, const char *files)
{
    *params = (struct ferry_params){0};
    if (override_file)
        read_file(params, override_file);
    read_environment(params);
    read_files(params, files);
}

void ferry_params_read_usual(struct ferry_params *params, const char *sysconfdir)
{
    char override_file[PATH_MAX], usual[2 * PATH_MAX];
    const char *home = getenv("HOME"), *named = getenv("OMPI_MCA_mca_base_param_files");
    if (!named)
        named = getenv("OMPI_MCA_mca_param_files");
    snprintf(override_file, sizeof override_file, "%s/openmpi-mca-params-override.conf", sysconfdir);
    snprintf(usual, sizeof usual, "%s/.openmpi/mca-params.conf,%s/openmpi-mca-params.conf", home ? home : "",
             sysconfdir);
    ferry_params_read(params, override_file, named ? named : usual);
}

void ferry_params_release(struct ferry_params *params)
{
    for (size_t i = 0; i < params->count; i++)
        release_param(&params->items[i]);
    free(params->items);
    for (size_t i = 0; i < FERRY_FLAWS; i++)
        free(params->flaws[i]);
    *params = (struct ferry_params){0};
}
