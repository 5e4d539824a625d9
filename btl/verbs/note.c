/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/note.h"

#include "btl/verbs/queue_pair.h"

#include <endian.h>

struct ferry_note ferry_note_about(const struct ferry_verbs_rail *rail, enum ferry_note_kind kind,
                                   uint64_t call, const struct ferry_verbs_address *to,
                                   const struct ferry_hello_bytes *hello)
{
    struct ferry_note note = {.layout = htole16(FERRY_VERBS_LAYOUT),
                              .kind = (uint8_t)kind,
                              .call = htole64(call ^ FERRY_CALL_ANSWERED),
                              .recipient = htole64(to->identity),
                              .from = rail->base.address};
    if (hello)
        note.hello = *hello;
    return note;
}

struct ferry_note ferry_note_from(const struct ferry_connection *connection, enum ferry_note_kind kind)
{
    bool introduces = kind == FERRY_NOTE_REQUEST || kind == FERRY_NOTE_ACCEPT;
    struct ferry_note note = ferry_note_about(connection->rail, kind, connection->notes.call,
                                              &connection->remote, introduces ? &connection->hello : NULL);
    if (introduces) {
        note.psn = htole32(connection->notes.psn);
        note.sender = htole32(connection->base.send_queue->qp_num);
        note.receiver = htole32(connection->base.receive_number);
    }
    return note;
}

bool ferry_note_unpack(const struct ferry_verbs_rail *rail, struct ferry_note *note,
                       struct ferry_verbs_address *from)
{
    char why[FERRY_WHY_SIZE];
    note->psn = le32toh(note->psn);
    note->sender = le32toh(note->sender);
    note->receiver = le32toh(note->receiver);
    note->call = le64toh(note->call);
    bool is_for_answerer = note->kind == FERRY_NOTE_REQUEST || note->kind == FERRY_NOTE_READY;
    return le16toh(note->layout) == FERRY_VERBS_LAYOUT &&
           le64toh(note->recipient) == rail->address.identity && note->kind >= FERRY_NOTE_REQUEST &&
           note->kind <= FERRY_NOTE_CLOSE &&
           (note->kind == FERRY_NOTE_CLOSE || is_for_answerer == (note->call & FERRY_CALL_ANSWERED)) &&
           ferry_address_unpack(&note->from, from, why) && ferry_address_reach(&rail->address, from, why);
}

/* A fresh sequence number keeps late packets for an earlier owner of the queue pair's number out. */
static bool begin(struct ferry_connection *connection, uint64_t call)
{
    connection->notes.call = call;
    connection->notes.psn = ferry_rail_random(connection->rail) & FERRY_24_BITS;
    return ferry_queue_pair_create(connection);
}

bool ferry_note_begin_call(struct ferry_connection *connection)
{
    return begin(connection, ferry_rail_random(connection->rail) & ~(uint64_t)FERRY_CALL_ANSWERED);
}

bool ferry_note_begin_answer(struct ferry_connection *connection, const struct ferry_note *request)
{
    return begin(connection, request->call) && ferry_note_start_queues(connection, request);
}

bool ferry_note_start_queues(struct ferry_connection *connection, const struct ferry_note *note)
{
    struct ferry_path path = {
        .route = ferry_rail_route(connection->rail, &connection->remote),
        .mtu = ferry_connection_mtu(connection),
        .remote_sender = note->sender,
        .remote_receiver = note->receiver,
        .send_psn = connection->notes.psn,
        .receive_psn = note->psn,
    };
    return ferry_queue_pair_start(connection, &path);
}

void ferry_note_conclude(struct ferry_connection *connection, const struct ferry_note *note)
{
    if (note->kind == FERRY_NOTE_REFUSE)
        ferry_connection_refused(connection, &note->hello);
    else if (note->kind == FERRY_NOTE_READY && connection->state == FERRY_ANSWERING)
        ferry_connection_establish(connection, NULL);
    else if (note->kind == FERRY_NOTE_CLOSE)
        ferry_connection_lose(connection, FERRY_LOSS_CLOSED, "the peer disconnected");
}

void ferry_note_heard(struct ferry_connection *connection)
{
    ferry_connection_establish(connection, NULL);
}
