/* SPDX-License-Identifier: BSD-3-Clause */
/* What ranks on one host see of each other. It includes nothing that a freestanding compiler lacks.
 *
 * Each rank owns one segment: a header, a queue that any peer may write, and rings that one peer each may
 * take. Only the owner reads the queue and the rings. Numbers are in the host's byte order. */
#ifndef FERRY_BTL_SHM_LAYOUT_H
#define FERRY_BTL_SHM_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

enum {
    FERRY_SHM_VERSION = 2,
    FERRY_SHM_LINE = 64,
    FERRY_SHM_MAX_RINGS = 64,
    FERRY_SHM_SLOTS = 512,
    FERRY_SHM_QUEUE_SIZE = 256 * 1024,
    FERRY_SHM_MAX_LENGTH = 32 * 1024 + 256, /* of a record's payload */
    /* A record never wraps: it runs on into this much spare room behind its ring or queue. */
    FERRY_SHM_OVERHANG = 36 * 1024,
};

/* What a rank publishes. A namespace is 0 where /proc does not tell. */
struct ferry_shm_card {
    uint32_t version;
    int32_t pid;
    uint8_t boot_id[16];
    uint64_t pid_namespace, net_namespace;
    uint64_t name;          /* of its abstract sockets, which anybody can list */
    uint64_t token;         /* a secret of the job's */
    uint64_t token_address; /* in its private memory */
    uint64_t segment_inode;
    int32_t segment_fd;
    uint32_t unused;
};

/* Tells the ranks on its host how to map a range of memory. It holds no resource. */
struct ferry_shm_key {
    uint64_t serial; /* of the block; 0 if the range cannot be mapped */
    uint64_t start, length;
    uint64_t inode, offset;
    int32_t fd;
    uint32_t unused;
};

/* A record starts on a line, or in a ring on half of one, and its payload follows. In the queue, the last 8
 * bytes of its last line name the sender. */
struct ferry_shm_record {
    uint32_t stamp; /* written last: see ferry_shm_stamp */
    uint16_t length;
    uint8_t tag, kind;
};

enum ferry_shm_kind {
    FERRY_SHM_MESSAGE,
    FERRY_SHM_SKIP,      /* reserved and then not needed */
    FERRY_SHM_RING,      /* what follows from this sender is in the ring that the tag names */
    FERRY_SHM_GET,       /* a request: send these bytes as GET_DATA */
    FERRY_SHM_GET_DATA,  /* a chunk, already claimed */
    FERRY_SHM_PUT_DATA,  /* a chunk, which the reader must claim before it stores it */
    FERRY_SHM_SHARE_GET, /* a request: copy pieces straight to the origin's buffer */
    FERRY_SHM_SHARE_PUT, /* a request: copy pieces straight from it */
    FERRY_SHM_ATOMIC,
};

/* An operation borrows a slot in its origin's segment. The slot's cursor only grows, and the operation owns
 * the next `length` positions of it. Whoever moves the cursor over some positions must move those bytes, so
 * either side can take what the other has not, and a request that is read too late finds nothing left. */
struct ferry_shm_request {
    uint64_t position, length;
    uint64_t address; /* the reader's */
    uint32_t slot, unused;
};

struct ferry_shm_share_request {
    struct ferry_shm_request request;
    uint64_t origin_address;
    struct ferry_shm_key origin_key;
};

struct ferry_shm_atomic_request {
    struct ferry_shm_request request; /* of length 1 */
    uint64_t operand, compare;
    uint32_t kind, width;
};

/* A chunk starts with a request. Its bytes follow at once if they fit the first line, else on the second. */
enum { FERRY_SHM_SMALL_CHUNK = 24 };

struct ferry_shm_word {
    _Alignas(FERRY_SHM_LINE) uint64_t value;
};

/* Processors fetch lines in pairs, so words that different ranks write stand two lines apart. */
struct ferry_shm_lone_word {
    _Alignas(2 * FERRY_SHM_LINE) uint64_t value;
};

/* Written by the peer that helps with an operation. */
struct ferry_shm_outcome {
    _Alignas(FERRY_SHM_LINE) uint64_t finished; /* positions, in all of the slot's operations */
    uint64_t result;                            /* of an atomic */
    uint64_t failed;                            /* some that it claimed were not copied after all */
};

struct ferry_shm_header {
    uint64_t token;
    uint32_t ring_size, ring_count;
    uint32_t may_sleep;
    uint32_t closed;
    struct ferry_shm_lone_word sleeping;   /* whoever clears it rings the bell */
    struct ferry_shm_lone_word free_rings; /* a bit for each */
    struct ferry_shm_lone_word queue_head, queue_tail;
    struct ferry_shm_lone_word ring_tails[FERRY_SHM_MAX_RINGS];
    /* Apart, so that a cursor stays in the helper's cache while the origin watches the outcome. */
    struct ferry_shm_word cursors[FERRY_SHM_SLOTS];
    struct ferry_shm_outcome outcomes[FERRY_SHM_SLOTS];
};

enum {
    FERRY_SHM_QUEUE_OFFSET = 76 * 1024,
    FERRY_SHM_RINGS_OFFSET = FERRY_SHM_QUEUE_OFFSET + FERRY_SHM_QUEUE_SIZE + FERRY_SHM_OVERHANG,
};

/* With the number of rings for `index`, this is the size of the segment. */
static inline size_t ferry_shm_ring_offset(size_t ring_size, size_t index)
{
    return FERRY_SHM_RINGS_OFFSET + index * (ring_size + FERRY_SHM_OVERHANG);
}

/* Positions count bytes from the first record on. A stamp is never 0, and differs from lap to lap. */
static inline uint32_t ferry_shm_stamp(uint64_t position)
{
    return (uint32_t)position + 1;
}

_Static_assert(sizeof(struct ferry_shm_card) == 80 && offsetof(struct ferry_shm_card, name) == 40, "card");
_Static_assert(sizeof(struct ferry_shm_key) == 48 && offsetof(struct ferry_shm_key, fd) == 40, "key");
_Static_assert(sizeof(struct ferry_shm_record) == 8, "payloads are aligned to 8 bytes");
_Static_assert(sizeof(struct ferry_shm_request) == 32, "request");
_Static_assert(sizeof(struct ferry_shm_share_request) == 88, "request to share");
_Static_assert(sizeof(struct ferry_shm_record) + sizeof(struct ferry_shm_atomic_request) == FERRY_SHM_LINE,
               "an atomic takes one line");
_Static_assert(sizeof(struct ferry_shm_record) + sizeof(struct ferry_shm_request) + FERRY_SHM_SMALL_CHUNK ==
                   FERRY_SHM_LINE,
               "a small chunk takes one line");
_Static_assert(offsetof(struct ferry_shm_header, sleeping) == 128 &&
                   offsetof(struct ferry_shm_header, cursors) == 8832 &&
                   sizeof(struct ferry_shm_header) == 74368,
               "header");
_Static_assert(sizeof(struct ferry_shm_header) <= FERRY_SHM_QUEUE_OFFSET, "the queue follows the header");
_Static_assert(FERRY_SHM_MAX_LENGTH + 2 * FERRY_SHM_LINE <= FERRY_SHM_OVERHANG,
               "any record fits the overhang");

#endif
