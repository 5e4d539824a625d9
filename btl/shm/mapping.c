/* SPDX-License-Identifier: BSD-3-Clause */
/* Mappings of the MPI_Alloc_mem blocks of peers.
 *
 * A freed block gives its pages back at once and its serial is never used again, so an old mapping is
 * harmless and simply ages out. */
#include "btl/shm/internal.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPPINGS_PER_PEER = 128 };

struct mapping {
    uint64_t serial, start, length;
    char *here; /* NULL if it could not be mapped */
};

struct ferry_shm_mappings {
    struct mapping recent[MAPPINGS_PER_PEER]; /* the latest first */
};

static struct mapping map_block(const struct ferry_shm_peer *peer, const struct ferry_shm_key *key)
{
    struct mapping mapping = {key->serial, key->start, key->length, NULL};
    int fd = ferry_shm_open_theirs(peer, key->fd, key->inode);
    if (fd >= 0) {
        mapping.here = ferry_shm_map(fd, key->offset, (size_t)key->length);
        close(fd);
    }
    return mapping;
}

static void unmap_block(const struct mapping *mapping)
{
    if (mapping->here)
        munmap(mapping->here, (size_t)mapping->length);
}

static void bring_to_front(struct ferry_shm_peer *peer, const struct ferry_shm_key *key)
{
    struct mapping *recent = peer->mappings->recent;
    size_t at = 0;
    while (at < MAPPINGS_PER_PEER - 1 && recent[at].serial != key->serial)
        at++;
    struct mapping found = recent[at];
    if (found.serial != key->serial) {
        unmap_block(&found);
        found = map_block(peer, key);
    }
    memmove(recent + 1, recent, at * sizeof *recent);
    recent[0] = found;
}

char *ferry_shm_mapped(struct ferry_shm_peer *peer, const struct ferry_shm_key *key, uint64_t address,
                       size_t length)
{
    if (peer->id == peer->shm->host.id)
        return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): this rank's own */
    if (!key->serial || !peer->segment || !peer->shm->settings->shm_map_alloc_mem)
        return NULL;
    if (!peer->mappings)
        peer->mappings = calloc(1, sizeof *peer->mappings);
    if (!peer->mappings)
        return NULL;
    const struct mapping *mapping = peer->mappings->recent;
    if (mapping->serial != key->serial)
        bring_to_front(peer, key);
    uint64_t at = address - mapping->start;
    return mapping->here && at <= mapping->length && length <= mapping->length - at ? mapping->here + at
                                                                                    : NULL;
}

void ferry_shm_mappings_drop(struct ferry_shm_peer *peer)
{
    for (size_t i = 0; peer->mappings && i < MAPPINGS_PER_PEER; i++)
        unmap_block(&peer->mappings->recent[i]);
    free(peer->mappings);
    peer->mappings = NULL;
}
