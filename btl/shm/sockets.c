/* SPDX-License-Identifier: BSD-3-Clause */
/* A rank's two abstract sockets, which leave no file behind.
 *
 * At the door it hands its segment to peers that cannot open it through /proc, such as those in another PID
 * or user namespace. The bell wakes it. */
#include "btl/shm/internal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { KNOCK_SECONDS = 60, ANSWER_SECONDS = 10 };

struct address {
    struct sockaddr_un name;
    socklen_t length;
};

/* A message of one byte, with room for a descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec piece;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct address address_of(const struct ferry_shm_card *card, const char *role)
{
    struct address address = {.name.sun_family = AF_UNIX};
    int length = snprintf(address.name.sun_path + 1, sizeof address.name.sun_path - 1, "ferry-%s-%016" PRIx64,
                          role, card->name);
    address.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return address;
}

static bool open_bound(int *fd, int type, struct address address)
{
    *fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return *fd >= 0 && bind(*fd, (struct sockaddr *)&address.name, address.length) == 0;
}

bool ferry_shm_sockets_open(struct ferry_shm *shm, char *why)
{
    if (open_bound(&shm->bell, SOCK_DGRAM, address_of(&shm->card, "bell")) &&
        open_bound(&shm->door, SOCK_SEQPACKET, address_of(&shm->card, "door")) &&
        listen(shm->door, SOMAXCONN) == 0)
        return true;
    return ferry_because(why, "cannot open a local socket: %s. Allow AF_UNIX, or raise ulimit -n",
                         strerror(errno));
}

static void limit_waits(int fd, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static void prepare_parcel(struct parcel *parcel)
{
    memset(parcel, 0, sizeof *parcel);
    parcel->piece = (struct iovec){&parcel->byte, 1};
    parcel->message.msg_iov = &parcel->piece;
    parcel->message.msg_iovlen = 1;
    parcel->message.msg_control = parcel->control;
    parcel->message.msg_controllen = sizeof parcel->control;
}

static void send_descriptor(int connection, int fd)
{
    struct parcel parcel;
    prepare_parcel(&parcel);
    struct cmsghdr *control = CMSG_FIRSTHDR(&parcel.message);
    control->cmsg_len = CMSG_LEN(sizeof fd);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &fd, sizeof fd);
    sendmsg(connection, &parcel.message, MSG_NOSIGNAL);
}

static int receive_descriptor(int connection)
{
    struct parcel parcel;
    ssize_t received;
    int fd = -1;
    prepare_parcel(&parcel);
    do
        received = recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC);
    while (received < 0 && errno == EINTR);
    const struct cmsghdr *control = received > 0 ? CMSG_FIRSTHDR(&parcel.message) : NULL;
    if (control && control->cmsg_type == SCM_RIGHTS && control->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(control), sizeof fd);
    else if (received >= 0)
        errno = EACCES;
    return fd;
}

/* Users that a namespace does not map all look alike, so the token is needed as well. */
static bool is_welcome(const struct ferry_shm *shm, int connection)
{
    struct ucred caller;
    socklen_t size = sizeof caller;
    uint64_t token;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0 || caller.uid != geteuid())
        return false;
    limit_waits(connection, ANSWER_SECONDS);
    return recv(connection, &token, sizeof token, 0) == sizeof token && token == shm->card.token;
}

void ferry_shm_door_answer(const struct ferry_shm *shm)
{
    int connection = accept4(shm->door, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0) {
        usleep(10000); /* out of descriptors, the door stays readable */
        return;
    }
    if (is_welcome(shm, connection))
        send_descriptor(connection, shm->card.segment_fd);
    close(connection);
}

int ferry_shm_door_knock(const struct ferry_shm_card *card)
{
    struct address address = address_of(card, "door");
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), fd = -1;
    if (connection < 0)
        return -1;
    limit_waits(connection, KNOCK_SECONDS);
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address.name, address.length)) == 0 &&
        send(connection, &card->token, sizeof card->token, MSG_NOSIGNAL) == sizeof card->token)
        fd = receive_descriptor(connection);
    int error = errno;
    close(connection);
    errno = error;
    return fd;
}

void ferry_shm_bell_ring(const struct ferry_shm_peer *peer)
{
    struct address address = address_of(&peer->card, "bell");
    sendto(peer->shm->bell, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address.name, address.length);
}

/* Nothing is sent: a datagram that is never read stays charged to its sender's socket. */
bool ferry_shm_bell_is_gone(const struct ferry_shm_peer *peer)
{
    struct address address = address_of(&peer->card, "bell");
    if (peer->card.net_namespace != peer->shm->card.net_namespace)
        return false;
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool is_gone =
        connect(probe, (struct sockaddr *)&address.name, address.length) != 0 && errno == ECONNREFUSED;
    close(probe);
    return is_gone;
}
