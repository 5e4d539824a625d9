/* SPDX-License-Identifier: BSD-3-Clause */
/* Two-rank MPI benchmark that any transport can run. Every row checks the bytes it moved.
 * Usage: yardstick [SECONDS_PER_ROW [ROW...]]
 * A row is a name from the table, or latency:BYTES or stream:BYTES for any size.
 * Prints "name value unit before after" per slice. The last two are the nanoseconds that one cache
 * line took between the ranks' cores around that slice: the same-host limit, which on a virtual
 * machine jumps as the cores are moved. They are 0 when the ranks share no memory. */
#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB, MAX_WINDOW = 64, SLICES = 5, LINE_TRIPS = 2000 };
enum { STREAM_WINDOW = 16, STREAM_BYTES = 8 * MIB };
enum memory { HEAP, ALLOC_MEM };

struct row {
    const char *name, *unit;
    void (*step)(const struct row *);
    size_t size;
    int window;
    enum memory memory;
};

static int rank;
static unsigned char *out, *in;
static MPI_Win win;
static volatile uint64_t sink;
static atomic_long *line;

static void pingpong(const struct row *r)
{
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender)
            MPI_Send(out, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(in, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* As an application does it: the sender has just written the data and the receiver reads it. */
static void pingpong_touched(const struct row *r)
{
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            for (size_t i = 0; i < r->size; i += 64)
                ((volatile unsigned char *)out)[i] = out[i];
            MPI_Send(out, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        } else {
            uint64_t sum = 0;
            MPI_Recv(in, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (size_t i = 0; i < r->size; i += 64)
                sum += in[i];
            sink = sum;
        }
    }
}

static void post_window(const struct row *r, int sending, MPI_Request *requests)
{
    for (int i = 0; i < r->window; i++) {
        size_t at = (size_t)i * r->size;
        if (sending)
            MPI_Isend(out + at, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(in + at, (int)r->size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[i]);
    }
}

static void stream(const struct row *r)
{
    MPI_Request requests[MAX_WINDOW];
    post_window(r, rank == 0, requests);
    MPI_Waitall(r->window, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

static void exchange(const struct row *r)
{
    MPI_Request requests[2 * MAX_WINDOW];
    post_window(r, 0, requests);
    post_window(r, 1, requests + r->window);
    MPI_Waitall(2 * r->window, requests, MPI_STATUSES_IGNORE);
}

static void put(const struct row *r)
{
    if (rank != 0)
        return;
    MPI_Put(out, (int)r->size, MPI_BYTE, 1, 0, (int)r->size, MPI_BYTE, win);
    MPI_Win_flush(1, win);
}

static const struct row rows[] = {
    {"latency_8", "us", pingpong, 8, 1, HEAP},
    {"latency_256", "us", pingpong, 256, 1, HEAP},
    {"latency_1k", "us", pingpong, KIB, 1, HEAP},
    {"touched_4k", "us", pingpong_touched, 4 * KIB, 1, HEAP},
    {"touched_32k", "us", pingpong_touched, 32 * KIB, 1, HEAP},
    {"touched_1m", "us", pingpong_touched, MIB, 1, HEAP},
    {"rate_8", "kmsg/s", stream, 8, 64, HEAP},
    {"rate_512", "kmsg/s", stream, 512, 64, HEAP},
    {"stream_64k", "MB/s", stream, 64 * KIB, 16, HEAP},
    {"stream_4m", "MB/s", stream, 4 * MIB, 2, HEAP},
    {"stream_4m_allocmem", "MB/s", stream, 4 * MIB, 2, ALLOC_MEM},
    {"exchange_256k", "MB/s", exchange, 256 * KIB, 4, HEAP},
    {"put_8", "us", put, 8, 1, HEAP},
    {"put_8_allocmem", "us", put, 8, 1, ALLOC_MEM},
};

static unsigned char pattern(int owner, size_t i)
{
    return (unsigned char)(1 + (i * 31 + i / 251 + owner * 7) % 255);
}

static unsigned char *acquire(const struct row *r, size_t bytes)
{
    void *p = NULL;
    if (r->memory == ALLOC_MEM)
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &p);
    else if (posix_memalign(&p, 4096, bytes))
        p = NULL;
    if (!p)
        abort();
    return memset(p, 0, bytes);
}

static void release(const struct row *r, void *p)
{
    if (r->memory == ALLOC_MEM)
        MPI_Free_mem(p);
    else
        free(p);
}

/* Rank 0's seconds for `steps` steps, known to both ranks. */
static double timed(const struct row *r, long steps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    for (long i = 0; i < steps; i++)
        r->step(r);
    seconds += MPI_Wtime();
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

static void share_line(void)
{
    char name[64];
    int fd = -1, shared;
    snprintf(name, sizeof name, "/yardstick-%d-%f", (int)getpid(), MPI_Wtime());
    if (rank == 0 && (fd = shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0600)) >= 0 && ftruncate(fd, 4096))
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 1)
        fd = shm_open(name, O_RDWR, 0);
    shared = fd >= 0;
    MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    shm_unlink(name);
    if (shared)
        line = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static double line_nanoseconds(void)
{
    static long turn;
    double start = 0;
    if (!line)
        return 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int trip = -1; trip < LINE_TRIPS; trip++, turn += 2) {
        while (atomic_load_explicit(line, memory_order_acquire) != turn + rank)
            ;
        atomic_store_explicit(line, turn + rank + 1, memory_order_release);
        if (trip == 0)
            start = MPI_Wtime();
    }
    return (MPI_Wtime() - start) / (2 * LINE_TRIPS) * 1e9;
}

static double figure(const struct row *r, double seconds)
{
    if (r->step == put)
        return seconds * 1e6;
    if (!strcmp(r->unit, "us"))
        return seconds * 1e6 / 2;
    double messages = r->window * (r->step == exchange ? 2 : 1) / seconds;
    return !strcmp(r->unit, "MB/s") ? messages * (double)r->size / 1e6 : messages / 1e3;
}

struct slice {
    double value, line_before, line_after;
};

static void measure(const struct row *r, double budget, struct slice *slices)
{
    long steps = 1;
    timed(r, 2);
    while (timed(r, steps) < budget / (2 * SLICES))
        steps *= 2;
    memset(in, 0, r->size * r->window);
    for (int i = 0; i < SLICES; i++) {
        slices[i].line_before = line_nanoseconds();
        slices[i].value = figure(r, timed(r, steps) / (double)steps);
        slices[i].line_after = line_nanoseconds();
    }
}

static void run(const struct row *r, double budget)
{
    struct slice slices[SLICES];
    size_t bytes = r->size * r->window;
    out = acquire(r, bytes);
    in = acquire(r, bytes);
    for (size_t i = 0; i < bytes; i++)
        out[i] = pattern(rank, i);
    if (r->step == put) {
        MPI_Win_create(in, (MPI_Aint)bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        MPI_Win_lock_all(0, win);
    }
    measure(r, budget, slices);
    if (r->step == put) {
        MPI_Win_unlock_all(win);
        MPI_Win_free(&win);
    }
    for (size_t i = 0; rank == 1 && i < bytes; i++) {
        if (in[i] != pattern(0, i)) {
            fprintf(stderr, "%s: wrong byte at offset %zu\n", r->name, i);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < SLICES; i++)
        printf("%s %.4f %s %.0f %.0f\n", r->name, slices[i].value, r->unit, slices[i].line_before,
               slices[i].line_after);
    fflush(stdout);
    release(r, out);
    release(r, in);
}

static bool find_row(const char *name, struct row *r)
{
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        if (!strcmp(name, rows[i].name)) {
            *r = rows[i];
            return true;
        }
    }
    const char *colon = strchr(name, ':');
    size_t size = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (size == 0 || size > STREAM_BYTES)
        return false;
    if (!strncmp(name, "latency:", strlen("latency:"))) {
        *r = (struct row){name, "us", pingpong_touched, size, 1, HEAP};
        return true;
    }
    int window = STREAM_BYTES / size < STREAM_WINDOW ? (int)(STREAM_BYTES / size) : STREAM_WINDOW;
    *r = (struct row){name, "MB/s", stream, size, window, HEAP};
    return !strncmp(name, "stream:", strlen("stream:"));
}

static void give_up(const char *complaint, const char *subject)
{
    fprintf(stderr, "yardstick: %s%s\n", complaint, subject);
    MPI_Abort(MPI_COMM_WORLD, 2);
}

int main(int argc, char **argv)
{
    int ranks;
    double budget = argc > 1 ? strtod(argv[1], NULL) : 0.05;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2)
        give_up("needs exactly 2 ranks", "");
    share_line();
    for (size_t i = 0; argc <= 2 && i < sizeof rows / sizeof *rows; i++)
        run(&rows[i], budget);
    for (int i = 2; i < argc; i++) {
        struct row r;
        if (find_row(argv[i], &r))
            run(&r, budget);
        else
            give_up("there is no row ", argv[i]);
    }
    return MPI_Finalize();
}
