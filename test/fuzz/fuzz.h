/* SPDX-License-Identifier: BSD-3-Clause */
/* The entry point of each libFuzzer target. */
#ifndef FERRY_TEST_FUZZ_FUZZ_H
#define FERRY_TEST_FUZZ_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

#endif
