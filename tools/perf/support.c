/* SPDX-License-Identifier: BSD-3-Clause */
/* Failing, allocating, idling and showing progress. */
#include "tools/perf/perf.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PROGRESS_SECONDS = 5 };

void perf_abort(const char *format, ...)
{
    char host[HOST_NAME_SIZE] = "";
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    gethostname(host, sizeof(host) - 1);
    fflush(stdout);
    fprintf(stderr, "ferry_perf: %s: %s\n", host, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *perf_allocate(size_t size)
{
    void *memory = NULL;

    if (posix_memalign(&memory, (size_t)sysconf(_SC_PAGESIZE), size ? size : 1) != 0)
        perf_abort("cannot allocate %zu bytes", size);
    return memory;
}

void perf_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

void perf_show_progress(double started, size_t done, size_t total)
{
    static double shown;
    double elapsed = MPI_Wtime() - started;

    if (elapsed - shown < PROGRESS_SECONDS || done == 0 || done == total)
        return;
    shown = elapsed;
    fprintf(stderr, "ferry_perf: %zu of %zu done, about %.0f s left\n", done, total,
            elapsed / (double)done * (double)(total - done));
}
