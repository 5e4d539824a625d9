/* SPDX-License-Identifier: BSD-3-Clause */
/* A write that had left before its queue pair failed may still land, for as long as the other end is open. */
#include "test/model/fabric/objects.h"

#define LONGEST_DELAY (2 * FABRIC_SECOND)

struct straggler {
    struct fabric_timer timer;
    struct fabric_process *sender;
    struct fabric_adapter *adapter;
    uint64_t responder_serial;
    uint32_t qpn;
    struct fabric_request write;
};

static void land(struct fabric_timer *timer)
{
    struct straggler *straggler = FABRIC_OWNER(timer, struct straggler, timer);
    struct fabric_qp *responder = fabric_qp_find(straggler->adapter, straggler->qpn);
    struct fabric_request *write = &straggler->write;
    struct ibv_sge range = {write->remote_address, write->size, write->rkey};

    if (responder && responder->serial == straggler->responder_serial && fabric_qp_receives(responder)) {
        if (fabric_remote_access(straggler->adapter, NULL, range, IBV_ACCESS_REMOTE_WRITE))
            fabric_place_later(responder, write);
        else
            fabric_breach(straggler->sender, FABRIC_RULE_REMOTE_KEY,
                          "a write of a failed connection came late");
    }
    fabric_free(write->payload);
    fabric_free(straggler);
}

void fabric_leave_straggler(struct fabric_qp *qp)
{
    struct fabric_request *write = qp->to_execute;

    if (!write || write->opcode != IBV_WR_RDMA_WRITE || !write->size || write->fenced || !qp->path.to)
        return;
    const struct fabric_qp *responder = fabric_qp_find(qp->path.to->adapter, qp->peer_qpn);

    if (!responder || responder->peer_qpn != qp->ibv.qp_num || responder->receive_psn != qp->send_psn)
        return;
    if (!write->payload && !fabric_request_intact(qp, write))
        return;
    if (!write->payload)
        fabric_request_read_buffers(write);
    struct straggler *straggler = fabric_alloc(sizeof(*straggler));

    *straggler = (struct straggler){{.fire = land},    qp->process,  responder->adapter,
                                    responder->serial, qp->peer_qpn, *write};
    write->payload = NULL;
    fabric_timer_start(&straggler->timer, fabric_random(LONGEST_DELAY >> fabric_random(12)));
}
