/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives any text to any option. A refusal must explain itself, and an accepted value must read back
 * unchanged. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "btl/rdma/queues.h"
#include "btl/rdma/settings.h"
#include "btl/shm/settings.h"
#include "btl/verbs/verbs.h"
#include "test/fuzz/fuzz.h"

enum { LONGEST = 1024 };

static void try_option(const struct ferry_options *options, const struct ferry_option *option,
                       const char *text)
{
    char why[FERRY_WHY_SIZE] = "", before[2 * LONGEST], after[2 * LONGEST];
    void *settings = calloc(1, options->size);

    ferry_options_reset(options, settings);
    ferry_option_show(option, settings, before, sizeof before);
    if (ferry_option_set(option, settings, text, why)) {
        ferry_option_show(option, settings, before, sizeof before);
        assert(ferry_option_set(option, settings, before, why));
    } else {
        assert(why[0]);
    }
    ferry_option_show(option, settings, after, sizeof after);
    assert(strcmp(before, after) == 0);
    ferry_options_release(options, settings);
    free(settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    static const struct ferry_options *const tables[] = {&ferry_rdma_options, &ferry_verbs_options,
                                                         &ferry_shm_options};
    char why[FERRY_WHY_SIZE];
    struct ferry_queues queues;

    if (size < 2 || size > LONGEST)
        return 0;
    const struct ferry_options *options = tables[input[0] % (sizeof tables / sizeof *tables)];
    char *text = strndup((const char *)input + 2, size - 2);

    try_option(options, &options->rows[input[1] % options->count], text);
    if (ferry_queues_parse(text, &queues, why))
        assert(queues.kind == FERRY_QUEUE_AUTO ? queues.listed == 0 : queues.size > 0 && queues.count > 0);
    free(text);
    return 0;
}
