/* SPDX-License-Identifier: BSD-3-Clause */
/* Message contents, and receive buffers that notice a write past either end. */
#include "test/mpi/suite/suite.h"

#include <stdlib.h>
#include <string.h>

enum { LINE = 64, GUARD_BYTE = 0xa5 };

static uint64_t scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

uint64_t seed_of(int from, int to, size_t serial)
{
    return scramble(scramble(((uint64_t)from << 32 | (uint32_t)to) + 1) + serial);
}

void pattern_fill(void *buffer, size_t size, uint64_t seed)
{
    unsigned char *bytes = buffer;
    size_t whole = size - size % sizeof(uint64_t);
    uint64_t word;

    for (size_t at = 0; at < whole; at += sizeof(word)) {
        word = scramble(seed + at);
        memcpy(bytes + at, &word, sizeof(word));
    }
    word = scramble(seed + whole);
    memcpy(bytes + whole, &word, size - whole);
}

static void check_bytes(const unsigned char *bytes, size_t size, size_t at, uint64_t word)
{
    unsigned char expected[sizeof(word)];

    memcpy(expected, &word, sizeof(word));
    for (size_t i = 0; i < sizeof(word) && at + i < size; i++)
        if (bytes[at + i] != expected[i])
            fail("byte %zu of %zu is 0x%02x, expected 0x%02x", at + i, size, bytes[at + i], expected[i]);
}

void pattern_check(const void *buffer, size_t size, uint64_t seed)
{
    const unsigned char *bytes = buffer;
    size_t whole = size - size % sizeof(uint64_t);

    for (size_t at = 0; at < whole; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, bytes + at, sizeof(word));
        if (word != scramble(seed + at)) {
            check_bytes(bytes, size, at, scramble(seed + at));
            fail("bytes %zu to %zu of %zu arrived after their transfer had completed", at, at + 7, size);
        }
    }
    check_bytes(bytes, size, whole, scramble(seed + whole));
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
