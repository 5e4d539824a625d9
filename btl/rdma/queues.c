/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/queues.h"

#include "opal/base/text.h"

enum { SIZE, COUNT, LOW, WINDOW, INITIAL, LIMIT, MOST_NUMBERS, PER_PEER_NUMBERS = 5, DEFAULT_COUNT = 256 };

static enum ferry_queue_kind kind_of(struct ferry_text letter)
{
    if (ferry_text_is(letter, "P"))
        return FERRY_QUEUE_PER_PEER;
    if (ferry_text_is(letter, "S"))
        return FERRY_QUEUE_SHARED;
    return ferry_text_is(letter, "X") ? FERRY_QUEUE_XRC : FERRY_QUEUE_AUTO;
}

/* openib read these in decimal, so a leading zero does not mean octal. */
static bool read_number(struct ferry_text text, int64_t *number)
{
    while (text.length > 1 && text.start[0] == '0' && text.start[1] >= '0' && text.start[1] <= '9')
        text = (struct ferry_text){text.start + 1, text.length - 1};
    return ferry_text_number(text, number) && *number >= 0 && *number <= INT32_MAX;
}

static bool read_numbers(struct ferry_text rest, int most, int64_t *numbers, char *why)
{
    for (int at = 0; rest.length; at++) {
        struct ferry_text field = ferry_text_cut(&rest, ',');
        if (field.length && at >= most)
            return ferry_because(why, "at most %d numbers in a queue", most);
        if (field.length && !read_number(field, &numbers[at]))
            return ferry_because(why, "a number in place of '%.*s'", FERRY_TEXT_ARGUMENTS(field));
    }
    return true;
}

static bool read_queue(struct ferry_text text, struct ferry_queues *queue, char *why)
{
    int64_t numbers[MOST_NUMBERS] = {[COUNT] = DEFAULT_COUNT};
    enum ferry_queue_kind kind = kind_of(ferry_text_cut(&text, ','));
    bool is_per_peer = kind == FERRY_QUEUE_PER_PEER;
    if (kind == FERRY_QUEUE_AUTO)
        return ferry_because(why, "each queue to begin with P, S or X, as in S,12288,512");
    if (!read_numbers(text, is_per_peer ? PER_PEER_NUMBERS : MOST_NUMBERS, numbers, why))
        return false;
    if (!numbers[SIZE] || !numbers[COUNT])
        return ferry_because(why, "a size and a count above 0, as in S,12288,512");
    if (numbers[LOW] >= numbers[COUNT])
        return ferry_because(why, "a low watermark below the count of buffers");
    if (!is_per_peer && FERRY_MAX(numbers[INITIAL], numbers[LIMIT]) > numbers[COUNT])
        return ferry_because(why, "an initial count and a limit no greater than the count of buffers");
    *queue = (struct ferry_queues){kind, (uint32_t)numbers[SIZE], (uint32_t)numbers[COUNT],
                                   is_per_peer ? 0 : (uint32_t)numbers[INITIAL], 0};
    return true;
}

bool ferry_queues_parse(const char *text, struct ferry_queues *queues, char *why)
{
    struct ferry_text rest = ferry_text_of(text), item;
    struct ferry_queues largest = {0}, queue = {0};
    uint32_t listed = 0;
    for (; ferry_text_next(&rest, ':', &item); listed++) {
        if (!read_queue(item, &queue, why))
            return false;
        if (queue.size >= largest.size)
            largest = queue;
    }
    *queues = largest;
    queues->listed = listed;
    return true;
}
