/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers that join after MPI_Init. The spawned processes are this program with `--spawned ROLE`. */
#include "test/mpi/suite/suite.h"

#include <stdio.h>
#include <string.h>

static MPI_Comm spawn(const char *role, MPI_Comm parents)
{
    char option[] = "--spawned";
    char role_argument[16];
    char *arguments[] = {option, role_argument, NULL};
    MPI_Comm child;

    snprintf(role_argument, sizeof(role_argument), "%s", role);
    MPI_Comm_spawn(job.program, arguments, 1, MPI_INFO_NULL, 0, parents, &child, MPI_ERRCODES_IGNORE);
    return child;
}

/* Both groups of an intercommunicator call this: every member exchanges messages with every other. */
static void talk_and_disconnect(MPI_Comm *link, bool high)
{
    struct route route = {0};
    int rank;
    int size;

    MPI_Intercomm_merge(*link, high, &route.comm);
    MPI_Comm_rank(route.comm, &rank);
    MPI_Comm_size(route.comm, &size);
    for (int distance = 1; distance < size; distance++) {
        route.to = (rank + distance) % size;
        route.from = (rank + size - distance) % size;
        exchange_each_protocol(&route);
    }
    MPI_Comm_free(&route.comm);
    MPI_Comm_disconnect(link);
}

void case_spawn(void)
{
    MPI_Comm child = spawn("child", MPI_COMM_WORLD);

    talk_and_disconnect(&child, false);
}

/* Rank 0 alone spawns the client, so the other ranks first hear of it when they accept. */
void case_connect_accept(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm child = MPI_COMM_NULL;
    MPI_Comm client;

    if (job.rank == 0) {
        child = spawn("client", MPI_COMM_SELF);
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Send(port, sizeof(port), MPI_CHAR, 0, 0, child);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    talk_and_disconnect(&client, false);
    if (job.rank == 0) {
        MPI_Close_port(port);
        MPI_Comm_disconnect(&child);
    }
}

static void connect_to_parents(MPI_Comm parent)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;

    MPI_Recv(port, sizeof(port), MPI_CHAR, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    talk_and_disconnect(&server, true);
    MPI_Comm_disconnect(&parent);
}

void spawned_main(MPI_Comm parent, const char *role)
{
    if (parent == MPI_COMM_NULL)
        fail("--spawned is only for processes that the suite spawns");
    if (strcmp(role, "client") == 0)
        connect_to_parents(parent);
    else
        talk_and_disconnect(&parent, true);
}
