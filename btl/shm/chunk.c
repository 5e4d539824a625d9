/* SPDX-License-Identifier: BSD-3-Clause */
/* How bulk data is cut up. */
#include "btl/shm/internal.h"

/* The reader idles during the first chunk and the writer during the last, while each chunk costs a claim. */
enum { LEAST_CHUNK = 4 * FERRY_KIB, MOST_CHUNK = 16 * FERRY_KIB, CHUNKS = 4 };
/* A piece is worth a system call, and short enough that neither side waits long for the other's last. */
enum { LEAST_PIECE = 16 * FERRY_KIB, MOST_PIECE = 512 * FERRY_KIB };

size_t ferry_shm_chunk_size(size_t length, size_t left)
{
    size_t size = ferry_round_up(FERRY_MIN(length / CHUNKS, (size_t)MOST_CHUNK), FERRY_SHM_LINE);
    size = FERRY_MAX(size, (size_t)LEAST_CHUNK);
    return left < size + size / 2 ? left : size;
}

size_t ferry_shm_piece_size(size_t length)
{
    size_t half = ferry_round_up(FERRY_MIN(length - length / 2, (size_t)MOST_PIECE), FERRY_SHM_LINE);
    return FERRY_MAX(half, (size_t)LEAST_PIECE);
}

void ferry_shm_chunk_publish(struct ferry_shm_peer *peer, struct ferry_shm_record *record,
                             enum ferry_shm_kind kind, const struct ferry_shm_request *chunk,
                             const void *bytes)
{
    size_t size = (size_t)chunk->length, offset = ferry_shm_chunk_offset(size);
    ferry_shm_copy_in(ferry_shm_payload(record) + offset, bytes, size);
    memcpy(ferry_shm_payload(record), chunk, sizeof *chunk);
    ferry_shm_publish(peer, record, kind, 0, offset + size);
}
