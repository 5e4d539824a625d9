/* SPDX-License-Identifier: BSD-3-Clause */
/* A small job whose cards, handshakes or packets are altered on the way. The fuzzers and a test share it. */
#ifndef FERRY_TEST_MODEL_ENGINE_GARBLE_H
#define FERRY_TEST_MODEL_ENGINE_GARBLE_H

#include "test/model/engine/work.h"

enum garble_target { GARBLE_HANDSHAKES, GARBLE_PACKETS };

/* The first bytes of the input choose the variant and the schedule. The rest are edits: which message, where
 * in it, and what to do there. Whatever they are, ferry must not crash, hang, leak or misuse the device. */
void run_garbled_job(enum garble_target target, const uint8_t *input, size_t size);

#endif
