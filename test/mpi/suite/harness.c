/* SPDX-License-Identifier: BSD-3-Clause */
/* Failing, allocating and finding neighbours. */
#include "test/mpi/suite/suite.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void fail(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stderr, "mpi_suite: rank %d: %s: %s\n", job.rank, job.running, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void expect_equal(int64_t found, int64_t expected, const char *what)
{
    if (found != expected)
        fail("%s is %" PRId64 ", expected %" PRId64, what, found, expected);
}

void *allocate(size_t size)
{
    void *memory = calloc(size ? size : 1, 1);

    if (!memory)
        fail("cannot allocate %zu bytes", size);
    return memory;
}

void sleep_ms(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

size_t scaled(size_t quick, size_t full)
{
    return job.quick ? quick : full;
}

int rank_after(int distance)
{
    return (job.rank + distance) % job.size;
}

int rank_before(int distance)
{
    return (job.rank + job.size - distance) % job.size;
}

bool job_spans_hosts(void)
{
    MPI_Comm host;
    int neighbours;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);
    return neighbours < job.size;
}
