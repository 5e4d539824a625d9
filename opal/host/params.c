/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/params.h"

#include "opal/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
static void add(struct ferry_params *params, size_t settled, struct ferry_text name, struct ferry_text value,
                const char *source)
{
    struct ferry_param *place = find(params, settled, name);
    if (!name.length || (!place && find(params, 0, name)))
        return;
    struct ferry_param param = {strndup(name.start, name.length), strndup(value.start, value.length),
                                strdup(source)};
    if (param.name && param.value && param.source && (place || (place = append(params)))) {
        release_param(place);
        *place = param;
    } else {
        release_param(&param);
    }
}

static struct ferry_text without_quotes(struct ferry_text text)
{
    if (text.length >= 2 && strchr("\"'", text.start[0]) && text.start[text.length - 1] == text.start[0])
        return (struct ferry_text){text.start + 1, text.length - 2};
    return text;
}

static struct ferry_text next_word(const char **rest)
{
    const char *start = *rest + strspn(*rest, " \t\r\n");
    *rest = start + strcspn(start, " \t\r\n");
    return (struct ferry_text){start, (size_t)(*rest - start)};
}

/* "name = value", or "--mca name value" any number of times, as in a file for mpirun's --tune. */
static void read_line(struct ferry_params *params, size_t settled, const char *line, const char *source)
{
    line += strspn(line, " \t");
    const char *equals = strchr(line, '=');
    if (*line == '-') {
        for (struct ferry_text word = next_word(&line); word.length; word = next_word(&line))
            if (ferry_text_is(word, "--mca") || ferry_text_is(word, "-mca")) {
                struct ferry_text name = next_word(&line);
                add(params, settled, name, without_quotes(next_word(&line)), source);
            }
    } else if (equals && *line != '#' && *line != '/') {
        struct ferry_text rest = ferry_text_of(line);
        add(params, settled, ferry_text_cut(&rest, '='), without_quotes(ferry_text_of(equals + 1)), source);
    }
}

static void read_file(struct ferry_params *params, const char *path)
{
    FILE *file = fopen(path, "re");
    char *line = NULL, source[PATH_MAX + 16];
    size_t size = 0, settled = params->count;
    if (!file)
        return;
    for (unsigned number = 1; getline(&line, &size, file) >= 0; number++) {
        snprintf(source, sizeof source, "%s:%u", path, number);
        if (number > 1 || strncmp(line, byte_order_mark, sizeof byte_order_mark - 1) != 0)
            read_line(params, settled, line, source);
        else if (!params->marked_file)
            params->marked_file = strdup(path);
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
        add(params, settled, (struct ferry_text){name, (size_t)(equals - name)}, ferry_text_of(equals + 1),
            "the environment");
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
    free(params->marked_file);
    *params = (struct ferry_params){0};
}
