/* SPDX-License-Identifier: BSD-3-Clause */
/* Alters the cards, rdmacm's private data and the datagrams of a small job on the model. */
#include "test/fuzz/fuzz.h"
#include "test/model/engine/garble.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    run_garbled_job(GARBLE_HANDSHAKES, input, size);
    return 0;
}
