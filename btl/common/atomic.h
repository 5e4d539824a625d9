/* SPDX-License-Identifier: BSD-3-Clause */
/* The atomic operations that every transport offers, on aligned words of 4 or 8 bytes. */
#ifndef FERRY_BTL_COMMON_ATOMIC_H
#define FERRY_BTL_COMMON_ATOMIC_H

#include "opal/base/compiler.h"

/* These numbers travel between ranks. */
enum ferry_atomic_kind {
    FERRY_ATOMIC_ADD,
    FERRY_ATOMIC_AND,
    FERRY_ATOMIC_OR,
    FERRY_ATOMIC_XOR,
    FERRY_ATOMIC_SWAP,
    FERRY_ATOMIC_COMPARE_SWAP,
    FERRY_ATOMIC_KINDS
};

struct ferry_atomic {
    uint64_t operand, compare; /* only the low `width` bytes count */
    uint8_t kind, width;
};

static inline bool ferry_atomic_is_valid(const struct ferry_atomic *atomic, uint64_t address)
{
    return atomic->kind < FERRY_ATOMIC_KINDS && (atomic->width == 4 || atomic->width == 8) &&
           address % atomic->width == 0;
}

/* What the operation makes of a word that held `old`. */
static inline uint64_t ferry_atomic_outcome(const struct ferry_atomic *atomic, uint64_t old)
{
    uint64_t mask = atomic->width == 4 ? UINT32_MAX : UINT64_MAX;
    switch (atomic->kind) {
    case FERRY_ATOMIC_ADD:
        return (old + atomic->operand) & mask;
    case FERRY_ATOMIC_AND:
        return old & atomic->operand;
    case FERRY_ATOMIC_OR:
        return (old | atomic->operand) & mask;
    case FERRY_ATOMIC_XOR:
        return (old ^ atomic->operand) & mask;
    case FERRY_ATOMIC_SWAP:
        return atomic->operand & mask;
    default:
        return old == (atomic->compare & mask) ? atomic->operand & mask : old;
    }
}

/* Applies the operation with the processor, and returns the old value. */
static inline uint64_t ferry_atomic_apply(const struct ferry_atomic *atomic, void *word)
{
    if (atomic->width == 4) {
        uint32_t old = __atomic_load_n((uint32_t *)word, __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n((uint32_t *)word, &old,
                                            (uint32_t)ferry_atomic_outcome(atomic, old), true,
                                            __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            ;
        return old;
    }
    uint64_t old = __atomic_load_n((uint64_t *)word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n((uint64_t *)word, &old, ferry_atomic_outcome(atomic, old), true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        ;
    return old;
}

#endif
