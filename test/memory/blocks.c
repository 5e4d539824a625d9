/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Alloc_mem. */
#include "test/memory/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *alloc_mem(size_t size, const char *hints)
{
    MPI_Info info;
    char *block;
    MPI_Info_create(&info);
    if (hints)
        MPI_Info_set(info, "mpool_hints", hints);
    MPI_Alloc_mem((MPI_Aint)size, info, (void *)&block);
    MPI_Info_free(&info);
    return block;
}

/* Whether what the kernel says about the mapping at this address, or about any for NULL, holds that text. */
static bool mapping_shows(const void *address, const char *text)
{
    char line[512], *rest;
    bool is_inside = false, shows = false;
    FILE *file = fopen("/proc/self/smaps", "re");
    expect(file, "/proc/self/smaps");
    while (fgets(line, sizeof line, file)) {
        uintptr_t start = strtoul(line, &rest, 16);
        if (*rest == '-')
            is_inside = start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, NULL, 16);
        shows |= (is_inside || !address) && strstr(line, text);
    }
    fclose(file);
    return shows;
}

static bool is_shared_with_child(volatile char *block)
{
    *block = 1;
    pid_t child = fork();
    if (child == 0) {
        *block = 2;
        _exit(0);
    }
    expect(waitpid(child, NULL, 0) == child, "a child");
    return *block == 2;
}

static void use_and_free(char *block, size_t size)
{
    expect(transfer(0, block, size) && transfer(1, block, size), "transfers to be right");
    MPI_Free_mem(block);
}

static void put_and_free(char *block, size_t size, size_t round)
{
    MPI_Win window;
    char *source = allocate(size);
    pattern_fill(source, size, seed_of(job.rank, !job.rank, round));
    MPI_Win_create(block, (MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(source, (int)size, MPI_BYTE, !job.rank, 0, (int)size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    pattern_check(block, size, seed_of(!job.rank, job.rank, round));
    free(source);
    MPI_Free_mem(block);
}

void case_shared_blocks(void)
{
    char *small = alloc_mem(KIB, NULL), *large = alloc_mem(MIB, NULL);
    expect((uintptr_t)small % 64 == 0 && !is_shared_with_child(small),
           "a small block to be aligned and private");
    expect(is_shared_with_child(large) && mapping_shows(large, "ferry-block"), "a large block to be shared");
    use_and_free(small, KIB);
    use_and_free(large, MIB);
    /* Each block is likely to get the last one's address and descriptor, while the peer has that one mapped.
     */
    for (size_t round = 0; round < 8; round++) {
        use_and_free(alloc_mem(MIB, NULL), MIB);
        put_and_free(alloc_mem(MIB, NULL), MIB, round);
    }
}

void case_private_blocks(void)
{
    char *block = alloc_mem(MIB, NULL);
    expect(!is_shared_with_child(block), "a large block to be private");
    expect(read_counter("mpool_ferry_shared_blocks") == 0, "no shared block");
    use_and_free(block, MIB);
}

static uint64_t huge_mappings(void)
{
    return read_counter("mpool_ferry_page_fallbacks") + read_counter("mpool_ferry_hugetlb_bytes");
}

void case_hints(void)
{
    const char *const harmless[] = {"colour=red", "mpool=ferry", "page_size=huge", "page_size=huge",
                                    "mpool=pigeon"};
    uint64_t before = huge_mappings();
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        use_and_free(alloc_mem(2 * MIB, harmless[i]), 2 * MIB);
    expect(huge_mappings() == before, "ordinary pages unless huge ones are asked for");

    uint64_t transparent = read_counter("mpool_ferry_transparent_bytes");
    char *block = alloc_mem(3 * MIB, " Colour=red , PAGE_SIZE = 2m ");
    expect(huge_mappings() > before, "huge pages to be tried");
    if (read_counter("mpool_ferry_transparent_bytes") > transparent)
        expect((uintptr_t)block % (2 * MIB) == 0 && mapping_shows(block, " hg"), "transparent huge pages");
    use_and_free(block, 3 * MIB);
}

void case_exhaustion(void)
{
    uint64_t before = read_counter("mpool_ferry_exhaustions");
    use_and_free(alloc_mem(17 * MIB, "mpool=ferry"), MIB);
    expect(read_counter("mpool_ferry_exhaustions") == before + 1, "the pool to count a refusal");
}

void case_hugetlb(void)
{
    const size_t sizes[] = {256 * KIB, 2 * MIB, 2 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *block = alloc_mem(sizes[i], "page_size=2M");
        expect(mapping_shows(block, " ht "), "reserved huge pages");
        use_and_free(block, 256 * KIB);
    }
    put_and_free(alloc_mem(2 * MIB, "page_size=2M"), 256 * KIB, 0);
    char *block = alloc_mem(256 * MIB, "page_size=2M");
    expect(!mapping_shows(block, " ht ") && read_counter("mpool_ferry_page_fallbacks") == 1,
           "a block above the reserve to fall back");
    use_and_free(block, 256 * KIB);
}

void case_stock_pool(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    expect(mapping_shows(NULL, "/hugepage.openmpi."), "ferry's buffers to be in a file of that pool");
    use_and_free(alloc_mem(2 * MIB, "mpool=hugepage,page_size=2M"), 256 * KIB);
    expect(read_counter("mpool_ferry_hugetlb_bytes") == 0, "ferry's pool to stand aside");
}
