/* SPDX-License-Identifier: BSD-3-Clause */
/* Where ferry's time goes, measured only while btl_ferry_profile is set. */
#ifndef FERRY_BTL_MCA_PROFILE_H
#define FERRY_BTL_MCA_PROFILE_H

#include "opal/base/compiler.h"

enum ferry_time { FERRY_TIME_COPYING, FERRY_TIME_WAITING, FERRY_TIMES };

struct ferry_span {
    uint64_t began;
};

/* Spans may nest, and only a thread's outermost one counts. */
struct ferry_span ferry_profile_begin(void);
void ferry_profile_end(const struct ferry_span *span, enum ferry_time time);

/* Puts a span around the calls of the open modules that copy data. */
void ferry_profile_modules(void);

uint64_t ferry_profile_nanoseconds(enum ferry_time time);

#endif
