/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/verbs/connection.h"

#include "btl/verbs/queue_pair.h"

#include <errno.h>
#include <stdlib.h>

static struct ferry_connection *connection_of(struct ferry_qp *qp)
{
    return FERRY_CONTAINER(qp, struct ferry_connection, base);
}

/* States only advance, and a timer belongs to the state that started it. */
static void enter(struct ferry_connection *connection, enum ferry_connection_state state)
{
    connection->rail->handshakes -= connection->state < FERRY_ESTABLISHED;
    connection->state = state;
    ferry_timer_stop(&connection->timer);
    if (state == FERRY_FAILING)
        ferry_timer_start(&connection->rail->timers, &connection->timer, 0);
}

bool ferry_connection_lose(struct ferry_connection *connection, enum ferry_loss loss, const char *what)
{
    if (ferry_connection_is_live(connection)) {
        connection->failure.loss = loss;
        connection->failure.what = what;
        enter(connection, FERRY_FAILING);
    }
    return false;
}

static enum ferry_loss loss_by(int error)
{
    switch (error) {
    case ENOMEM:
    case EPERM:
        return FERRY_LOSS_MEMORY;
    case ETIMEDOUT:
    case ENETDOWN:
    case ENETUNREACH:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case EADDRNOTAVAIL:
        return FERRY_LOSS_UNREACHABLE;
    case ECONNREFUSED:
        return FERRY_LOSS_GONE;
    case ECONNRESET:
    case ECONNABORTED:
    case EPIPE:
        return FERRY_LOSS_CLOSED;
    default:
        return FERRY_LOSS_LOCAL;
    }
}

bool ferry_connection_fail(struct ferry_connection *connection, const char *call, int error)
{
    error = error ? abs(error) : EIO;
    if (ferry_connection_is_live(connection))
        connection->failure.error = error;
    return ferry_connection_lose(connection, loss_by(error), call);
}

static void report_failure(struct ferry_connection *connection)
{
    char why[FERRY_WHY_SIZE];
    if (connection->failure.error)
        ferry_call_failed(why, connection->failure.what, connection->failure.error);
    else
        ferry_because(why, "%s", connection->failure.what);
    enter(connection, FERRY_ENDED);
    connection->rail->base.upcalls->lost(&connection->base, connection->failure.loss, why);
}

static void on_timer(struct ferry_timer *timer)
{
    struct ferry_connection *connection = FERRY_CONTAINER(timer, struct ferry_connection, timer);
    if (connection->state == FERRY_FAILING)
        report_failure(connection);
    else if (connection->was_heard)
        connection->manager->heard(connection);
    else
        connection->manager->expire(connection);
}

void ferry_connection_establish(struct ferry_connection *connection, const struct ferry_hello_bytes *hello)
{
    struct ferry_verbs_rail *rail = connection->rail;
    if (connection->state >= FERRY_ESTABLISHED)
        return;
    enter(connection, FERRY_ESTABLISHED);
    ferry_table_remove(&rail->unanswered, connection->remote.identity);
    rail->has_new_connections = true;
    connection->base.in_order =
        ibv_query_qp_data_in_order(connection->base.receive_queue, IBV_WR_RDMA_WRITE, 0) == 1;
    rail->base.upcalls->established(&connection->base, hello);
}

void ferry_connection_refused(struct ferry_connection *connection, const struct ferry_hello_bytes *hello)
{
    if (connection->state != FERRY_CALLING)
        return;
    enter(connection, FERRY_ENDED);
    connection->rail->base.upcalls->refused(&connection->base, hello);
}

static struct ferry_connection *create(struct ferry_verbs_rail *rail, const struct ferry_qp_plan *plan,
                                       const struct ferry_address *packed,
                                       const struct ferry_hello_bytes *hello, char *why)
{
    struct ferry_verbs_address remote;
    if (!ferry_address_unpack(packed, &remote, why) || !ferry_address_reach(&rail->address, &remote, why)) {
        errno = EHOSTUNREACH;
        return NULL;
    }
    if (!rail->base.is_up) {
        ferry_because(why, "the port is down");
        errno = ENETDOWN;
        return NULL;
    }
    struct ferry_connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        ferry_because(why, "out of memory");
        errno = ENOMEM;
        return NULL;
    }
    connection->base = (struct ferry_qp){
        .post_send = rail->adapter->context->ops.post_send,
        .post_receive = rail->adapter->context->ops.post_recv,
        .has_atomics = rail->address.flags & remote.flags & FERRY_HAS_ATOMICS,
        .remote_srq = remote.srq_number,
        .largest_piece = FERRY_MIN(rail->address.largest_piece, remote.largest_piece),
        .owner = plan->owner,
    };
    connection->rail = rail;
    connection->remote = remote;
    connection->hello = *hello;
    connection->receive_depth = rail->base.shared ? 0 : plan->receive_depth;
    connection->timer.fire = on_timer;
    ferry_list_init(&connection->timer.link);
    rail->handshakes++;
    return connection;
}

/* Silence to udcm may mean a busy peer, a dead one or a cut path. rdmacm can tell them apart. */
static unsigned manager_for(const struct ferry_verbs_rail *rail, const struct ferry_verbs_address *remote)
{
    if (rail->address.managers & remote->managers & FERRY_RDMACM &&
        ferry_table_find(&rail->unanswered, remote->identity) &&
        ferry_address_shares_ip_subnet(&rail->address, remote))
        return FERRY_RDMACM;
    return ferry_address_manager(&rail->address, remote);
}

struct ferry_qp *ferry_connection_dial(struct ferry_rail *base, const struct ferry_qp_plan *plan,
                                       const struct ferry_address *remote,
                                       const struct ferry_hello_bytes *hello, char *why)
{
    struct ferry_connection *connection = create(ferry_verbs_rail_of(base), plan, remote, hello, why);
    if (!connection)
        return NULL;
    connection->is_caller = true;
    connection->state = FERRY_CALLING;
    connection->manager = ferry_manager_of(manager_for(connection->rail, &connection->remote));
    connection->manager->dial(connection);
    return &connection->base;
}

struct ferry_qp *ferry_connection_accept(struct ferry_rail *base, void *request,
                                         const struct ferry_qp_plan *plan, const struct ferry_address *remote,
                                         const struct ferry_hello_bytes *hello, char *why)
{
    struct ferry_call *call = request;
    struct ferry_connection *connection = create(ferry_verbs_rail_of(base), plan, remote, hello, why);
    if (!connection) {
        int error = errno;
        ferry_connection_refuse(base, request, NULL);
        errno = error;
        return NULL;
    }
    connection->state = FERRY_ANSWERING;
    connection->manager = call->manager;
    connection->manager->accept(connection, call);
    return &connection->base;
}

void ferry_connection_refuse(struct ferry_rail *base, void *request, const struct ferry_hello_bytes *hello)
{
    struct ferry_call *call = request;
    call->manager->refuse(ferry_verbs_rail_of(base), call, hello);
}

void ferry_connection_heard(struct ferry_qp *qp)
{
    struct ferry_connection *connection = connection_of(qp);
    if (connection->state != FERRY_ANSWERING || connection->was_heard)
        return;
    connection->was_heard = true;
    ferry_timer_start(&connection->rail->timers, &connection->timer, 0);
}

void ferry_connection_fence(struct ferry_qp *qp)
{
    struct ferry_connection *connection = connection_of(qp);
    if (connection->is_fenced)
        return;
    connection->is_fenced = true;
    connection->rail->completions.draining++;
    enter(connection, FERRY_ENDED);
    connection->manager->hang_up(connection);
    ferry_queue_pair_stop(connection);
}

bool ferry_connection_is_drained(struct ferry_qp *qp)
{
    return !connection_of(qp)->may_hold_receives;
}

void ferry_connection_destroy(struct ferry_qp *qp)
{
    struct ferry_connection *connection = connection_of(qp);
    ferry_connection_fence(qp);
    connection->rail->completions.draining--;
    ferry_completions_sweep(&connection->rail->completions);
    connection->manager->destroy(connection);
}

void ferry_connection_free(struct ferry_connection *connection)
{
    ferry_queue_pair_destroy(connection);
    free(connection);
}
