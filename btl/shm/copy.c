/* SPDX-License-Identifier: BSD-3-Clause */
/* Stores take their lines from the reader's core nearly one at a time. Asked for ahead, many travel at once.
 */
#include "btl/shm/send.h"

#ifdef __x86_64__

/* The builtin gives a read unless the whole build may assume this instruction, which older processors ignore.
 */
FERRY_INLINE void prefetch_to_write(const char *line)
{
    __asm__("prefetchw %0" : : "m"(*line));
}

/* With narrower stores this is no faster than memcpy. Returns how much it copied. */
__attribute__((target("avx"))) static size_t copy_lines_wide(char *to, const char *from, size_t length)
{
    typedef char half_line __attribute__((vector_size(FERRY_SHM_LINE / 2), aligned(1), may_alias));
    size_t at = 0;
    for (; at + FERRY_SHM_PREFETCH < length; at += FERRY_SHM_LINE) {
        half_line *target = (half_line *)(to + at);
        const half_line *source = (const half_line *)(from + at);
        prefetch_to_write(to + at + FERRY_SHM_PREFETCH);
        target[0] = source[0];
        target[1] = source[1];
    }
    return at;
}

void ferry_shm_copy_in(char *to, const char *from, size_t length)
{
    for (size_t at = 0; at < FERRY_MIN(length, (size_t)FERRY_SHM_PREFETCH); at += FERRY_SHM_LINE)
        prefetch_to_write(to + at);
    size_t done =
        length > FERRY_SHM_PREFETCH && __builtin_cpu_supports("avx") ? copy_lines_wide(to, from, length) : 0;
    memcpy(to + done, from + done, length - done);
}

#else

void ferry_shm_copy_in(char *to, const char *from, size_t length)
{
    for (size_t at = 0; at < FERRY_MIN(length, (size_t)FERRY_SHM_PREFETCH); at += FERRY_SHM_LINE)
        __builtin_prefetch(to + at, 1);
    memcpy(to, from, length);
}

#endif
