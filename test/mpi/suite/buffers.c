/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages from and to particular kinds of memory. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void pass_round_ring(const void *outgoing, void *incoming, size_t size, size_t serial)
{
    MPI_Sendrecv(outgoing, (int)size, MPI_BYTE, rank_after(1), 0, incoming, (int)size, MPI_BYTE,
                 rank_before(1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pattern_check(incoming, size, seed_of(rank_before(1), job.rank, serial));
}

static void fill_and_pass(void *outgoing, void *incoming, size_t size, size_t serial)
{
    pattern_fill(outgoing, size, seed_of(job.rank, rank_after(1), serial));
    pass_round_ring(outgoing, incoming, size, serial);
}

static unsigned char *map(void *address, size_t size, int flags, int file)
{
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, 0);

    if (memory == MAP_FAILED)
        fail("cannot map %zu bytes", size);
    return memory;
}

void case_read_only(void)
{
    struct sizes sizes = sizes_one_per_protocol();

    for (size_t i = 1; i < sizes.count; i++) {
        size_t size = sizes.values[i];
        void *outgoing = map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        void *incoming = allocate(size);

        pattern_fill(outgoing, size, seed_of(job.rank, rank_after(1), i));
        if (mprotect(outgoing, size, PROT_READ) != 0)
            fail("cannot protect a buffer");
        pass_round_ring(outgoing, incoming, size, i);
        munmap(outgoing, size);
        free(incoming);
    }
    free(sizes.values);
}

/* Each block is freed before the next is made, so a peer that kept a mapping would see old bytes. */
void case_alloc_mem(void)
{
    static const size_t sizes[] = {100, 40000, 600001, 600001, 5 * MIB + 3, 5 * MIB + 3};

    for (size_t i = 0; i < COUNT_OF(sizes) - scaled(2, 0); i++) {
        size_t size = sizes[i];
        unsigned char *ordinary = allocate(size);
        unsigned char *first;
        unsigned char *second;

        MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, (void *)&first);
        MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, (void *)&second);
        fill_and_pass(first, second, size, 3 * i);
        fill_and_pass(first + 3, ordinary, size - 3, 3 * i + 1);
        fill_and_pass(ordinary, second + 5, size - 5, 3 * i + 2);
        MPI_Free_mem(first);
        MPI_Free_mem(second);
        free(ordinary);
    }
}

/* Overlapping parts of one block, each sent from and then received into, which needs wider rights. */
void case_reused_buffer(void)
{
    size_t half = 256 * KIB;
    unsigned char *block = allocate(2 * half);

    for (size_t turn = 0; turn < scaled(6, 200); turn++) {
        size_t offset = turn * 12347 % (half / 2);
        size_t size = half / 4 + turn * 7919 % (half / 4);

        fill_and_pass(block + turn % 2 * half + offset, block + (turn + 1) % 2 * half + offset, size, turn);
    }
    free(block);
}

/*
 * The huge message repeats one tile, so that its sender needs little memory. The tile does not divide
 * 4 GiB, so an offset cut to 32 bits lands on other bytes.
 */
#define TILE (63 * MIB)
enum { TILES = 66, HUGE_SEED = 4 };

static void send_tiles(unsigned char *area, MPI_Datatype tile)
{
    int file = memfd_create("tile", MFD_CLOEXEC);

    if (file < 0 || ftruncate(file, (off_t)TILE) != 0)
        fail("cannot make a memory file");
    for (size_t i = 0; i < TILES; i++)
        map(area + i * TILE, TILE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file);
    close(file);
    pattern_fill(area, TILE, HUGE_SEED);
    MPI_Send(area, TILES, tile, 1, 0, MPI_COMM_WORLD);
}

static void receive_tiles(unsigned char *area, MPI_Datatype tile)
{
    madvise(area, TILES * TILE, MADV_HUGEPAGE);
    MPI_Recv(area, TILES, tile, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < TILES; i++)
        pattern_check(area + i * TILE, TILE, HUGE_SEED);
}

void case_over_4gib(void)
{
    MPI_Datatype tile;

    if (sizeof(size_t) < sizeof(uint64_t) ||
        (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) < UINT64_C(6) << 30) {
        job.skipped = "needs 6 GiB of memory";
        return;
    }
    if (job.rank > 1)
        return;
    unsigned char *area = map(NULL, TILES * TILE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

    MPI_Type_contiguous((int)TILE, MPI_BYTE, &tile);
    MPI_Type_commit(&tile);
    if (job.rank == 0)
        send_tiles(area, tile);
    else
        receive_tiles(area, tile);
    MPI_Type_free(&tile);
    munmap(area, TILES * TILE);
}
