/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and receives notes as unreliable datagrams. Any note may be lost, repeated or overtaken. */
#ifndef FERRY_BTL_VERBS_MAILBOX_H
#define FERRY_BTL_VERBS_MAILBOX_H

#include "btl/verbs/note.h"

struct ferry_mailbox {
    struct ferry_verbs_rail *rail;
    struct ibv_qp *queue;
    struct ibv_cq *inbox, *outbox;
    struct ferry_letter *letters; /* those for sending, and then those for receiving */
    struct ferry_pin pin;
    uint32_t send_count, receive_count;
    uint32_t posted, completed; /* sends, which complete in order */
    struct ferry_table handles; /* one address handle for each remote port */
    uint32_t port_epoch;        /* of those */
    uint16_t pkey_index;
    uint64_t next_restart;
    bool is_armed, is_broken;
};

/* Adds to the rail's address. A failure sets errno. Close it either way. */
bool ferry_mailbox_open(struct ferry_mailbox *mailbox, struct ferry_verbs_rail *rail, char *why);
void ferry_mailbox_close(struct ferry_mailbox *mailbox);

static inline bool ferry_mailbox_awaits_restart(const struct ferry_mailbox *mailbox)
{
    return mailbox->is_broken && mailbox->rail->base.is_up && mailbox->rail->now >= mailbox->next_restart;
}

/* Follows changes of the port, restarts the queue pair after an error, and has the next arrival wake the
 * rail. */
void ferry_mailbox_tend(struct ferry_mailbox *mailbox);
bool ferry_mailbox_has_room(struct ferry_mailbox *mailbox);
/* Returns 0, EAGAIN if there is no room just now, or why there is no path. */
int ferry_mailbox_send(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to,
                       const struct ferry_note *note);
/* False if nothing is waiting. The note is still packed. */
bool ferry_mailbox_receive(struct ferry_mailbox *mailbox, struct ferry_note *note);
/* Looks for the path afresh, which on RoCE asks the neighbour. Returns 0 or an errno. */
int ferry_mailbox_check_path(struct ferry_mailbox *mailbox, const struct ferry_verbs_address *to);

#endif
