/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers through buffers whose pages change. These need an RDMA device to mean anything. */
#include "test/memory/routes.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum outcome { OUTCOME_RIGHT, OUTCOME_STALE, OUTCOME_DISTURBED };

/* Rank 0 follows the route, and rank 1 keeps to one buffer. */
static enum outcome follow(const struct release_route *route, int sender, char *steady)
{
    char *buffer = job.rank == 0 ? route->obtain() : steady;
    if (!transfer(sender, buffer, ROUTE_SIZE) && watching != WATCHING_BLIND)
        fail("%s: the first transfer was wrong", route->name);
    /* Once for each route is enough to show that there was something to go stale. */
    if (sender == 0 && watching != WATCHING_BLIND) {
        uint64_t hits = read_counter("rcache_ferry_hits");
        expect(transfer(sender, buffer, ROUTE_SIZE), "a second transfer to be right");
        if (job.rank == 0)
            route_check_reuse(route, watching, read_counter("rcache_ferry_hits") > hits);
    }
    int is_replaced = job.rank == 0 && route->replace(buffer, route->traits & ROUTE_RAW);
    MPI_Bcast(&is_replaced, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (!is_replaced)
        return OUTCOME_DISTURBED;
    return transfer(sender, buffer, ROUTE_SIZE) ? OUTCOME_RIGHT : OUTCOME_STALE;
}

static bool is_stale(const struct release_route *route, int sender, char *steady)
{
    for (int attempt = 0; attempt < ROUTE_ATTEMPTS; attempt++) {
        enum outcome outcome = follow(route, sender, steady);
        if (outcome != OUTCOME_DISTURBED)
            return outcome == OUTCOME_STALE;
    }
    fail("%s: the pages could not be replaced", route->name);
}

void case_routes(void)
{
    char *steady = map_private(ROUTE_SIZE);
    int unexpected = 0;
    for (size_t i = 0; i < release_route_count; i++) {
        const struct release_route *route = &release_routes[i];
        if (!route_is_tried(route, watching))
            continue;
        bool sent = is_stale(route, 0, steady), received = is_stale(route, 1, steady);
        unexpected += (sent != (watching == WATCHING_BLIND)) + (received != (watching == WATCHING_BLIND));
        if (job.rank == 0)
            printf("route %-30s sends %s, receives %s\n", route->name, sent ? "stale" : "right",
                   received ? "stale" : "right");
    }
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    expect_equal(unexpected, 0, "the number of unexpected outcomes");
}

/* Pages that were never written all stand for one page of zeros, until they are. */
static void send_untouched_then_written(char *buffer)
{
    if (job.rank == 0)
        MPI_Send(buffer, ROUTE_SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, ROUTE_SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(transfer(0, buffer, ROUTE_SIZE), "pages to be right once they are written");
}

/* Parent and child share pages until one writes. */
static void transfer_beside_child(char *buffer)
{
    int ends[2];
    char nothing;
    expect(pipe(ends) == 0, "a pipe");
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &nothing, 1));
    }
    expect(transfer(0, buffer, ROUTE_SIZE) && transfer(1, buffer, ROUTE_SIZE),
           "pages to be right after a fork");
    close(ends[0]);
    close(ends[1]);
    expect(waitpid(child, NULL, 0) == child, "a child");
}

static void pass_on_read_only(void)
{
    char *buffer = map_private(ROUTE_SIZE), *copy = map_private(ROUTE_SIZE);
    expect(transfer(1, buffer, ROUTE_SIZE), "a first transfer to be right");
    mprotect(buffer, ROUTE_SIZE, PROT_READ);
    MPI_Sendrecv(buffer, ROUTE_SIZE, MPI_BYTE, !job.rank, 0, copy, ROUTE_SIZE, MPI_BYTE, !job.rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(memcmp(buffer, copy, ROUTE_SIZE) == 0, "pages that became read-only to be sent");
}

void case_kept_pages(void)
{
    char *buffer = map_private(ROUTE_SIZE);
    uint64_t failures = read_counter("rcache_ferry_failures");
    send_untouched_then_written(buffer);
    transfer_beside_child(buffer);
    pass_on_read_only();
    expect(read_counter("rcache_ferry_failures") == failures, "all of them to be registered");
}
