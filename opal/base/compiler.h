/* SPDX-License-Identifier: BSD-3-Clause */
/* Hints to the compiler, and the smallest helpers. */
#ifndef FERRY_OPAL_BASE_COMPILER_H
#define FERRY_OPAL_BASE_COMPILER_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ferry_likely(condition) __builtin_expect(!!(condition), 1)
#define ferry_unlikely(condition) __builtin_expect(!!(condition), 0)
#define FERRY_INLINE static inline __attribute__((always_inline))
#define FERRY_NOINLINE __attribute__((noinline))
#define FERRY_COLD __attribute__((cold, noinline))
#define FERRY_EXPORT __attribute__((visibility("default")))
#define FERRY_UNUSED __attribute__((unused))
#define FERRY_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#define FERRY_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FERRY_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define FERRY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FERRY_MAX(a, b) ((a) > (b) ? (a) : (b))

/* An invariant of ferry's own, checked in sanitizer builds. Never for what a peer or a user sent. */
#ifdef FERRY_DEBUG
#define ferry_assert(condition) assert(condition)
#else
#define ferry_assert(condition) ((void)sizeof(condition))
#endif

enum { FERRY_CACHE_LINE = 64, FERRY_KIB = 1024, FERRY_MIB = 1024 * 1024 };

/* `unit` is a power of two. */
static inline size_t ferry_round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

#endif
