/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive queue that a rail's connections share: a plain one, or one in an XRC domain. */
#include "btl/verbs/rail.h"

#include <errno.h>
#include <stdlib.h>

enum { FRUGAL_DEPTH = 127 };

uint32_t ferry_shared_queue_depth(const struct ferry_verbs_rail *rail, const struct ferry_queues *queues)
{
    const struct ibv_device_attr *device = &rail->port.device;
    if (queues->kind == FERRY_QUEUE_PER_PEER || rail->adapter->is_iwarp || device->max_srq < 1 ||
        device->max_srq_wr < 1)
        return 0;
    uint32_t depth = queues->count ? queues->count : FERRY_DEFAULT_SHARED_DEPTH;
    uint32_t most = (uint32_t)FERRY_MIN(device->max_srq_wr, device->max_cqe / 2);
    return FERRY_MIN(depth, rail->is_frugal ? FERRY_MIN(most, FRUGAL_DEPTH) : most);
}

static int open_plain(struct ferry_verbs_rail *rail, uint32_t depth)
{
    struct ibv_srq_init_attr request = {.attr = {.max_wr = depth, .max_sge = 1}};
    ferry_preset_errno();
    rail->base.shared = ibv_create_srq(rail->adapter->pd, &request);
    rail->base.shared_depth = FERRY_MIN(depth, request.attr.max_wr);
    return rail->base.shared ? 0 : errno;
}

static int open_xrc(struct ferry_verbs_rail *rail, const char *folder, uint32_t depth)
{
    int error =
        rail->address.flags & FERRY_SENDS_XRC ? ferry_adapter_open_xrc(rail->adapter, folder) : EOPNOTSUPP;
    if (error)
        return error;
    struct ibv_srq_init_attr_ex request = {.attr = {.max_wr = depth, .max_sge = 1},
                                           .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                        IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                           .srq_type = IBV_SRQT_XRC,
                                           .pd = rail->adapter->pd,
                                           .xrcd = rail->adapter->xrc_domain,
                                           .cq = rail->completions.first->queue};
    ferry_preset_errno();
    struct ibv_srq *queue = ibv_create_srq_ex(rail->adapter->context, &request);
    if (!queue)
        return errno;
    error = ibv_get_srq_num(queue, &rail->address.srq_number);
    if (error) {
        ibv_destroy_srq(queue);
        return error;
    }
    rail->base.shared = queue;
    rail->base.shared_depth = FERRY_MIN(depth, request.attr.max_wr);
    rail->address.flags |= FERRY_RECEIVES_XRC;
    return 0;
}

static void announce_change(const struct ferry_verbs_rail *rail, enum ferry_queue_kind wanted, int error)
{
    const char *cause = rail->adapter->is_iwarp ? "iWARP cannot share them safely" : strerror(abs(error));
    ferry_log(&rail->log, FERRY_NOTICE,
              "%s cannot have the %s queues of btl_ferry_receive_queues (%s), and uses %s queues",
              rail->adapter->domain.name, wanted == FERRY_QUEUE_XRC ? "XRC" : "shared", cause,
              rail->base.shared ? "shared" : "per-peer");
}

int ferry_shared_queue_open(struct ferry_verbs_rail *rail, const struct ferry_verbs_plan *plan,
                            uint32_t depth)
{
    enum ferry_queue_kind wanted = plan->queues.kind;
    int error = EOPNOTSUPP;
    if (depth && wanted == FERRY_QUEUE_XRC)
        error = open_xrc(rail, plan->xrc_folder, depth);
    if (depth && !rail->base.shared) {
        int plain_error = open_plain(rail, depth);
        if (plain_error == ENOMEM && !rail->is_frugal)
            return ENOMEM;
        if (wanted != FERRY_QUEUE_XRC)
            error = plain_error;
    }
    if (error && (wanted == FERRY_QUEUE_SHARED || wanted == FERRY_QUEUE_XRC))
        announce_change(rail, wanted, error);
    if (rail->base.shared)
        rail->base.post_shared = rail->adapter->context->ops.post_srq_recv;
    else
        rail->base.shared_depth = 0;
    return 0;
}

/* The event only hastens what polling does anyway, so a device that refuses loses nothing else. */
void ferry_shared_queue_watch(struct ferry_rail *base, uint32_t limit)
{
    struct ibv_srq_attr attributes = {.srq_limit = limit};
    if (base->shared)
        ibv_modify_srq(base->shared, &attributes, IBV_SRQ_LIMIT);
}
