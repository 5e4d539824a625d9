/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/hints.h"

#include <unistd.h>

enum { BID_UNASKED = 55, BID_PAGE_SIZE = 80, BID_NAMED = 100, MOST_QUOTED = 80 };

#define LARGEST_PAGE (INT64_C(1) << 40)

static bool parse_page_size(struct ferry_text value, struct ferry_hints *hints)
{
    int64_t size;
    if (!ferry_text_number(value, &size) || size < getpagesize() || size > LARGEST_PAGE || size & (size - 1))
        return false;
    hints->page_size = (size_t)size;
    return true;
}

/* Returns NULL, or what was expected. */
static const char *parse_item(struct ferry_text item, struct ferry_hints *hints)
{
    struct ferry_text key = ferry_text_cut(&item, '='), value = ferry_text_cut(&item, '=');
    if (ferry_text_is(key, "page_size") && (item.length || !parse_page_size(value, hints)))
        return "a page size such as 2M or 1G";
    if (ferry_text_is(key, "mpool")) {
        if (item.length || !value.length)
            return "the name of a pool";
        hints->pool = value;
    }
    return NULL;
}

bool ferry_hints_parse(const char *text, struct ferry_hints *hints, char *why)
{
    struct ferry_text rest = ferry_text_of(text), item;
    bool is_valid = true;
    *hints = (struct ferry_hints){.pool = ferry_text_of("")};
    while (ferry_text_next(&rest, ',', &item)) {
        const char *expected = parse_item(item, hints);
        if (expected && is_valid)
            is_valid = ferry_because(why, "the mpool hint '%.*s' is ignored: expected %s",
                                     (int)FERRY_MIN(item.length, MOST_QUOTED), item.start, expected);
    }
    return is_valid;
}

int ferry_hints_bid(const struct ferry_hints *hints, bool bids_unasked)
{
    if (hints->pool.length)
        return ferry_text_is(hints->pool, "ferry") ? BID_NAMED : 0;
    if (hints->page_size)
        return BID_PAGE_SIZE;
    return bids_unasked ? BID_UNASKED : 0;
}
