/* SPDX-License-Identifier: BSD-3-Clause */
/* Derived datatypes. MPI's own local packing says what each side should hold. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>

struct layout {
    MPI_Datatype type;
    int count;
};

static size_t span_of(struct layout layout)
{
    MPI_Aint lower;
    MPI_Aint extent;

    MPI_Type_get_extent(layout.type, &lower, &extent);
    return (size_t)extent * (size_t)layout.count;
}

/* A buffer whose elements hold the pattern of `seed`, and whose gaps hold another. */
static void *lay_out(struct layout layout, uint64_t seed)
{
    void *buffer = allocate(span_of(layout));
    int size;
    int position = 0;

    MPI_Type_size(layout.type, &size);
    size *= layout.count;
    void *packed = allocate((size_t)size);

    pattern_fill(buffer, span_of(layout), 1);
    pattern_fill(packed, (size_t)size, seed);
    MPI_Unpack(packed, size, &position, buffer, layout.count, layout.type, MPI_COMM_SELF);
    free(packed);
    return buffer;
}

static void send_round_ring(struct layout sent, struct layout received)
{
    void *outgoing = lay_out(sent, seed_of(job.rank, rank_after(1), 0));
    void *expected = lay_out(received, seed_of(rank_before(1), job.rank, 0));
    void *incoming = lay_out(received, 2);

    MPI_Sendrecv(outgoing, sent.count, sent.type, rank_after(1), 0, incoming, received.count, received.type,
                 rank_before(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (memcmp(incoming, expected, span_of(received)) != 0)
        fail("the elements or the gaps of a buffer of %zu bytes are wrong", span_of(received));
    free(outgoing);
    free(expected);
    free(incoming);
}

static struct layout strided(int blocks, int length, int stride)
{
    struct layout layout = {.count = 1};

    MPI_Type_vector(blocks, length, stride, MPI_BYTE, &layout.type);
    MPI_Type_commit(&layout.type);
    return layout;
}

void case_strided(void)
{
    static const int blocks[] = {1, 5, 150, 4000, 90000};

    for (size_t i = 0; i < COUNT_OF(blocks) - scaled(1, 0); i++) {
        struct layout dense = {MPI_BYTE, blocks[i] * 39};
        struct layout narrow = strided(blocks[i] * 3, 13, 16);
        struct layout wide = strided(blocks[i], 39, 47);

        send_round_ring(narrow, dense);
        send_round_ring(dense, wide);
        send_round_ring(wide, narrow);
        MPI_Type_free(&narrow.type);
        MPI_Type_free(&wide.type);
    }
}

/* Elements that do not divide a fragment, so that packing stops short of the room it was given. */
void case_structs(void)
{
    static const int counts[] = {1, 7, 400, 5000, 120000};
    static const int lengths[] = {3, 2, 1};
    static const MPI_Aint offsets[] = {0, 8, 28};
    MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT};
    struct layout layout;

    MPI_Type_create_struct(COUNT_OF(members), lengths, offsets, members, &layout.type);
    MPI_Type_commit(&layout.type);
    for (size_t i = 0; i < COUNT_OF(counts) - scaled(1, 0); i++) {
        layout.count = counts[i];
        send_round_ring(layout, layout);
    }
    MPI_Type_free(&layout.type);
}
