/* SPDX-License-Identifier: BSD-3-Clause */
/* What travels between ranks; docs/protocol.md explains it. Every field is little-endian and naturally
 * aligned. Any change here raises FERRY_WIRE_VERSION. This header needs no C library, so it can be checked
 * for any target. */
#ifndef FERRY_BTL_RDMA_WIRE_H
#define FERRY_BTL_RDMA_WIRE_H

#include <stddef.h>
#include <stdint.h>

enum {
    FERRY_WIRE_MAGIC = 0x7966,
    FERRY_WIRE_VERSION = 1,
    FERRY_WIRE_RAILS = 4,
    FERRY_WIRE_ADDRESS_SIZE = 96
};

/* Each converts in both directions. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ferry_le16(value) ((uint16_t)(value))
#define ferry_le32(value) ((uint32_t)(value))
#define ferry_le64(value) ((uint64_t)(value))
#else
#define ferry_le16(value) __builtin_bswap16((uint16_t)(value))
#define ferry_le32(value) __builtin_bswap32((uint32_t)(value))
#define ferry_le64(value) __builtin_bswap64((uint64_t)(value))
#endif

/* Published by each rank, cut off after the last rail. Magic and version keep their places in every version.
 */
struct ferry_card {
    uint16_t magic, version;
    uint32_t rail_count;
    uint64_t token;
    struct ferry_card_rail {
        uint64_t probe_address; /* a byte that may be read, to learn that the writes before it have landed */
        uint32_t probe_key;
        uint8_t domain, is_near;
        uint16_t gigabits;
        uint8_t address[FERRY_WIRE_ADDRESS_SIZE];
    } rails[FERRY_WIRE_RAILS];
};

enum ferry_verdict {
    FERRY_HELLO_REQUEST,
    FERRY_HELLO_ACCEPTED,
    FERRY_HELLO_CROSSED, /* the refuser's own request wins */
    FERRY_HELLO_STALE,   /* a later attempt has been seen */
    FERRY_HELLO_BUSY,    /* short of something for now */
    FERRY_HELLO_LEAVING,
    FERRY_HELLO_WRONG_VERSION,
    FERRY_HELLO_INVALID, /* such as a wrong token */
};

enum { FERRY_HELLO_LANE = 1, FERRY_HELLO_MIRROR = 2 };

/* A request to connect, or its answer. Magic, version and verdict keep their places in every version. */
struct ferry_hello {
    uint16_t magic, version;
    uint8_t verdict, flags;
    uint8_t rail;   /* the sender's */
    uint8_t route;  /* which of the caller's lanes */
    uint64_t token; /* the recipient's */
    uint64_t sender;
    uint32_t attempt;     /* how many calls the sender has made to the recipient */
    uint32_t buffer_size; /* the largest packet that the sender takes */
    uint16_t window;      /* and how many of them */
    uint16_t epoch;       /* what it expects in their headers */
    uint16_t delivered;
    uint8_t unused[10];
};

enum ferry_kind {
    FERRY_KIND_USER,
    FERRY_KIND_CONTROL, /* the tag is an enum ferry_control */
    FERRY_KIND_PIECE,   /* part of a message; the last part has the message's own kind */
    FERRY_KIND_ACK,     /* only the counts; takes a credit and no sequence number */
    FERRY_KIND_CREDIT,  /* the same, in a reserved receive */
};

enum {
    FERRY_RECORD_ALIGNMENT = 8,
    FERRY_RESERVED_RECEIVES = 2,
    FERRY_MOST_WINDOW = 256,
    FERRY_LEAST_BUFFER = 64
};

/* The cumulative counts in every header. Their zero is the start of the connection, except for `delivered`.
 */
struct ferry_counts {
    uint16_t epoch;
    uint16_t reposted;  /* receives; ignored in the eager ring */
    uint16_t delivered; /* messages */
    uint16_t ring_read; /* slots */
};

/* A packet is one or more records, each a header and a payload, aligned to FERRY_RECORD_ALIGNMENT. */
struct ferry_header {
    uint32_t length; /* of the payload */
    uint16_t sequence;
    uint8_t kind, tag;
    struct ferry_counts counts;
};

/* Ends each slot of an eager ring. The record stands right before it, padded to its alignment. */
struct ferry_trailer {
    uint64_t checksum;
    uint16_t size; /* of the record */
    uint8_t unused[5];
    uint8_t lap; /* never 0 */
};

enum { FERRY_RING_SLOT = 2048 };

enum { FERRY_KEY_PINNED = 1, FERRY_KEY_ADAPTER_ATOMICS = 2 };

/* What a peer needs to reach a region. */
struct ferry_remote_key {
    uint32_t region, serial;
    uint32_t keys[FERRY_WIRE_RAILS]; /* by domain */
    uint8_t flags;
    uint8_t unused[7];
};

enum ferry_control {
    FERRY_CONTROL_PUT, /* followed by the data */
    FERRY_CONTROL_GET,
    FERRY_CONTROL_ATOMIC,
    FERRY_CONTROL_FENCE, /* close the lane `ticket` whose attempt is `operand` */
    FERRY_CONTROL_DONE,  /* answers those four, and is followed by a get's data */
    FERRY_CONTROL_DENIED,
    FERRY_CONTROL_RING, /* an eager ring: address, key in `region`, slots in `length`, and `kind` if it needs
                           checksums */
    FERRY_CONTROL_BYE,
};

/* Begins the payload of every control message. */
struct ferry_request {
    uint64_t address;
    uint64_t operand, compare; /* an answer's old value is in `operand` */
    uint32_t ticket;           /* comes back in the answer */
    uint32_t region, serial;
    uint32_t length;
    uint16_t epoch; /* of the connection that a ring belongs to */
    uint8_t kind, width;
    uint8_t unused[4];
};

_Static_assert(sizeof(struct ferry_card_rail) == 112 && offsetof(struct ferry_card, rails) == 16, "card");
_Static_assert(sizeof(struct ferry_hello) == 48 && offsetof(struct ferry_hello, delivered) == 36, "hello");
_Static_assert(sizeof(struct ferry_header) == 16 && offsetof(struct ferry_header, counts) == 8, "header");
_Static_assert(sizeof(struct ferry_trailer) == 16 && offsetof(struct ferry_trailer, lap) == 15, "trailer");
_Static_assert(sizeof(struct ferry_remote_key) == 32, "handle");
_Static_assert(sizeof(struct ferry_request) == 48 && offsetof(struct ferry_request, epoch) == 40, "request");

#endif
