/* SPDX-License-Identifier: BSD-3-Clause */
#include "tools/perf/matrix.h"

#include "tools/common/json.h"

#include <stdlib.h>
#include <string.h>

enum { SLOW_FACTOR = 2, CELL_WIDTH = 26 };

const char *link_state_name(enum link_state state)
{
    static const char *const names[] = {"untried", "ok", "slow", "unreachable", "silent", "corrupt"};

    return names[state];
}

static int compare_reals(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;

    return (difference > 0) - (difference < 0);
}

static bool works_and_is_of_kind(const struct matrix *matrix, size_t index, bool within_host)
{
    return matrix->links[index].state == LINK_OK &&
           (index / matrix->hosts == index % matrix->hosts) == within_host;
}

static void mark_kind(struct matrix *matrix, bool within_host, double *latencies, double *bandwidths)
{
    size_t cells = matrix->hosts * matrix->hosts;
    size_t count = 0;

    for (size_t i = 0; i < cells; i++) {
        if (works_and_is_of_kind(matrix, i, within_host)) {
            latencies[count] = matrix->links[i].latency_us;
            bandwidths[count++] = matrix->links[i].megabytes_per_second;
        }
    }
    qsort(latencies, count, sizeof(double), compare_reals);
    qsort(bandwidths, count, sizeof(double), compare_reals);
    /* Of two middle values the better is taken, so that one slow link of two stands out. */
    for (size_t i = 0; i < cells; i++)
        if (works_and_is_of_kind(matrix, i, within_host) &&
            (matrix->links[i].latency_us > latencies[(count - 1) / 2] * SLOW_FACTOR ||
             matrix->links[i].megabytes_per_second < bandwidths[count / 2] / SLOW_FACTOR))
            matrix->links[i].state = LINK_SLOW;
}

bool matrix_mark_slow(struct matrix *matrix)
{
    size_t cells = matrix->hosts * matrix->hosts;
    double *values = calloc(2 * cells, sizeof(double));

    if (!values)
        return false;
    mark_kind(matrix, true, values, values + cells);
    mark_kind(matrix, false, values, values + cells);
    free(values);
    return true;
}

static void print_cell(const struct link *link, int width, FILE *stream)
{
    char text[96] = "-";

    if (link_is_broken(link))
        snprintf(text, sizeof(text), "BROKEN (%s)", link_state_name(link->state));
    else if (link->state != LINK_UNTRIED)
        snprintf(text, sizeof(text), "%s %.2f %.0f%s", link->path, link->latency_us,
                 link->megabytes_per_second, link->state == LINK_SLOW ? " SLOW" : "");
    fprintf(stream, "  %-*s", width, text);
}

static void print_summary(const struct matrix *matrix, FILE *stream)
{
    size_t tried = 0;
    size_t slow = 0;
    size_t broken = 0;

    for (size_t i = 0; i < matrix->hosts * matrix->hosts; i++) {
        const struct link *link = &matrix->links[i];

        tried += link->state != LINK_UNTRIED;
        slow += link->state == LINK_SLOW;
        broken += link_is_broken(link);
        if (link->state > LINK_OK)
            fprintf(stream, "%s: %s and %s\n", link_state_name(link->state), matrix->names[i / matrix->hosts],
                    matrix->names[i % matrix->hosts]);
    }
    fprintf(stream, "%zu tried, %zu slow, %zu broken\n", tried, slow, broken);
}

static void print_table(const struct matrix *matrix, FILE *stream)
{
    int name_width = 0;

    for (size_t i = 0; i < matrix->hosts; i++)
        if ((int)strlen(matrix->names[i]) > name_width)
            name_width = (int)strlen(matrix->names[i]);
    int width = name_width > CELL_WIDTH ? name_width : CELL_WIDTH;

    fprintf(stream, "Path, latency in us and bandwidth in MB/s\n\n%*s", name_width, "");
    for (size_t column = 0; column < matrix->hosts; column++)
        fprintf(stream, "  %-*s", column + 1 < matrix->hosts ? width : 0, matrix->names[column]);
    for (size_t row = 0; row < matrix->hosts; row++) {
        fprintf(stream, "\n%-*s", name_width, matrix->names[row]);
        for (size_t column = 0; column < matrix->hosts; column++)
            print_cell(matrix_link(matrix, row, column), column + 1 < matrix->hosts ? width : 0, stream);
    }
    fputs("\n\n", stream);
    print_summary(matrix, stream);
}

static void print_csv(const struct matrix *matrix, FILE *stream)
{
    fputs("from,to,state,latency_us,megabytes_per_second,path\n", stream);
    for (size_t i = 0; i < matrix->hosts * matrix->hosts; i++) {
        const struct link *link = &matrix->links[i];

        if (link->state == LINK_UNTRIED)
            continue;
        fprintf(stream, "%s,%s,%s,", matrix->names[i / matrix->hosts], matrix->names[i % matrix->hosts],
                link_state_name(link->state));
        if (link_is_broken(link))
            fputs(",,\n", stream);
        else
            fprintf(stream, "%.3f,%.3f,%s\n", link->latency_us, link->megabytes_per_second, link->path);
    }
}

static void print_json(const struct matrix *matrix, FILE *stream)
{
    struct json json = {.stream = stream};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "pairs");
    for (size_t i = 0; i < matrix->hosts * matrix->hosts; i++) {
        const struct link *link = &matrix->links[i];

        if (link->state == LINK_UNTRIED)
            continue;
        json_begin_object(&json, NULL);
        json_string(&json, "from", matrix->names[i / matrix->hosts]);
        json_string(&json, "to", matrix->names[i % matrix->hosts]);
        json_string(&json, "state", link_state_name(link->state));
        if (!link_is_broken(link)) {
            json_real(&json, "latency_us", link->latency_us);
            json_real(&json, "megabytes_per_second", link->megabytes_per_second);
            json_string(&json, "path", link->path);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

void matrix_print(const struct matrix *matrix, enum format format, FILE *stream)
{
    if (format == FORMAT_TABLE)
        print_table(matrix, stream);
    else if (format == FORMAT_CSV)
        print_csv(matrix, stream);
    else
        print_json(matrix, stream);
}
