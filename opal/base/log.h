/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages for the user. Whoever first sees a fault logs it, with device, cause and remedy; the sink adds the
 * host. */
#ifndef FERRY_OPAL_BASE_LOG_H
#define FERRY_OPAL_BASE_LOG_H

#include "opal/base/compiler.h"

enum ferry_level {
    FERRY_ERROR,  /* the job, or a part of ferry, cannot go on */
    FERRY_EVENT,  /* something changed for this rank, such as a lost link */
    FERRY_NOTICE, /* ferry adapted; every rank would say the same, so the sink may print it once */
    FERRY_DETAIL, /* shown only on request */
};

enum { FERRY_WHY_SIZE = 256, FERRY_MESSAGE_SIZE = 1024 };

struct ferry_log {
    void (*write)(void *context, enum ferry_level level, const char *line);
    void *context;
};

void ferry_log(const struct ferry_log *log, enum ferry_level level, const char *format, ...)
    FERRY_PRINTF(3, 4);

/* Writes the cause of a failure into a buffer of FERRY_WHY_SIZE, and returns false. */
bool ferry_because(char *why, const char *format, ...) FERRY_PRINTF(2, 3);

#endif
