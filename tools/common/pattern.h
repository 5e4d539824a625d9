/* SPDX-License-Identifier: BSD-3-Clause */
/* Bytes that depend on their position and on a seed, so that no other message passes for them. */
#ifndef FERRY_TOOLS_COMMON_PATTERN_H
#define FERRY_TOOLS_COMMON_PATTERN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t ferry_pattern_scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

static inline void ferry_pattern_fill(void *buffer, size_t size, uint64_t seed)
{
    unsigned char *bytes = buffer;
    size_t whole = size - size % sizeof(uint64_t);
    uint64_t word;

    for (size_t at = 0; at < whole; at += sizeof(word)) {
        word = ferry_pattern_scramble(seed + at);
        memcpy(bytes + at, &word, sizeof(word));
    }
    word = ferry_pattern_scramble(seed + whole);
    memcpy(bytes + whole, &word, size - whole);
}

/* The offset of the first word of eight bytes that is wrong, or `size` if none is. */
static inline size_t ferry_pattern_mismatch(const void *buffer, size_t size, uint64_t seed)
{
    const unsigned char *bytes = buffer;
    size_t whole = size - size % sizeof(uint64_t);
    uint64_t word;

    for (size_t at = 0; at < whole; at += sizeof(word)) {
        memcpy(&word, bytes + at, sizeof(word));
        if (word != ferry_pattern_scramble(seed + at))
            return at;
    }
    word = ferry_pattern_scramble(seed + whole);
    return memcmp(bytes + whole, &word, size - whole) == 0 ? size : whole;
}

#endif
