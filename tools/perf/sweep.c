/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures each operation at each size between the first and the last rank, and prints rows as they come. */
#include "tools/perf/perf.h"

#include "tools/common/json.h"

#include <string.h>
#include <unistd.h>

struct point {
    enum operation operation;
    size_t size;
};

/* A factor of two takes 32 steps from nothing to the largest size. */
enum { MOST_POINTS = 34 * OPERATIONS };

struct printer {
    enum format format;
    struct json json;
};

static size_t list_points(const struct plan *plan, struct point *points)
{
    size_t count = 0;

    for (enum operation operation = 0; operation < OPERATION_FETCH_ADD; operation++) {
        uint64_t size = plan->smallest;

        if (!plan->wanted[operation])
            continue;
        for (; size < plan->largest; size = size ? size * plan->factor : 1)
            points[count++] = (struct point){operation, (size_t)size};
        points[count++] = (struct point){operation, plan->largest};
    }
    if (plan->wanted[OPERATION_FETCH_ADD])
        points[count++] = (struct point){OPERATION_FETCH_ADD, sizeof(int64_t)};
    return count;
}

static void print_heading(struct printer *printer, const char *from, const char *to)
{
    if (printer->format == FORMAT_TABLE) {
        printf("From %s to %s\n\n%-9s %10s %12s %12s %12s  %s\n", from, to, "operation", "bytes",
               "latency, us", "MB/s", "messages/s", "path");
    } else if (printer->format == FORMAT_CSV) {
        puts("operation,bytes,latency_us,megabytes_per_second,messages_per_second,path");
    } else {
        json_begin_object(&printer->json, NULL);
        json_string(&printer->json, "from", from);
        json_string(&printer->json, "to", to);
        json_begin_array(&printer->json, "results");
    }
}

static void print_row(struct printer *printer, const struct measurement *row)
{
    const char *name = operation_names[row->operation];
    double microseconds = row->latency * 1e6;
    double megabytes = row->rate * (double)row->size / 1e6;

    if (printer->format == FORMAT_TABLE) {
        printf("%-9s %10zu %12.3f %12.1f %12.0f  %s\n", name, row->size, microseconds, megabytes, row->rate,
               row->path);
    } else if (printer->format == FORMAT_CSV) {
        printf("%s,%zu,%.3f,%.3f,%.1f,%s\n", name, row->size, microseconds, megabytes, row->rate, row->path);
    } else {
        json_begin_object(&printer->json, NULL);
        json_string(&printer->json, "operation", name);
        json_integer(&printer->json, "bytes", (int64_t)row->size);
        json_real(&printer->json, "latency_us", microseconds);
        json_real(&printer->json, "megabytes_per_second", megabytes);
        json_real(&printer->json, "messages_per_second", row->rate);
        json_string(&printer->json, "path", row->path);
        json_end_object(&printer->json);
    }
    fflush(stdout);
}

static void print_ending(struct printer *printer, bool over_ferry)
{
    if (printer->format == FORMAT_JSON) {
        json_end_array(&printer->json);
        json_end_object(&printer->json);
    }
    fflush(stdout);
    if (!over_ferry)
        fputs("ferry_perf: ferry carried none of this; give mpirun --mca pml ob1 --mca btl ferry,self\n",
              stderr);
}

static void measure_pair(const struct plan *plan, MPI_Comm pair)
{
    struct printer printer = {.format = plan->format, .json = {.stream = stdout}};
    struct point points[MOST_POINTS];
    size_t count = list_points(plan, points);
    char hosts[2][HOST_NAME_SIZE] = {""};
    double started = MPI_Wtime();
    bool over_ferry = false;
    struct rig rig;

    rig_open(&rig, pair, plan);
    gethostname(hosts[rig.rank], HOST_NAME_SIZE - 1);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, hosts, HOST_NAME_SIZE, MPI_CHAR, pair);
    if (rig.rank == 0)
        print_heading(&printer, hosts[0], hosts[1]);
    for (size_t i = 0; i < count; i++) {
        struct measurement row = rig_measure(&rig, points[i].operation, points[i].size);

        if (rig.rank != 0)
            continue;
        over_ferry |= strcmp(row.path, NOT_FERRY) != 0;
        print_row(&printer, &row);
        perf_show_progress(started, i + 1, count);
    }
    if (rig.rank == 0)
        print_ending(&printer, over_ferry);
    rig_close(&rig);
}

/* The ranks in between sleep, so that they take no processor from the pair. */
static void wait_for_everyone(void)
{
    MPI_Request request;
    int done = 0;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (!done) {
        perf_nap();
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
}

int sweep_run(const struct plan *plan)
{
    MPI_Comm pair;
    int rank;
    int size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 || rank == size - 1 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (pair != MPI_COMM_NULL) {
        measure_pair(plan, pair);
        MPI_Comm_free(&pair);
    }
    wait_for_everyone();
    return 0;
}
