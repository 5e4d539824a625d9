/* SPDX-License-Identifier: BSD-3-Clause */
/* The manager that connects by datagrams, and so needs no IP on the fabric. A request is repeated until it is
 * answered, and an acceptance until the caller is ready. The other notes are sent when one of those comes. */
#include "btl/verbs/mailbox.h"
#include "opal/base/clock.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_DOUBLINGS = 4, MOST_MEMOS = 8192, NOTES_PER_SERVICE = 1024 };

/* How a request was settled, kept for as long as copies of it may arrive. */
struct memo {
    struct ferry_queued queued;
    uint64_t call, expiry;
    enum ferry_note_kind answer;
    struct ferry_hello_bytes hello;
};

struct ferry_udcm {
    struct ferry_mailbox mailbox;
    struct ferry_table connections, memos; /* by call */
    struct ferry_queue memos_by_age;
};

struct request {
    struct ferry_call call;
    struct ferry_note note;
    struct ferry_verbs_address from;
};

const struct ibv_cq *ferry_udcm_inbox(const struct ferry_verbs_rail *rail)
{
    return rail->udcm ? rail->udcm->mailbox.inbox : NULL;
}

void ferry_udcm_woken(struct ferry_verbs_rail *rail)
{
    rail->udcm->mailbox.is_armed = false;
}

static uint64_t patience(const struct ferry_verbs_rail *rail, uint32_t tries)
{
    return (uint64_t)rail->settings->connect_udcm_timeout * FERRY_MICROSECOND
           << FERRY_MIN(tries, MOST_DOUBLINGS);
}

static void forget_memos(struct ferry_udcm *manager, uint64_t now)
{
    while (manager->memos_by_age.first) {
        struct memo *oldest = FERRY_CONTAINER(manager->memos_by_age.first, struct memo, queued);
        if (oldest->expiry > now && manager->memos.count <= MOST_MEMOS)
            return;
        ferry_queue_take(&manager->memos_by_age);
        ferry_table_remove(&manager->memos, oldest->call);
        free(oldest);
    }
    ferry_table_release(&manager->memos);
}

/* Without a memo, a late copy reaches the engine, which knows it for stale. */
static void remember(struct ferry_verbs_rail *rail, uint64_t call, const struct ferry_hello_bytes *hello)
{
    struct ferry_udcm *manager = rail->udcm;
    uint64_t lifetime =
        patience(rail, MOST_DOUBLINGS) * (uint64_t)(rail->settings->connect_udcm_max_retry + 1);
    struct memo *memo = calloc(1, sizeof *memo);
    if (!memo || !ferry_table_add(&manager->memos, call, memo)) {
        free(memo);
        return;
    }
    memo->call = call;
    memo->expiry = rail->now + 2 * lifetime;
    memo->answer = hello ? FERRY_NOTE_REFUSE : FERRY_NOTE_CLOSE;
    if (hello)
        memo->hello = *hello;
    ferry_queue_push(&manager->memos_by_age, &memo->queued);
}

static bool open_manager(struct ferry_verbs_rail *rail, char *why)
{
    struct ferry_udcm *manager = rail->udcm = malloc(sizeof *manager);
    if (!manager)
        return ferry_call_failed(why, "malloc", ENOMEM);
    ferry_table_init(&manager->connections);
    ferry_table_init(&manager->memos);
    ferry_queue_init(&manager->memos_by_age);
    return ferry_mailbox_open(&manager->mailbox, rail, why);
}

static void close_manager(struct ferry_verbs_rail *rail)
{
    if (!rail->udcm)
        return;
    ferry_mailbox_close(&rail->udcm->mailbox);
    forget_memos(rail->udcm, UINT64_MAX);
    ferry_table_release(&rail->udcm->connections);
    free(rail->udcm);
    rail->udcm = NULL;
}

static int tell(struct ferry_connection *connection, enum ferry_note_kind kind)
{
    struct ferry_note note = ferry_note_from(connection, kind);
    return ferry_mailbox_send(&connection->rail->udcm->mailbox, &connection->remote, &note);
}

static void reply(struct ferry_verbs_rail *rail, const struct request *to, enum ferry_note_kind kind,
                  const struct ferry_hello_bytes *hello)
{
    struct ferry_note note = ferry_note_about(rail, kind, to->note.call, &to->from, hello);
    ferry_mailbox_send(&rail->udcm->mailbox, &to->from, &note);
}

/* Jitter keeps the callers of one busy rank from coming back in step. */
static void repeat(struct ferry_connection *connection)
{
    struct ferry_verbs_rail *rail = connection->rail;
    int error = tell(connection, connection->is_caller ? FERRY_NOTE_REQUEST : FERRY_NOTE_ACCEPT);
    connection->notes.has_sent |= !error;
    if (error == EAGAIN && !rail->udcm->mailbox.is_broken) {
        ferry_timer_start(&rail->timers, &connection->timer, 0);
    } else if (error && error != EAGAIN) {
        ferry_connection_fail(connection, "finding the path for a datagram", error);
    } else {
        uint64_t wait = patience(rail, connection->notes.tries++);
        ferry_timer_start(&rail->timers, &connection->timer, wait + ferry_rail_random(rail) % (wait / 2));
    }
}

static void expire(struct ferry_connection *connection)
{
    struct ferry_verbs_rail *rail = connection->rail;
    if (connection->notes.tries <= rail->settings->connect_udcm_max_retry) {
        repeat(connection);
        return;
    }
    int error = ferry_mailbox_check_path(&rail->udcm->mailbox, &connection->remote);
    if (error)
        ferry_connection_fail(connection, "finding the path for a datagram", error);
    if (!connection->notes.has_sent)
        ferry_connection_lose(connection, FERRY_LOSS_LOCAL, "the device refuses to send datagrams");
    ferry_connection_lose(connection, FERRY_LOSS_SILENCE, "the peer has not answered udcm");
    if (!ferry_table_find(&rail->unanswered, connection->remote.identity))
        ferry_table_add(&rail->unanswered, connection->remote.identity, rail);
}

static bool enlist(struct ferry_connection *connection)
{
    connection->notes.is_listed =
        ferry_table_add(&connection->rail->udcm->connections, connection->notes.call, connection);
    return connection->notes.is_listed || ferry_connection_fail(connection, "calloc", ENOMEM);
}

static void dial(struct ferry_connection *connection)
{
    if (ferry_note_begin_call(connection) && enlist(connection))
        repeat(connection);
}

static void accept_call(struct ferry_connection *connection, struct ferry_call *call)
{
    const struct ferry_note *note = &FERRY_CONTAINER(call, struct request, call)->note;
    connection->notes.call = note->call;
    if (enlist(connection) && ferry_note_begin_answer(connection, note))
        repeat(connection);
}

static void refuse(struct ferry_verbs_rail *rail, struct ferry_call *call,
                   const struct ferry_hello_bytes *hello)
{
    const struct request *request = FERRY_CONTAINER(call, struct request, call);
    remember(rail, request->note.call, hello);
    reply(rail, request, hello ? FERRY_NOTE_REFUSE : FERRY_NOTE_CLOSE, hello);
}

static void on_acceptance(struct ferry_connection *connection, const struct ferry_note *note)
{
    if (connection->state == FERRY_CALLING && !ferry_note_start_queues(connection, note))
        return;
    tell(connection, FERRY_NOTE_READY);
    ferry_connection_establish(connection, &note->hello);
}

static void on_known_call(struct ferry_connection *connection, const struct ferry_note *note)
{
    if (note->kind == FERRY_NOTE_ACCEPT)
        on_acceptance(connection, note);
    else if (note->kind == FERRY_NOTE_REQUEST && connection->state == FERRY_ANSWERING)
        tell(connection, FERRY_NOTE_ACCEPT);
    else
        ferry_note_conclude(connection, note);
}

static void on_unknown_call(struct ferry_verbs_rail *rail, struct request *request)
{
    const struct ferry_note *note = &request->note;
    const struct memo *memo = ferry_table_find(&rail->udcm->memos, note->call);
    if (note->kind == FERRY_NOTE_REQUEST && memo)
        reply(rail, request, memo->answer, &memo->hello);
    else if (note->kind == FERRY_NOTE_REQUEST)
        rail->base.upcalls->request(&rail->base, &request->call, &note->hello);
    else if (note->kind == FERRY_NOTE_ACCEPT || note->kind == FERRY_NOTE_READY)
        reply(rail, request, FERRY_NOTE_CLOSE, NULL);
    else if (note->call & FERRY_CALL_ANSWERED && !memo)
        remember(rail, note->call, NULL); /* the closing has overtaken its request */
}

/* A note is left unread while there is no room for its answer. */
static bool service(struct ferry_verbs_rail *rail)
{
    struct ferry_udcm *manager = rail->udcm;
    struct request request = {.call = {&ferry_udcm_manager}};
    ferry_mailbox_tend(&manager->mailbox);
    forget_memos(manager, rail->now);
    for (int left = NOTES_PER_SERVICE; left && ferry_mailbox_has_room(&manager->mailbox); left--) {
        if (!ferry_mailbox_receive(&manager->mailbox, &request.note))
            return !manager->mailbox.is_armed || ferry_mailbox_awaits_restart(&manager->mailbox);
        if (!ferry_note_unpack(rail, &request.note, &request.from))
            continue;
        struct ferry_connection *connection = ferry_table_find(&manager->connections, request.note.call);
        if (!connection)
            on_unknown_call(rail, &request);
        else if (ferry_connection_is_live(connection))
            on_known_call(connection, &request.note);
    }
    return manager->mailbox.is_broken ? ferry_mailbox_awaits_restart(&manager->mailbox) : rail->base.is_up;
}

static void hang_up(struct ferry_connection *connection)
{
    if (!connection->notes.is_listed)
        return;
    ferry_table_remove(&connection->rail->udcm->connections, connection->notes.call);
    if (!connection->is_caller)
        remember(connection->rail, connection->notes.call, NULL);
    tell(connection, FERRY_NOTE_CLOSE);
}

const struct ferry_manager ferry_udcm_manager = {
    .name = "udcm",
    .open = open_manager,
    .close = close_manager,
    .service = service,
    .dial = dial,
    .accept = accept_call,
    .refuse = refuse,
    .heard = ferry_note_heard,
    .expire = expire,
    .hang_up = hang_up,
    .destroy = ferry_connection_free,
};
