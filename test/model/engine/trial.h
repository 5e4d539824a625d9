/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial is one run of a test with one seed. This picks the seeds, keeps ferry's log, and reports failures.
 */
#ifndef FERRY_TEST_MODEL_ENGINE_TRIAL_H
#define FERRY_TEST_MODEL_ENGINE_TRIAL_H

#include "test/unit/unit.h"

#include "opal/base/log.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define require(condition) \
    ((condition) ? (void)0 : trial_fail("%s:%d: not true: %s", __FILE__, __LINE__, #condition))

#if defined(__SANITIZE_ADDRESS__)
enum { IS_SANITIZED = 1 };
#else
enum { IS_SANITIZED = 0 };
#endif

/* Runs `body` with the seeds below `usual`; or with FERRY_SEED alone; or with those below FERRY_SEEDS /
 * `cost`. */
void run_seeds(void (*body)(uint64_t seed), uint64_t usual, uint64_t cost);
/* Begins a new log. The description is shown if the trial fails. */
void trial_begin(const char *format, ...) FERRY_PRINTF(1, 2);
_Noreturn void trial_fail(const char *format, ...) FERRY_PRINTF(1, 2);

void trial_log(unsigned rank, enum ferry_level level, const char *line);
unsigned log_count(enum ferry_level level);
/* Whether a recent line, at this level or a graver one, holds the text. */
bool log_mentions(enum ferry_level level, const char *text);

/* Call first in main. FERRY_TEST is a pattern for the names of the tests to run. */
void trials_prepare(void);

#endif
