/* SPDX-License-Identifier: BSD-3-Clause */
/* Segments are memfds: they have no name, need no room in /dev/shm, and go with their last process. */
#include "btl/shm/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_RING = 128 * FERRY_KIB, MOST_CHOSEN_RING = 2 * FERRY_MIB, HOST_RINGS = 64 * FERRY_MIB };

void ferry_shm_populate(FERRY_UNUSED char *start, FERRY_UNUSED size_t length)
{
#ifdef MADV_POPULATE_WRITE
    size_t before = (uintptr_t)start % (size_t)getpagesize();
    madvise(start - before, before + length, MADV_POPULATE_WRITE);
#endif
}

void *ferry_shm_map(int fd, uint64_t offset, size_t length)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return NULL;
    errno = EINVAL;
    if (offset > (uint64_t)file.st_size || length > (uint64_t)file.st_size - offset)
        return NULL;
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, length, MADV_DONTFORK);
    return memory;
}

/* Growing a file past RLIMIT_FSIZE would raise SIGXFSZ. */
static bool size_and_seal(int fd, size_t size, char *why)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return ferry_because(why,
                             "its %zu KiB of shared memory exceed the limit on file size. Raise ulimit -f",
                             size / FERRY_KIB);
    if (fchmod(fd, S_IRUSR | S_IWUSR) != 0 || ftruncate(fd, (off_t)size) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return ferry_because(why, "cannot size its shared memory: %s", strerror(errno));
    return true;
}

static void fill_header(struct ferry_shm *shm, uint32_t ring_size, uint32_t ring_count)
{
    struct ferry_shm_header *header = shm->segment;
    header->token = shm->card.token;
    header->ring_size = ring_size;
    header->ring_count = ring_count;
    header->may_sleep = shm->host.may_sleep;
    header->free_rings.value = ring_count ? UINT64_MAX >> (FERRY_SHM_MAX_RINGS - ring_count) : 0;
}

/* A line is written soonest once it has left the reader's own cache, so a ring should be larger than that.
 * Ranks that take turns on a processor share its cache, and gain nothing. */
static uint32_t choose_ring_size(const struct ferry_shm *shm)
{
    uint64_t ranks = shm->host.ranks, size = LEAST_RING;
    uint64_t rings = ranks * FERRY_MIN(ranks - 1, (uint64_t)shm->settings->shm_max_rings);
    while (size < (uint64_t)shm->settings->shm_ring_size)
        size *= 2;
    if (shm->settings->shm_ring_size || shm->host.is_crowded)
        return (uint32_t)size;
    while (size < MOST_CHOSEN_RING && 2 * size * rings <= HOST_RINGS)
        size *= 2;
    return (uint32_t)size;
}

bool ferry_shm_segment_make(struct ferry_shm *shm, char *why)
{
    uint32_t ring_size = choose_ring_size(shm), ring_count = (uint32_t)shm->settings->shm_max_rings;
    shm->segment_size = ferry_shm_ring_offset(ring_size, ring_count);

    int fd = shm->card.segment_fd = memfd_create("ferry-shm", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return ferry_because(why, "memfd_create failed: %s. Allow it, or raise ulimit -n", strerror(errno));
    if (!size_and_seal(fd, shm->segment_size, why))
        return false;
    shm->card.segment_inode = file.st_ino;
    shm->segment = ferry_shm_map(fd, 0, shm->segment_size);
    if (!shm->segment)
        return ferry_because(why, "cannot map its shared memory: %s. Raise ulimit -v", strerror(errno));
    fill_header(shm, ring_size, ring_count);
    return true;
}

/* Opening a device or a pipe can have effects, so the file is looked at first. */
int ferry_shm_open_theirs(const struct ferry_shm_peer *peer, int fd, uint64_t inode)
{
    char path[64];
    struct stat before, after;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", peer->card.pid, fd);
    if (peer->card.pid_namespace != peer->shm->card.pid_namespace || stat(path, &before) != 0 ||
        !S_ISREG(before.st_mode) || before.st_nlink != 0 || before.st_ino != inode)
        return -1;
    int opened = open(path, O_RDWR | O_CLOEXEC);
    if (opened < 0 || (fstat(opened, &after) == 0 && after.st_ino == inode && after.st_dev == before.st_dev))
        return opened;
    close(opened);
    return -1;
}

/* Returns the size that the header claims, or 0 if it is not this peer's. */
static size_t checked_size(int fd, const struct ferry_shm_card *card)
{
    struct {
        uint64_t token;
        uint32_t ring_size, ring_count;
    } header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || header.token != card->token ||
        header.ring_count > FERRY_SHM_MAX_RINGS || header.ring_size < 2 * FERRY_SHM_OVERHANG ||
        (header.ring_size & (header.ring_size - 1)))
        return 0;
    return ferry_shm_ring_offset(header.ring_size, header.ring_count);
}

bool ferry_shm_segment_join(struct ferry_shm_peer *peer, char *why)
{
    int fd = ferry_shm_open_theirs(peer, peer->card.segment_fd, peer->card.segment_inode);
    if (fd < 0)
        fd = ferry_shm_door_knock(&peer->card);
    if (fd < 0)
        return ferry_because(why, "neither /proc nor a local socket leads to its memory (%s)",
                             strerror(errno));
    peer->segment_size = checked_size(fd, &peer->card);
    peer->segment = peer->segment_size ? ferry_shm_map(fd, 0, peer->segment_size) : NULL;
    if (!peer->segment)
        ferry_because(why, "cannot map its memory (%s)",
                      peer->segment_size ? strerror(errno) : "it is not the peer's");
    close(fd);
    return peer->segment != NULL;
}
