/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/rdma/hello.h"

#include <string.h>

_Static_assert(sizeof(struct ferry_hello) == FERRY_HELLO_SIZE, "a manager carries the whole hello");

static struct ferry_hello swapped(struct ferry_hello hello)
{
    hello.magic = ferry_le16(hello.magic);
    hello.version = ferry_le16(hello.version);
    hello.token = ferry_le64(hello.token);
    hello.sender = ferry_le64(hello.sender);
    hello.attempt = ferry_le32(hello.attempt);
    hello.buffer_size = ferry_le32(hello.buffer_size);
    hello.window = ferry_le16(hello.window);
    hello.epoch = ferry_le16(hello.epoch);
    hello.delivered = ferry_le16(hello.delivered);
    return hello;
}

struct ferry_hello_bytes ferry_hello_write(struct ferry_hello hello)
{
    struct ferry_hello_bytes bytes;
    hello.magic = FERRY_WIRE_MAGIC;
    hello.version = FERRY_WIRE_VERSION;
    hello = swapped(hello);
    memcpy(bytes.bytes, &hello, sizeof hello);
    return bytes;
}

static bool is_in_range(const struct ferry_hello *hello)
{
    if (hello->rail >= FERRY_MAX_RAILS || hello->route >= FERRY_MAX_RAILS)
        return false;
    return hello->flags & FERRY_HELLO_LANE || (hello->window >= 2 && hello->window <= FERRY_MOST_WINDOW &&
                                               hello->buffer_size >= FERRY_LEAST_BUFFER);
}

enum ferry_verdict ferry_hello_read(const struct ferry_hello_bytes *bytes, uint64_t token,
                                    struct ferry_hello *hello)
{
    memcpy(hello, bytes->bytes, sizeof *hello);
    *hello = swapped(*hello);
    if (hello->magic != FERRY_WIRE_MAGIC)
        return FERRY_HELLO_INVALID;
    if (hello->version != FERRY_WIRE_VERSION)
        return FERRY_HELLO_WRONG_VERSION;
    if (hello->verdict > FERRY_HELLO_ACCEPTED)
        return hello->verdict < FERRY_HELLO_INVALID ? hello->verdict : FERRY_HELLO_INVALID;
    return hello->token == token && is_in_range(hello) ? hello->verdict : FERRY_HELLO_INVALID;
}
