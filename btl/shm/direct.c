/* SPDX-License-Identifier: BSD-3-Clause */
/* Copying straight from and to a peer's memory. */
#include "btl/shm/internal.h"

#include <errno.h>
#include <sys/uio.h>

/* One call moves at most 2 GiB, and may stop short. Returns 0 or an error number. */
static int cross_copy(pid_t pid, enum ferry_shm_direction direction, char *local, uint64_t remote,
                      size_t length)
{
    for (size_t done = 0; done < length;) {
        struct iovec here = {local + done, length - done};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
        struct iovec there = {(void *)(uintptr_t)(remote + done), length - done};
        ssize_t moved = direction == FERRY_SHM_TO_PEER ? process_vm_writev(pid, &here, 1, &there, 1, 0)
                                                       : process_vm_readv(pid, &here, 1, &there, 1, 0);
        if (moved <= 0)
            return moved < 0 ? errno : EFAULT;
        done += (size_t)moved;
    }
    return 0;
}

/* The text is the same whatever the cause, so that a job prints it once. */
static void give_up_attaching(struct ferry_shm_peer *peer, const char *cause)
{
    struct ferry_shm *shm = peer->shm;
    peer->attach = FERRY_SHM_ATTACH_DENIED;
    if (shm->has_told_of_attach)
        return;
    shm->has_told_of_attach = true;
    ferry_log(&shm->host.log, FERRY_DETAIL, "cross-memory attach to process %d: %s", peer->card.pid, cause);
    ferry_log(
        &shm->host.log, FERRY_NOTICE,
        "cross-memory attach is not allowed between ranks (seccomp, ptrace rules or separate namespaces), so "
        "large transfers on this host move only while both ranks are inside MPI. Allow process_vm_readv and "
        "process_vm_writev, or set btl_ferry_shm_single_copy=none to silence this.");
}

/* A PID may name another process here, so nothing is written before the peer's secret has been read there. */
static void try_attaching(struct ferry_shm_peer *peer)
{
    const struct ferry_shm *shm = peer->shm;
    uint64_t token = 0;
    if (shm->settings->shm_single_copy == FERRY_SHM_SINGLE_COPY_NONE) {
        peer->attach = FERRY_SHM_ATTACH_DENIED;
        return;
    }
    if (peer->card.pid_namespace != shm->card.pid_namespace) {
        give_up_attaching(peer, "it is in another PID namespace");
        return;
    }
    int error = cross_copy(peer->card.pid, FERRY_SHM_FROM_PEER, (char *)&token, peer->card.token_address,
                           sizeof token);
    if (error || token != peer->card.token)
        give_up_attaching(peer, error ? strerror(error) : "it is not the peer");
    else
        peer->attach = FERRY_SHM_ATTACH_WORKS;
}

bool ferry_shm_can_attach(struct ferry_shm_peer *peer)
{
    if (ferry_shm_peer_has_left(peer))
        return false;
    if (peer->attach == FERRY_SHM_ATTACH_UNTRIED)
        try_attaching(peer);
    return peer->attach == FERRY_SHM_ATTACH_WORKS;
}

/* EFAULT concerns only this memory, such as a device's. ESRCH is left to the watch on silent peers. */
static bool copy_attached(struct ferry_shm_peer *peer, enum ferry_shm_direction direction, char *local,
                          uint64_t remote, size_t length)
{
    if (!ferry_shm_can_attach(peer))
        return false;
    int error = cross_copy(peer->card.pid, direction, local, remote, length);
    if (error == ESRCH)
        peer->attach = FERRY_SHM_ATTACH_DENIED;
    else if (error && error != EFAULT && error != ENOMEM)
        give_up_attaching(peer, strerror(error));
    return !error;
}

bool ferry_shm_copy_direct(struct ferry_shm_peer *peer, enum ferry_shm_direction direction, char *local,
                           uint64_t remote, const struct ferry_shm_key *key, size_t length)
{
    char *mapped = ferry_shm_mapped(peer, key, remote, length);
    if (!mapped)
        return copy_attached(peer, direction, local, remote, length);
    if (direction == FERRY_SHM_FROM_PEER) {
        memmove(local, mapped, length);
        return true;
    }
    memmove(mapped, local, length);
    __atomic_thread_fence(__ATOMIC_SEQ_CST); /* visible before anything that this rank reads next */
    return true;
}
