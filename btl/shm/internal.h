/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the same-host transport call in each other. */
#ifndef FERRY_BTL_SHM_INTERNAL_H
#define FERRY_BTL_SHM_INTERNAL_H

#include "btl/shm/send.h"

/* segment.c */

/* Makes this rank's segment and fills its card. */
bool ferry_shm_segment_make(struct ferry_shm *shm, char *why);
bool ferry_shm_segment_join(struct ferry_shm_peer *peer, char *why);
/* Opens one of a peer's descriptors through /proc, if it is still that file. Returns -1 otherwise. */
int ferry_shm_open_theirs(const struct ferry_shm_peer *peer, int fd, uint64_t inode);
/* Shared, and left out of children. Returns NULL if the file is too short, or with errno set. */
void *ferry_shm_map(int fd, uint64_t offset, size_t length);
/* Takes the page faults of a ring's first lap at once, which is far cheaper, if the kernel can. */
void ferry_shm_populate(char *start, size_t length);

/* sockets.c */

bool ferry_shm_sockets_open(struct ferry_shm *shm, char *why);
/* Hands the segment to a rank that waits at the door, if it is this user's and knows the token. */
void ferry_shm_door_answer(const struct ferry_shm *shm);
/* Returns a descriptor of that rank's segment, or -1 with errno set. */
int ferry_shm_door_knock(const struct ferry_shm_card *card);
void ferry_shm_bell_ring(const struct ferry_shm_peer *peer);
/* False also where this rank cannot tell. */
bool ferry_shm_bell_is_gone(const struct ferry_shm_peer *peer);

/* helper.c */

bool ferry_shm_helper_start(struct ferry_shm *shm, char *why);
void ferry_shm_helper_stop(struct ferry_shm *shm);
/* There is a new backlog. Call it with the courier's lock. */
void ferry_shm_helper_alert(struct ferry_shm_helper *helper);

/* peer.c */

/* Finds or makes the peer, even one that is out of reach. NULL if memory is short or it is on another host.
 */
struct ferry_shm_peer *ferry_shm_peer_of(struct ferry_shm *shm, uint64_t id);
void ferry_shm_peer_free(struct ferry_shm_peer *peer);
bool ferry_shm_peer_has_left(const struct ferry_shm_peer *peer);
void ferry_shm_peer_lose(struct ferry_shm_peer *peer, const char *cause) FERRY_COLD;
/* Work is waiting for this peer, and has not moved. */
void ferry_shm_peer_watch(struct ferry_shm_peer *peer);
/* Takes back the rings of peers that have left, and unmaps their segments. Not while polling. */
void ferry_shm_sweep(struct ferry_shm *shm);

static inline void ferry_shm_note_chores(struct ferry_shm *shm)
{
    __atomic_store_n(&shm->has_chores, true, __ATOMIC_RELAXED);
}

static inline void ferry_shm_peer_make_busy(struct ferry_shm_peer *peer)
{
    ferry_list_enlist(&peer->shm->busy, &peer->busy);
    ferry_shm_note_chores(peer->shm);
}

static inline void ferry_shm_peer_count(struct ferry_shm_peer *peer)
{
    peer->shm->counters.peers += !peer->is_counted;
    peer->is_counted = true;
}

/* send.c */

/* Writes what fits of a stalled peer's backlog, and returns how many. Call it with the courier's lock. */
int ferry_shm_backlog_write(struct ferry_shm_peer *peer);
/* The same from progress, which also ends the stall and queues the callbacks. */
int ferry_shm_backlog_attend(struct ferry_shm_peer *peer);

/* chunk.c */

/* How many of the `left` bytes of a transfer of `length` go in its next chunk. */
size_t ferry_shm_chunk_size(size_t length, size_t left);
/* How many bytes of a transfer to claim at once for a direct copy that both sides share. */
size_t ferry_shm_piece_size(size_t length);

/* Where a chunk's bytes start in the payload of its record. */
static inline size_t ferry_shm_chunk_offset(uint64_t size)
{
    return size <= FERRY_SHM_SMALL_CHUNK ? sizeof(struct ferry_shm_request)
                                         : FERRY_SHM_LINE - sizeof(struct ferry_shm_record);
}

/* Fills and publishes a record that was reserved for this chunk. */
void ferry_shm_chunk_publish(struct ferry_shm_peer *peer, struct ferry_shm_record *record,
                             enum ferry_shm_kind kind, const struct ferry_shm_request *chunk,
                             const void *bytes);

/* Moves a cursor that stands at `position` on. False if the other side has moved it. */
static inline bool ferry_shm_claim(struct ferry_shm_word *cursor, uint64_t position, uint64_t size)
{
    return __atomic_compare_exchange_n(&cursor->value, &position, position + size, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

/* origin.c */

enum ferry_shm_pace {
    FERRY_SHM_STUCK,   /* nothing moves until the peer is back */
    FERRY_SHM_WAITING, /* the peer may answer at any moment */
    FERRY_SHM_MOVING,
};

enum ferry_shm_pace ferry_shm_ops_advance(struct ferry_shm_peer *peer);
void ferry_shm_ops_fail(struct ferry_shm_peer *peer);
/* Returns false if no get expects this chunk. */
bool ferry_shm_take_get_data(struct ferry_shm_peer *peer, const struct ferry_shm_request *chunk,
                             const void *bytes);

/* serve.c */

/* Acts on a record that belongs to an operation. Returns false if it makes no sense. */
bool ferry_shm_serve(struct ferry_shm_peer *peer, struct ferry_shm_record *record, size_t length);
/* Does a bounded amount of the peer's jobs. Returns whether there was any to do. */
bool ferry_shm_jobs_advance(struct ferry_shm_peer *peer);
void ferry_shm_jobs_drop(struct ferry_shm_peer *peer);

/* direct.c and mapping.c: a peer's own memory */

/* Where a range of the peer's memory is mapped here, or NULL. Valid until the next call for that peer. */
char *ferry_shm_mapped(struct ferry_shm_peer *peer, const struct ferry_shm_key *key, uint64_t address,
                       size_t length);
void ferry_shm_mappings_drop(struct ferry_shm_peer *peer);
bool ferry_shm_can_attach(struct ferry_shm_peer *peer);

enum ferry_shm_direction { FERRY_SHM_FROM_PEER, FERRY_SHM_TO_PEER };

/* Copies through a mapping or by cross-memory attach. After false, any part may have been copied. */
bool ferry_shm_copy_direct(struct ferry_shm_peer *peer, enum ferry_shm_direction direction, char *local,
                           uint64_t remote, const struct ferry_shm_key *key, size_t length);

#endif
