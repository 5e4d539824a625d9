/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of message sizes. The caller frees `values`. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SIZES = 16384,
    MAX_LIMITS = 64,
    /* A limit counts headers, so the last payload that fits lies up to this far below it. */
    HEADER_ROOM = 96,
    OVERSHOOT = 8,
};

/* ob1's match, rendezvous and fragment headers, and none: the boundaries that large limits are tried at. */
static const size_t header_sizes[] = {0, 14, 32};

struct limits {
    uint64_t count;
    uint64_t values[MAX_LIMITS];
};

static struct sizes sizes_new(void)
{
    return (struct sizes){.values = allocate(MAX_SIZES * sizeof(size_t))};
}

static void add_range(struct sizes *sizes, size_t first, size_t last)
{
    for (size_t size = first; size <= last; size++) {
        if (sizes->count == MAX_SIZES)
            fail("more than %d sizes", MAX_SIZES);
        sizes->values[sizes->count++] = size;
    }
}

struct sizes sizes_small(void)
{
    struct sizes sizes = sizes_new();

    add_range(&sizes, 0, scaled(300, 4200));
    return sizes;
}

struct sizes sizes_powers(void)
{
    struct sizes sizes = sizes_new();

    for (size_t power = 512; power <= scaled(256 * KIB, 4 * MIB); power *= 2)
        add_range(&sizes, power - 1, power + 1);
    /* Soft-RoCE's largest message is 8 MiB, so this one has to be split. */
    if (job.size <= 2 || !job.quick)
        add_range(&sizes, 8 * MIB + 4099, 8 * MIB + 4099);
    return sizes;
}

struct sizes sizes_one_per_protocol(void)
{
    static const size_t typical[] = {0, 1, 61, 1000, 5003, 20011, 70001, 300007};
    struct sizes sizes = sizes_new();

    for (size_t i = 0; i < COUNT_OF(typical); i++)
        add_range(&sizes, typical[i], typical[i]);
    return sizes;
}

static uint64_t parse_size(const char *text)
{
    char *suffix;
    uint64_t value = strtoull(text, &suffix, 0);

    if (*suffix == 'k' || *suffix == 'K')
        return value * KIB;
    return *suffix == 'm' || *suffix == 'M' ? value * MIB : value;
}

/* The value of a control variable that holds a number or its text, else 0. */
static uint64_t read_variable(int index, MPI_Datatype type)
{
    MPI_T_cvar_handle handle;
    uint64_t value = 0;
    int count;
    int width;

    if (MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) != MPI_SUCCESS)
        return 0;
    void *raw = allocate((size_t)count * sizeof(uint64_t) + 1);

    MPI_Type_size(type, &width);
    if (MPI_T_cvar_read(handle, raw) == MPI_SUCCESS) {
        if (type == MPI_CHAR)
            value = parse_size(raw);
        else if (width == sizeof(uint32_t))
            value = *(uint32_t *)raw;
        else if (width == sizeof(uint64_t))
            value = *(uint64_t *)raw;
    }
    free(raw);
    MPI_T_cvar_handle_free(&handle);
    return value;
}

static bool names_a_size(const char *name)
{
    static const char *const words[] = {"limit", "size", "inline", "length", "threshold"};

    if (strncmp(name, "btl_ferry_", strlen("btl_ferry_")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

static void add_limit(struct limits *limits, uint64_t value)
{
    if (value <= HEADER_ROOM || value > scaled(256 * KIB, 4 * MIB))
        return;
    for (size_t i = 0; i < limits->count; i++)
        if (limits->values[i] == value)
            return;
    if (limits->count == MAX_LIMITS)
        fail("more than %d limits", MAX_LIMITS);
    limits->values[limits->count++] = value;
}

static void add_limits_from_parameters(struct limits *limits)
{
    int provided;
    int count;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_num(&count);
    for (int i = 0; i < count; i++) {
        char name[128];
        int length = sizeof(name);
        int unused;
        MPI_Datatype type;
        MPI_T_enum enumeration;

        if (MPI_T_cvar_get_info(i, name, &length, &unused, &type, &enumeration, NULL, NULL, &unused,
                                &unused) == MPI_SUCCESS &&
            names_a_size(name))
            add_limit(limits, read_variable(i, type));
    }
    MPI_T_finalize();
}

static void add_sizes_around(struct sizes *sizes, size_t limit)
{
    if (limit <= scaled(12 * KIB, 128 * KIB)) {
        add_range(sizes, limit - HEADER_ROOM, limit + OVERSHOOT);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(header_sizes); i++)
        add_range(sizes, limit - header_sizes[i], limit - header_sizes[i] + 1);
}

struct sizes sizes_around_limits(void)
{
    /* A parameter left at "auto" does not show its value, so the usual ones are always tried. */
    static const uint64_t usual[] = {512, 2 * KIB, 4 * KIB, 8 * KIB, 12 * KIB, 16 * KIB, 32 * KIB, 64 * KIB};
    struct limits limits = {0};
    struct sizes sizes = sizes_new();

    if (job.rank == 0) {
        for (size_t i = 0; i < COUNT_OF(usual); i++)
            add_limit(&limits, usual[i]);
        add_limits_from_parameters(&limits);
    }
    MPI_Bcast(&limits, sizeof(limits), MPI_BYTE, 0, MPI_COMM_WORLD);
    for (size_t i = 0; i < limits.count; i++)
        add_sizes_around(&sizes, (size_t)limits.values[i]);
    return sizes;
}
