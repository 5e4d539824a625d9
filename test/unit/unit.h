/* SPDX-License-Identifier: BSD-3-Clause */
/* What every cmocka program needs. */
#ifndef FERRY_TEST_UNIT_UNIT_H
#define FERRY_TEST_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define skip_because(why) (print_message("skipped: %s\n", why), skip())

/* FERRY_SEED replays a property test with another sequence. */
static inline uint64_t unit_seed(void)
{
    const char *seed = getenv("FERRY_SEED");
    return seed ? strtoull(seed, NULL, 0) : 1;
}

/* splitmix64 */
static inline uint64_t unit_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

#endif
