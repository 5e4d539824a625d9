/* SPDX-License-Identifier: BSD-3-Clause */
/* The handshake of udcm and of the socket manager: a request, an acceptance or a refusal, and "ready". The
 * accepting side starts its queue pair before it answers, and sends only once the caller is known to be
 * ready. */
#ifndef FERRY_BTL_VERBS_NOTE_H
#define FERRY_BTL_VERBS_NOTE_H

#include "btl/verbs/connection.h"

enum ferry_note_kind {
    FERRY_NOTE_REQUEST = 1,
    FERRY_NOTE_ACCEPT,
    FERRY_NOTE_REFUSE,
    FERRY_NOTE_READY,
    FERRY_NOTE_CLOSE,
};

/* A call's number is random and even. The accepting side knows it by the next odd one, so a rail can call
 * itself. */
enum { FERRY_CALL_ANSWERED = 1 };

/* Little-endian when packed. */
struct ferry_note {
    uint16_t layout;
    uint8_t kind, unused;
    uint32_t psn;
    uint32_t sender, receiver; /* queue pair numbers */
    uint64_t call;             /* as the recipient knows it */
    uint64_t recipient;        /* the identity of its rail */
    struct ferry_hello_bytes hello;
    struct ferry_address from;
};

_Static_assert(sizeof(struct ferry_note) == 176 && offsetof(struct ferry_note, hello) == 32, "note");

/* A packed note about a call that this end knows as `call`. The hello may be NULL. */
struct ferry_note ferry_note_about(const struct ferry_verbs_rail *rail, enum ferry_note_kind kind,
                                   uint64_t call, const struct ferry_verbs_address *to,
                                   const struct ferry_hello_bytes *hello);
struct ferry_note ferry_note_from(const struct ferry_connection *connection, enum ferry_note_kind kind);
/* Unpacks it in place. False if it is junk, is meant for another rail, or comes from one out of reach. */
bool ferry_note_unpack(const struct ferry_verbs_rail *rail, struct ferry_note *note,
                       struct ferry_verbs_address *from);

/* These fail the connection when they return false. */
bool ferry_note_begin_call(struct ferry_connection *connection);
bool ferry_note_begin_answer(struct ferry_connection *connection, const struct ferry_note *request);
bool ferry_note_start_queues(struct ferry_connection *connection, const struct ferry_note *note);

/* Acts on a refusal, a "ready" or a closing. */
void ferry_note_conclude(struct ferry_connection *connection, const struct ferry_note *note);
void ferry_note_heard(struct ferry_connection *connection);

#endif
