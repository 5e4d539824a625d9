/* SPDX-License-Identifier: BSD-3-Clause */
/* Intrusive lists: a doubly linked ring, and a singly linked queue. */
#ifndef FERRY_OPAL_BASE_LIST_H
#define FERRY_OPAL_BASE_LIST_H

#include "opal/base/compiler.h"

/* Both a list's head and its nodes. A node that is in no list points at itself. */
struct ferry_list {
    struct ferry_list *next, *previous;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name that the loop declares */
#define ferry_list_for_each(node, head) \
    for (struct ferry_list *node = (head)->next; node != (head); node = node->next)

/* The body may remove `node`, and no other. */
#define ferry_list_for_each_safe(node, head)                                                \
    for (struct ferry_list *node = (head)->next, *node##_next = node->next; node != (head); \
         node = node##_next, node##_next = node->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void ferry_list_init(struct ferry_list *list)
{
    list->next = list->previous = list;
}

static inline bool ferry_list_is_empty(const struct ferry_list *list)
{
    return list->next == list;
}

static inline void ferry_list_append(struct ferry_list *head, struct ferry_list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

static inline void ferry_list_remove(struct ferry_list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    ferry_list_init(node);
}

/* Appends `node` unless it is in a list already. */
static inline void ferry_list_enlist(struct ferry_list *head, struct ferry_list *node)
{
    if (ferry_list_is_empty(node))
        ferry_list_append(head, node);
}

/* Moves all of `from` to the end of `to`. */
static inline void ferry_list_splice(struct ferry_list *to, struct ferry_list *from)
{
    if (ferry_list_is_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    ferry_list_init(from);
}

/* Removes and returns the first node, or NULL. */
static inline struct ferry_list *ferry_list_take(struct ferry_list *head)
{
    struct ferry_list *node = head->next;
    if (node == head)
        return NULL;
    head->next = node->next;
    node->next->previous = head;
    ferry_list_init(node);
    return node;
}

struct ferry_queued {
    struct ferry_queued *next;
};

struct ferry_queue {
    struct ferry_queued *first, **end;
};

static inline void ferry_queue_init(struct ferry_queue *queue)
{
    queue->first = NULL;
    queue->end = &queue->first;
}

static inline void ferry_queue_push(struct ferry_queue *queue, struct ferry_queued *item)
{
    item->next = NULL;
    *queue->end = item;
    queue->end = &item->next;
}

/* Removes and returns the first item, or NULL. */
static inline struct ferry_queued *ferry_queue_take(struct ferry_queue *queue)
{
    struct ferry_queued *item = queue->first;
    if (item && !(queue->first = item->next))
        queue->end = &queue->first;
    return item;
}

/* Moves all of `from` to the front of `to`. */
static inline void ferry_queue_prepend(struct ferry_queue *to, struct ferry_queue *from)
{
    if (!from->first)
        return;
    *from->end = to->first;
    if (!to->first)
        to->end = from->end;
    to->first = from->first;
    ferry_queue_init(from);
}

#endif
