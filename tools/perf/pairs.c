/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tries every pair of hosts. The links under test cannot be trusted to carry the schedule or the results, so
 * those go through mpirun's name service. A host's first rank meets the other hosts, and its second rank.
 */
#include "tools/perf/perf.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOBODY = -1, KEY_SIZE = 64 };

struct role {
    size_t hosts;
    size_t host;
    int first;
    int second;
};

/* Publishes a value, as hexadecimal text, under a topic and two numbers. */
static void post(const char *topic, size_t one, size_t other, const void *value, size_t size)
{
    char text[MPI_MAX_PORT_NAME] = "-";
    char key[KEY_SIZE];

    snprintf(key, sizeof(key), "ferry_perf.%s.%zu.%zu", topic, one, other);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)value)[i]);
    if (MPI_Publish_name(key, MPI_INFO_NULL, text) != MPI_SUCCESS)
        perf_abort("--pairs needs a launcher that serves MPI_Publish_name, such as mpirun");
}

/* Whoever is to post it ends each of its steps in time, so this wait needs no deadline. */
static void await(const char *topic, size_t one, size_t other, void *value, size_t size)
{
    char text[MPI_MAX_PORT_NAME];
    char key[KEY_SIZE];
    int unused;

    snprintf(key, sizeof(key), "ferry_perf.%s.%zu.%zu", topic, one, other);
    while (MPI_Lookup_name(key, MPI_INFO_NULL, text) != MPI_SUCCESS) {
        /* The last partner may still need this rank's progress to finish. */
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &unused, MPI_STATUS_IGNORE);
        perf_nap();
    }
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)value)[i] =
            (unsigned char)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
}

static void post_name(int rank, bool by_rank)
{
    char name[HOST_NAME_SIZE] = "";

    gethostname(name, sizeof(name) - sizeof(":2147483647"));
    if (by_rank)
        snprintf(name + strlen(name), sizeof(":2147483647"), ":%d", rank);
    post("name", (size_t)rank, 0, name, sizeof(name));
}

/* Rank 0 groups the ranks by host, and tells each its role. */
static struct matrix assign_roles(size_t ranks)
{
    struct matrix matrix = {.names = perf_allocate(ranks * HOST_NAME_SIZE)};
    struct role *roles = perf_allocate(ranks * sizeof(*roles));
    size_t *host_of = perf_allocate(ranks * sizeof(*host_of));

    for (size_t rank = 0; rank < ranks; rank++) {
        size_t host = 0;

        await("name", rank, 0, matrix.names[matrix.hosts], HOST_NAME_SIZE);
        while (strcmp(matrix.names[host], matrix.names[matrix.hosts]) != 0)
            host++;
        if (host == matrix.hosts)
            roles[matrix.hosts++] = (struct role){.host = host, .first = (int)rank, .second = NOBODY};
        else if (roles[host].second == NOBODY)
            roles[host].second = (int)rank;
        host_of[rank] = host;
    }
    for (size_t rank = 0; rank < ranks; rank++) {
        roles[host_of[rank]].hosts = matrix.hosts;
        post("role", rank, 0, &roles[host_of[rank]], sizeof(*roles));
    }
    free(roles);
    free(host_of);
    matrix.links = perf_allocate(matrix.hosts * matrix.hosts * sizeof(struct link));
    memset(matrix.links, 0, matrix.hosts * matrix.hosts * sizeof(struct link));
    return matrix;
}

/* The leading side's result counts. It sees any fault, since it waits for the last answer. */
static struct link meet(const struct plan *plan, const struct role *role, size_t partner, int rank)
{
    bool leads = partner == role->host ? rank == role->first : role->host < partner;
    int peer = leads ? role->second : role->first;

    if (partner == role->host && role->second == NOBODY)
        return (struct link){.state = LINK_UNTRIED};
    if (partner != role->host) {
        post("ready", role->host, partner, &rank, sizeof(rank));
        await("ready", partner, role->host, &peer, sizeof(peer));
    } else {
        post("local", role->host, leads, NULL, 0);
        await("local", role->host, !leads, NULL, 0);
    }
    return probe_link(peer, leads, plan);
}

static void meet_everyone(const struct plan *plan, const struct role *role, int rank)
{
    double started = MPI_Wtime();

    for (size_t round = 0; round < role->hosts; round++) {
        size_t partner = matrix_partner(role->hosts, role->host, round);
        struct link link = meet(plan, role, partner, rank);

        if (role->host <= partner)
            post("link", role->host, partner, &link, sizeof(link));
        if (rank == 0)
            perf_show_progress(started, round + 1, role->hosts);
    }
}

static size_t collect_and_print(struct matrix *matrix, enum format format)
{
    size_t broken = 0;

    for (size_t one = 0; one < matrix->hosts; one++) {
        for (size_t other = one; other < matrix->hosts; other++) {
            await("link", one, other, matrix_link(matrix, one, other), sizeof(struct link));
            broken += link_is_broken(matrix_link(matrix, one, other));
        }
    }
    if (!matrix_mark_slow(matrix))
        perf_abort("out of memory");
    matrix_print(matrix, format, stdout);
    free(matrix->names);
    free(matrix->links);
    return broken;
}

int pairs_run(const struct plan *plan)
{
    struct matrix matrix = {0};
    struct role role;
    int rank;
    int size;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    post_name(rank, plan->by_rank);
    if (rank == 0)
        matrix = assign_roles((size_t)size);
    await("role", (size_t)rank, 0, &role, sizeof(role));
    if (rank == role.first)
        meet_everyone(plan, &role, rank);
    else if (rank == role.second)
        meet(plan, &role, role.host, rank);
    /* MPI_Finalize would wait for what was sent into a broken link. */
    if (rank == 0 && collect_and_print(&matrix, plan->format) > 0)
        perf_abort("ending the job, since some pairs are broken");
    return 0;
}
