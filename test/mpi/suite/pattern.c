/* SPDX-License-Identifier: BSD-3-Clause */
/* Message contents, and receive buffers that notice a write past either end. */
#include "test/mpi/suite/suite.h"

#include "tools/common/pattern.h"

#include <stdlib.h>

enum { LINE = 64, GUARD_BYTE = 0xa5 };

uint64_t seed_of(int from, int to, size_t serial)
{
    return ferry_pattern_scramble(ferry_pattern_scramble(((uint64_t)from << 32 | (uint32_t)to) + 1) + serial);
}

void pattern_fill(void *buffer, size_t size, uint64_t seed)
{
    ferry_pattern_fill(buffer, size, seed);
}

void pattern_check(const void *buffer, size_t size, uint64_t seed)
{
    size_t at = ferry_pattern_mismatch(buffer, size, seed);
    size_t length = size - at < sizeof(uint64_t) ? size - at : sizeof(uint64_t);
    unsigned long long expected = 0;
    unsigned long long found = 0;

    if (at == size)
        return;
    ferry_pattern_fill(&expected, length, seed + at);
    memcpy(&found, (const char *)buffer + at, length);
    fail("the word at byte %zu of %zu was wrong: it is now %016llx, expected %016llx", at, size, found,
         expected);
}

struct guarded guarded_new(size_t size, size_t misalignment)
{
    size_t total = size + misalignment + (size_t)3 * LINE;
    struct guarded buffer = {.block = malloc(total), .size = size};

    if (!buffer.block)
        fail("cannot allocate %zu bytes", total);
    memset(buffer.block, GUARD_BYTE, total);
    buffer.data = buffer.block + (size_t)2 * LINE - (uintptr_t)buffer.block % LINE + misalignment;
    return buffer;
}

void guarded_check_and_free(struct guarded *buffer, uint64_t seed)
{
    pattern_check(buffer->data, buffer->size, seed);
    for (size_t i = 0; i < LINE; i++)
        if (*(buffer->data - 1 - i) != GUARD_BYTE || buffer->data[buffer->size + i] != GUARD_BYTE)
            fail("a byte %zu outside a buffer of %zu was overwritten", i + 1, buffer->size);
    free(buffer->block);
}
