/* SPDX-License-Identifier: BSD-3-Clause */
/* The contract between the RDMA engine and a device (verbs or uDAPL).
 *
 * The data path speaks verbs' own work requests and completions through function pointers, so that on verbs
 * the engine calls the provider directly; another device translates them. Only structs and constants of
 * <infiniband/verbs.h> are used here. Everything else goes through ferry_rail_ops.
 *
 * The engine makes one call at a time. A device keeps no global state, starts no thread and reads no clock.
 */
#ifndef FERRY_BTL_RDMA_DEVICE_H
#define FERRY_BTL_RDMA_DEVICE_H

#include "opal/base/log.h"

#include <infiniband/verbs.h>

enum {
    FERRY_MAX_RAILS = 4,
    FERRY_ADDRESS_SIZE = 96,
    FERRY_HELLO_SIZE = 48,
    FERRY_NAME_SIZE = 48,
    FERRY_SEND_DEPTH = 64, /* the deepest send queue that the engine uses */
};

/* Where a rail can be called. Published to every rank, opaque to the engine, and not to be trusted by the
 * device. */
struct ferry_address {
    uint8_t bytes[FERRY_ADDRESS_SIZE];
};

/* The engine's part of a handshake. It holds the token and the version, and the engine checks it. A manager
 * carries it unchanged in a request, an acceptance and a refusal. */
struct ferry_hello_bytes {
    uint8_t bytes[FERRY_HELLO_SIZE];
};

enum ferry_access {
    FERRY_ACCESS_LOCAL_WRITE = 1,
    FERRY_ACCESS_REMOTE_READ = 2,
    FERRY_ACCESS_REMOTE_WRITE = 4,
    FERRY_ACCESS_REMOTE_ATOMIC = 8,
};

/* Registered memory. A remote address is the owner's virtual address. */
struct ferry_pin {
    void *handle;
    uint32_t local_key, remote_key;
};

/* One adapter's protection domain, shared by its rails. */
struct ferry_domain {
    /* Returns 0 or an errno. Adds the rights that the device requires with those asked for (local write with
     * remote write or atomic, and on iWARP remote write with local write if `is_user`, since that may be the
     * target of a read), and leaves out those that it lacks. These two may be called from any thread. */
    int (*pin)(struct ferry_domain *domain, void *start, size_t length, unsigned access, bool is_user,
               struct ferry_pin *pin);
    void (*unpin)(struct ferry_domain *domain, struct ferry_pin *pin);
    char name[FERRY_NAME_SIZE];
    uint64_t most_pins, most_pinned_bytes; /* the device's own limits; 0 where it has none */
    int numa_node;                         /* or -1 */
    bool on_demand;                        /* user memory is registered without being locked */
};

/* One reliable connection, or the attempt at one. */
struct ferry_qp {
    /* The fields down to `in_order` are filled in before `prepare`. The posts return non-zero on failure. A
     * request has at most one element, and its opcode is a send, a write, a read or, if the rail has them,
     * one of the atomics. */
    int (*post_send)(struct ibv_qp *queue, struct ibv_send_wr *first, struct ibv_send_wr **bad);
    int (*post_receive)(struct ibv_qp *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad);
    struct ibv_qp *send_queue, *receive_queue; /* opaque to the engine */
    uint32_t receive_number;                   /* qp_num in its receive completions; unique on the rail */
    uint32_t send_depth;                       /* granted; at least 4 */
    uint32_t inline_size;
    /* These may be set as late as `established`. */
    bool in_order;          /* an incoming write's last byte lands last */
    bool has_atomics;       /* both ends' adapters have them */
    uint32_t remote_srq;    /* copied into qp_type.xrc.remote_srqn of every request */
    uint32_t largest_piece; /* the smaller max_msg_sz of the two ports */
    void *owner;            /* the engine's, from the plan */
};

struct ferry_qp_plan {
    void *owner;
    uint32_t receive_depth; /* of its own receive queue, at least 1; ignored if the rail shares one */
};

enum ferry_loss {
    FERRY_LOSS_SILENCE,     /* the manager stopped trying, and the peer may just be computing */
    FERRY_LOSS_UNREACHABLE, /* no route, no neighbour, or the port is down */
    FERRY_LOSS_GONE,        /* the peer's host answered that nobody listens there */
    FERRY_LOSS_CLOSED,      /* the other end disconnected, or dropped the attempt */
    FERRY_LOSS_LOCAL,       /* a call failed here, or the queue pair had a fatal event */
    FERRY_LOSS_MEMORY,      /* the same, with ENOMEM or EPERM: unpinning memory may help */
};

struct ferry_rail;

/* A device calls these only from `service`, except that `prepare` may also come inside `dial` and `accept`.
 * The engine may call any operation but `service`, `destroy` and `close` from them. None is made for a fenced
 * queue pair. */
struct ferry_rail_upcalls {
    /* The queue pair exists and takes receives, and its hello has not left. If this returns false, the
     * attempt ends as if a call had failed. */
    bool (*prepare)(struct ferry_qp *qp);
    /* The engine calls `accept` or `refuse` before it returns. A retransmitted request is the manager's to
     * answer. */
    void (*request)(struct ferry_rail *rail, void *request, const struct ferry_hello_bytes *hello);
    /* Sends may be posted. The caller gets the answering hello, the accepting side NULL. */
    void (*established)(struct ferry_qp *qp, const struct ferry_hello_bytes *hello);
    void (*refused)(struct ferry_qp *qp, const struct ferry_hello_bytes *hello);
    void (*lost)(struct ferry_qp *qp, enum ferry_loss loss, const char *why);
    /* `is_up` has changed. */
    void (*port_changed)(struct ferry_rail *rail);
    /* The shared receive queue has fallen to the limit set with `watch_shared`. */
    void (*shared_low)(struct ferry_rail *rail);
};

struct ferry_rail_ops {
    /* How well this rail suits the remote one: 0, with the cause and remedy in `why`, if it cannot reach it,
     * and more for a likelier path, such as one in the same subnet. Both ends must get the same number. */
    unsigned (*reach)(struct ferry_rail *rail, const struct ferry_address *remote, char *why);

    /* Neither blocks. NULL comes with errno and `why`, and from `accept` means that the request has been
     * dropped. The manager, the MTU and the read depth follow from the two addresses. Completion queues are
     * budgeted here. */
    struct ferry_qp *(*dial)(struct ferry_rail *rail, const struct ferry_qp_plan *plan,
                             const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                             char *why);
    struct ferry_qp *(*accept)(struct ferry_rail *rail, void *request, const struct ferry_qp_plan *plan,
                               const struct ferry_address *remote, const struct ferry_hello_bytes *hello,
                               char *why);
    void (*refuse)(struct ferry_rail *rail, void *request, const struct ferry_hello_bytes *hello);

    /* Something has arrived on an accepted queue pair that is not established yet: the manager can stop
     * waiting. */
    void (*heard)(struct ferry_qp *qp);

    /* In any state: stops the handshake or disconnects, and moves to the error state. After it returns,
     * nothing that the peer sends on this queue pair touches memory. */
    void (*fence)(struct ferry_qp *qp);
    /* Whether a fenced queue pair has given back all that it took from the shared queue. The engine bounds
     * the wait. */
    bool (*is_drained)(struct ferry_qp *qp);
    /* After `fence`. Its completions may be lost, or may still be polled. */
    void (*destroy)(struct ferry_qp *qp);

    /* Reads every pending event without blocking, and runs the managers' timers. Returns whether it must be
     * called again soon although `event_fd` stays quiet. */
    bool (*service)(struct ferry_rail *rail, uint64_t now);
    /* Has the next completion make `event_fd` readable. */
    void (*arm)(struct ferry_rail *rail);
    void (*watch_shared)(struct ferry_rail *rail, uint32_t limit);
    /* The device's own name for the status of a failed completion. NULL where that is verbs' name. */
    const char *(*explain)(const struct ibv_wc *completion);
    /* Every queue pair has been destroyed. Destroys the listeners and queues, so that their buffers can be
     * unpinned. The rail's memory and its domain stay until the device that opened them is closed. */
    void (*close)(struct ferry_rail *rail);
};

/* One port. The device fills it in, open and listening. */
struct ferry_rail {
    /* The device may change these two in `dial`, `accept` and `service`, such as to poll several queues. */
    int (*poll)(struct ibv_cq *queue, int most, struct ibv_wc *completions);
    struct ibv_cq *completions;

    /* NULL if each queue pair has its own receive queue, as on iWARP, where a shared one cannot be
     * oversubscribed. */
    int (*post_shared)(struct ibv_srq *queue, struct ibv_recv_wr *first, struct ibv_recv_wr **bad);
    struct ibv_srq *shared;
    uint32_t shared_depth;

    const struct ferry_rail_ops *ops;
    struct ferry_domain *domain;
    struct ferry_address address;
    char name[FERRY_NAME_SIZE]; /* such as "mlx5_0:1" */
    uint32_t megabits;          /* per second */
    bool is_near;               /* no rail is nearer to this rank. Rails are listed best first. */
    bool is_up;
    bool is_dead; /* set with `port_changed`, for good: the device or a shared queue had a fatal event */
    bool needs_watchdog; /* iWARP: a silent link is not noticed for many minutes, so the engine watches for
                            that */
    bool has_atomics;    /* exact among themselves, and in the host's byte order */
    bool atomics_global; /* exact against processors and other adapters too */
    int event_fd; /* readable while `service` has something to read; -1 if there is no such descriptor */

    /* Set by the engine before it calls anything. */
    const struct ferry_rail_upcalls *upcalls;
    void *owner;
};

#endif
