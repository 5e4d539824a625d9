/* SPDX-License-Identifier: BSD-3-Clause */
/* Under callgrind, counts rank 0's instructions in 8-byte MPI_Send calls (dump 1), in MPI_Recv
 * calls whose message has already arrived (dump 2), and in MPI_Iprobe calls that find nothing, each of which
 * makes one idle call of progress (dump 3). Rank 1 echoes. */
#include <mpi.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { CALLS = 200, ARRIVAL_MICROSECONDS = 3000 };
enum phase { WARM_UP, COUNT_SENDS, COUNT_RECEIVES, COUNT_IDLE };

#define COUNTED(on, call)             \
    do {                              \
        if (on) {                     \
            CALLGRIND_TOGGLE_COLLECT; \
        }                             \
        (call);                       \
        if (on) {                     \
            CALLGRIND_TOGGLE_COLLECT; \
        }                             \
    } while (0)

/* Rank 1 adds a byte to this file for each echo, since on a busy machine no pause is long enough. */
static const char echoes[] = "instructions.echoes";

static void note_echo(void)
{
    FILE *file = fopen(echoes, "a");
    if (!file || fputc('.', file) == EOF || fclose(file) != 0)
        MPI_Abort(MPI_COMM_WORLD, 2);
}

/* The first trips may need this rank's progress, to make a connection. */
static void await_echo(enum phase phase)
{
    static off_t count;
    struct stat file;
    count++;
    while (phase != WARM_UP && (stat(echoes, &file) != 0 || file.st_size < count))
        usleep(ARRIVAL_MICROSECONDS);
    usleep(ARRIVAL_MICROSECONDS);
}

static void trip(int rank, enum phase phase)
{
    char bytes[8] = {0};
    int found;
    if (phase == COUNT_IDLE) {
        COUNTED(rank == 0, MPI_Iprobe(!rank, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
        return;
    }
    if (rank == 1) {
        MPI_Recv(bytes, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(bytes, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        note_echo();
        return;
    }
    COUNTED(phase == COUNT_SENDS, MPI_Send(bytes, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    await_echo(phase);
    COUNTED(phase == COUNT_RECEIVES, MPI_Recv(bytes, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        unlink(echoes);
    CALLGRIND_START_INSTRUMENTATION;
    for (enum phase phase = WARM_UP; phase <= COUNT_IDLE; phase++) {
        for (int i = 0; i < CALLS; i++)
            trip(rank, phase);
        if (phase != WARM_UP) {
            CALLGRIND_DUMP_STATS;
        }
    }
    CALLGRIND_STOP_INSTRUMENTATION;
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
