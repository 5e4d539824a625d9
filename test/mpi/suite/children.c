/* SPDX-License-Identifier: BSD-3-Clause */
/* fork, system and popen while transfers are in flight. */
#include "test/mpi/suite/suite.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MESSAGES = 3, CHILD_STATUS = 42 };
enum ending { BY_EXIT, BY_RAW_EXIT, BY_EXEC, BY_SIGNAL, ENDINGS };

static const size_t sizes[MESSAGES] = {100, 9000, 400000};

/* The buffers last through a case, so that later rounds use what earlier ones registered. */
struct traffic {
    unsigned char *outgoing[MESSAGES];
    unsigned char *incoming[MESSAGES];
    MPI_Request requests[MESSAGES][2];
    size_t round;
};

static void traffic_start(struct traffic *traffic)
{
    traffic->round++;
    for (size_t i = 0; i < MESSAGES; i++) {
        if (!traffic->outgoing[i]) {
            traffic->outgoing[i] = allocate(sizes[i]);
            traffic->incoming[i] = allocate(sizes[i]);
        }
        pattern_fill(traffic->outgoing[i], sizes[i], seed_of(job.rank, (int)i, traffic->round));
        MPI_Irecv(traffic->incoming[i], (int)sizes[i], MPI_BYTE, rank_before(1), 0, MPI_COMM_WORLD,
                  &traffic->requests[i][0]);
        MPI_Isend(traffic->outgoing[i], (int)sizes[i], MPI_BYTE, rank_after(1), 0, MPI_COMM_WORLD,
                  &traffic->requests[i][1]);
    }
}

static void traffic_finish(struct traffic *traffic)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        MPI_Status statuses[2];

        MPI_Waitall(2, traffic->requests[i], statuses);
        pattern_check(traffic->incoming[i], sizes[i], seed_of(rank_before(1), (int)i, traffic->round));
    }
}

static void traffic_free(struct traffic *traffic)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        free(traffic->outgoing[i]);
        free(traffic->incoming[i]);
    }
}

/* Reads, overwrites and frees its copy of the buffers once the parent closes the pipe, and then ends. */
static _Noreturn void child_main(struct traffic *traffic, int gate, enum ending ending)
{
    size_t round = traffic->round;
    char nothing;

    if (read(gate, &nothing, 1) != 0)
        _exit(1);
    for (size_t i = 0; i < MESSAGES; i++) {
        pattern_fill(traffic->incoming[i], sizes[i], seed_of(job.rank, (int)i, round));
        if (memcmp(traffic->incoming[i], traffic->outgoing[i], sizes[i]) != 0)
            _exit(1);
        memset(traffic->outgoing[i], 0, sizes[i]);
    }
    traffic_free(traffic);
    if (ending == BY_EXIT)
        exit(CHILD_STATUS);
    if (ending == BY_EXEC)
        execl("/bin/sh", "sh", "-c", "exit 42", (char *)NULL);
    if (ending == BY_SIGNAL)
        raise(SIGKILL);
    _exit(ending == BY_RAW_EXIT ? CHILD_STATUS : 1);
}

static void reap(pid_t child, enum ending ending)
{
    int status;

    if (waitpid(child, &status, 0) != child)
        fail("cannot wait for the child");
    if (ending == BY_SIGNAL ? !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL
                            : !WIFEXITED(status) || WEXITSTATUS(status) != CHILD_STATUS)
        fail("child %d ended with wait status 0x%x", (int)ending, (unsigned)status);
}

static void fork_during(struct traffic *traffic, enum ending ending)
{
    int gate[2];

    if (pipe(gate) != 0)
        fail("cannot make a pipe");
    traffic_start(traffic);
    pid_t child = fork();

    if (child < 0)
        fail("cannot fork");
    if (child == 0) {
        close(gate[1]);
        child_main(traffic, gate[0], ending);
    }
    traffic_finish(traffic);
    /* Writing while the child lives is what would part the parent from its registered pages. */
    traffic_start(traffic);
    close(gate[0]);
    close(gate[1]);
    reap(child, ending);
    traffic_finish(traffic);
}

void case_fork(void)
{
    struct traffic traffic = {0};

    for (enum ending ending = BY_EXIT; ending < ENDINGS; ending++)
        fork_during(&traffic, ending);
    traffic_start(&traffic);
    traffic_finish(&traffic);
    traffic_free(&traffic);
}

void case_system_popen(void)
{
    struct traffic traffic = {0};
    char line[16] = "";

    traffic_start(&traffic);
    int status = system("exit 42"); /* NOLINT(cert-env33-c): the call under test */

    expect_equal(WIFEXITED(status) ? WEXITSTATUS(status) : -1, CHILD_STATUS, "the status from system");
    traffic_finish(&traffic);
    traffic_start(&traffic);
    FILE *output = popen("echo ferry", "r"); /* NOLINT(cert-env33-c): the call under test */

    if (!output || !fgets(line, sizeof(line), output) || strcmp(line, "ferry\n") != 0)
        fail("popen gave \"%s\"", line);
    expect_equal(pclose(output), 0, "the status from pclose");
    traffic_finish(&traffic);
    traffic_free(&traffic);
}
