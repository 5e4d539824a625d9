/* SPDX-License-Identifier: BSD-3-Clause */
/* The manager that connects over TCP. A stream stays open as long as its connection, so that its end tells of
 * the peer's. Nothing blocks, and nothing times out but TCP itself. */
#include "btl/verbs/listener.h"
#include "btl/verbs/note.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_STRANGERS = 128, EVENTS_PER_SERVICE = 1024 };

struct ferry_sockets {
    int listener, epoll;
    struct ferry_list strangers; /* streams that have made no request yet, oldest first */
    unsigned stranger_count;
    bool has_complained;
};

struct ferry_stream {
    struct ferry_call call;
    struct ferry_list link;
    struct ferry_connection *connection;
    int fd;
    bool is_connecting;
    uint16_t filled;
    struct ferry_note note; /* arriving */
};

static struct ferry_stream *stream_create(struct ferry_sockets *manager, int fd, uint32_t events)
{
    struct ferry_stream *stream = calloc(1, sizeof *stream);
    struct epoll_event interest = {.events = events, .data.ptr = stream};
    int yes = 1;
    if (!stream || epoll_ctl(manager->epoll, EPOLL_CTL_ADD, fd, &interest)) {
        int error = errno;
        free(stream);
        close(fd);
        errno = error;
        return NULL;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    stream->call.manager = &ferry_socket_manager;
    stream->fd = fd;
    ferry_list_init(&stream->link);
    return stream;
}

/* Closing alone would not do while a forked child holds the descriptor too. */
static void stream_end(struct ferry_sockets *manager, struct ferry_stream *stream)
{
    if (!stream || stream->fd < 0)
        return;
    epoll_ctl(manager->epoll, EPOLL_CTL_DEL, stream->fd, NULL);
    shutdown(stream->fd, SHUT_RDWR);
    close(stream->fd);
    stream->fd = -1;
}

/* A stream carries at most two notes each way, which any socket's buffer holds. */
static int stream_send(const struct ferry_stream *stream, struct ferry_note note)
{
    ssize_t sent = send(stream->fd, &note, sizeof note, MSG_NOSIGNAL);
    return sent == sizeof note ? 0 : sent < 0 ? errno : EPIPE;
}

/* Returns 0 once a whole note is there, EAGAIN before that, and otherwise why the stream has ended. */
static int stream_receive(struct ferry_stream *stream)
{
    ssize_t got =
        recv(stream->fd, (char *)&stream->note + stream->filled, sizeof stream->note - stream->filled, 0);
    if (got <= 0)
        return !got ? ECONNRESET : errno == EINTR ? EAGAIN : errno;
    stream->filled = (uint16_t)((stream->filled + (size_t)got) % sizeof stream->note);
    return stream->filled ? EAGAIN : 0;
}

static void unlist_stranger(struct ferry_sockets *manager, struct ferry_stream *stream)
{
    ferry_list_remove(&stream->link);
    manager->stranger_count--;
}

static bool dismiss_oldest_stranger(struct ferry_sockets *manager)
{
    struct ferry_list *node = ferry_list_take(&manager->strangers);
    if (!node)
        return false;
    struct ferry_stream *stream = FERRY_CONTAINER(node, struct ferry_stream, link);
    manager->stranger_count--;
    stream_end(manager, stream);
    free(stream);
    return true;
}

static bool choose_ip(struct ferry_verbs_rail *rail, char *why)
{
    size_t count;
    struct ferry_interface *interfaces = ferry_system_interfaces(&count);
    bool is_found =
        ferry_listener_choose_ip(rail->settings, &rail->port.ip, interfaces, count, &rail->address.socket_ip);
    free(interfaces);
    if (!is_found)
        ferry_because(why, "no IP address suits the socket manager; check btl_ferry_connect_socket_if");
    errno = EADDRNOTAVAIL;
    return is_found;
}

static bool open_manager(struct ferry_verbs_rail *rail, char *why)
{
    struct epoll_event readable = {.events = EPOLLIN};
    struct ferry_sockets *manager = rail->sockets = malloc(sizeof *manager);
    if (!manager)
        return ferry_call_failed(why, "malloc", ENOMEM);
    *manager = (struct ferry_sockets){.listener = -1, .epoll = -1};
    ferry_list_init(&manager->strangers);
    if (!choose_ip(rail, why))
        return false;
    manager->listener =
        ferry_listener_open(rail->settings, &rail->address.socket_ip, &rail->address.socket_port, why);
    if (manager->listener < 0)
        return false;
    manager->epoll = epoll_create1(EPOLL_CLOEXEC);
    int error = manager->epoll < 0 || epoll_ctl(manager->epoll, EPOLL_CTL_ADD, manager->listener, &readable)
                    ? errno
                    : ferry_rail_watch(rail, manager->epoll);
    return !error || ferry_call_failed(why, "watching for events", error);
}

static void close_manager(struct ferry_verbs_rail *rail)
{
    struct ferry_sockets *manager = rail->sockets;
    if (!manager)
        return;
    while (dismiss_oldest_stranger(manager))
        continue;
    if (manager->listener >= 0)
        close(manager->listener);
    if (manager->epoll >= 0)
        close(manager->epoll);
    free(manager);
    rail->sockets = NULL;
}

/* A full backlog at a busy peer also ends in a time-out. */
static bool break_off(struct ferry_connection *connection, int error)
{
    stream_end(connection->rail->sockets, connection->notes.stream);
    if (error == ETIMEDOUT)
        return ferry_connection_lose(connection, FERRY_LOSS_SILENCE, "the peer has not answered over TCP");
    if (error == ECONNRESET || error == EPIPE)
        return ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "the peer disconnected");
    return ferry_connection_fail(connection, "reaching the peer over TCP (see btl_ferry_connect_socket_if)",
                                 error);
}

static bool tell(struct ferry_connection *connection, enum ferry_note_kind kind)
{
    int error = stream_send(connection->notes.stream, ferry_note_from(connection, kind));
    return !error || break_off(connection, error);
}

static void dial(struct ferry_connection *connection)
{
    union ferry_socket_address to;
    socklen_t length = ferry_ip_to_socket(&connection->remote.socket_ip, connection->remote.socket_port, &to);
    if (!ferry_note_begin_call(connection))
        return;
    int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ferry_stream *stream = fd < 0 ? NULL : stream_create(connection->rail->sockets, fd, EPOLLOUT);
    connection->notes.stream = stream;
    if (!stream || (connect(fd, &to.any, length) && errno != EINPROGRESS)) {
        break_off(connection, errno);
        return;
    }
    stream->connection = connection;
    stream->is_connecting = true;
}

static void on_connected(struct ferry_sockets *manager, struct ferry_stream *stream)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.ptr = stream};
    int error;
    socklen_t length = sizeof error;
    stream->is_connecting = false;
    if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &length) ||
        epoll_ctl(manager->epoll, EPOLL_CTL_MOD, stream->fd, &readable))
        error = errno;
    if (error)
        break_off(stream->connection, error);
    else
        tell(stream->connection, FERRY_NOTE_REQUEST);
}

static void accept_call(struct ferry_connection *connection, struct ferry_call *call)
{
    struct ferry_stream *stream = FERRY_CONTAINER(call, struct ferry_stream, call);
    stream->connection = connection;
    connection->notes.stream = stream;
    if (ferry_note_begin_answer(connection, &stream->note))
        tell(connection, FERRY_NOTE_ACCEPT);
}

static void refuse(struct ferry_verbs_rail *rail, struct ferry_call *call,
                   const struct ferry_hello_bytes *hello)
{
    struct ferry_stream *stream = FERRY_CONTAINER(call, struct ferry_stream, call);
    struct ferry_verbs_address caller;
    char why[FERRY_WHY_SIZE];
    if (hello && ferry_address_unpack(&stream->note.from, &caller, why))
        stream_send(stream, ferry_note_about(rail, FERRY_NOTE_REFUSE, stream->note.call, &caller, hello));
}

static void hear_stranger(struct ferry_verbs_rail *rail, struct ferry_stream *stream)
{
    struct ferry_verbs_address from;
    int error = stream_receive(stream);
    if (error == EAGAIN)
        return;
    unlist_stranger(rail->sockets, stream);
    if (!error && ferry_note_unpack(rail, &stream->note, &from) && stream->note.kind == FERRY_NOTE_REQUEST)
        rail->base.upcalls->request(&rail->base, &stream->call, &stream->note.hello);
    if (!stream->connection) {
        stream_end(rail->sockets, stream);
        free(stream);
    }
}

static void hear_peer(struct ferry_connection *connection, struct ferry_stream *stream)
{
    struct ferry_note *note = &stream->note;
    struct ferry_verbs_address from;
    int error = stream_receive(stream);
    if (error == EAGAIN)
        return;
    if (error) {
        break_off(connection, error);
    } else if (!ferry_note_unpack(connection->rail, note, &from) || note->call != connection->notes.call) {
        break_off(connection, EPROTO);
    } else if (note->kind != FERRY_NOTE_ACCEPT) {
        ferry_note_conclude(connection, note);
    } else if (connection->state == FERRY_CALLING && ferry_note_start_queues(connection, note) &&
               tell(connection, FERRY_NOTE_READY)) {
        ferry_connection_establish(connection, &note->hello);
    }
}

/* Returns false if the listener stays readable with nothing to be done about it. */
static bool admit_stranger(struct ferry_verbs_rail *rail)
{
    struct ferry_sockets *manager = rail->sockets;
    int fd = accept4(manager->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE) && !dismiss_oldest_stranger(manager)) {
        if (!manager->has_complained)
            ferry_log(&rail->log, FERRY_EVENT,
                      "%s: peers wait, since the socket manager has no descriptor left; raise ulimit -n",
                      rail->base.name);
        manager->has_complained = true;
        return false;
    }
    struct ferry_stream *stream = fd < 0 ? NULL : stream_create(manager, fd, EPOLLIN);
    if (!stream)
        return true;
    if (manager->stranger_count == MOST_STRANGERS)
        dismiss_oldest_stranger(manager);
    ferry_list_append(&manager->strangers, &stream->link);
    manager->stranger_count++;
    hear_stranger(rail, stream);
    return true;
}

/* One event at a time, because acting on one may end the stream of the next. */
static bool service(struct ferry_verbs_rail *rail)
{
    struct epoll_event event;
    for (int left = EVENTS_PER_SERVICE; left && epoll_wait(rail->sockets->epoll, &event, 1, 0) == 1; left--) {
        struct ferry_stream *stream = event.data.ptr;
        if (!stream && !admit_stranger(rail))
            break;
        if (stream && stream->is_connecting)
            on_connected(rail->sockets, stream);
        else if (stream && stream->connection)
            hear_peer(stream->connection, stream);
        else if (stream)
            hear_stranger(rail, stream);
    }
    return false;
}

static void hang_up(struct ferry_connection *connection)
{
    stream_end(connection->rail->sockets, connection->notes.stream);
}

static void destroy(struct ferry_connection *connection)
{
    free(connection->notes.stream);
    ferry_connection_free(connection);
}

const struct ferry_manager ferry_socket_manager = {
    .name = "socket",
    .open = open_manager,
    .close = close_manager,
    .service = service,
    .dial = dial,
    .accept = accept_call,
    .refuse = refuse,
    .heard = ferry_note_heard,
    .hang_up = hang_up,
    .destroy = destroy,
};
