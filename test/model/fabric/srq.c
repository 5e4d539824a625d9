/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues and XRC domains. */
#include <fcntl.h>
#include <sys/stat.h>

#include "test/model/fabric/objects.h"

#define HARDWARE_ENTRY 32

static struct fabric_srq *create(struct ibv_pd *pd, void *srq_context, struct ibv_srq_attr *attr)
{
    const struct fabric_profile *profile = fabric_profile_of(pd->context);

    if (!profile->srq)
        return fabric_refuse(EOPNOTSUPP);
    if (!attr->max_wr || attr->max_wr >= profile->max_requests || attr->max_sge > 1)
        return fabric_refuse(EINVAL);
    if (fabric_call_fails("ibv_create_srq") ||
        !fabric_charge_ring(pd->context, fabric_ring_bytes(attr->max_wr, HARDWARE_ENTRY)))
        return fabric_refuse(ENOMEM);
    struct fabric_srq *srq = fabric_object_create(pd->context, FABRIC_SRQ, sizeof(*srq));

    srq->ibv = (struct ibv_srq){.context = pd->context, .srq_context = srq_context, .pd = pd};
    srq->queue.depth = attr->max_wr;
    ((struct fabric_pd *)pd)->users++;
    return srq;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    return (struct ibv_srq *)create(pd, srq_init_attr->srq_context, &srq_init_attr->attr);
}

struct ibv_srq *fabric_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
    struct fabric_process *process = fabric_process_of(context);
    uint32_t needed =
        IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;

    if (init->comp_mask != needed || init->srq_type != IBV_SRQT_XRC || !init->pd || !init->xrcd || !init->cq)
        return fabric_refuse(
            fabric_breach(process, FABRIC_RULE_XRC, "an XRC queue needs a PD, a domain and a CQ"));
    if (init->pd->context != context || init->xrcd->context != context || init->cq->context != context)
        return fabric_refuse(fabric_breach(process, FABRIC_RULE_WRONG_CONTEXT, "ibv_create_srq_ex"));
    struct fabric_srq *srq = create(init->pd, init->srq_context, &init->attr);

    if (!srq)
        return NULL;
    srq->xrcd = (struct fabric_xrcd *)init->xrcd;
    srq->xrcd->users++;
    srq->cq = (struct fabric_cq *)init->cq;
    fabric_cq_attach(srq->cq, srq);
    srq->number = fabric_table_add(&fabric_context(context)->adapter->xrc_queues, srq);
    return &srq->ibv;
}

int fabric_get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
    const struct fabric_srq *srq = (struct fabric_srq *)ibv;

    if (!srq->xrcd || fabric_call_fails("ibv_get_srq_num"))
        return EOPNOTSUPP;
    *number = srq->number;
    return 0;
}

uint32_t fabric_shared_receives(const struct ibv_srq *srq)
{
    return ((const struct fabric_srq *)srq)->queue.unpolled;
}

static int resize(struct fabric_srq *srq, uint32_t depth)
{
    struct ibv_context *context = srq->ibv.context;
    const struct fabric_profile *profile = fabric_profile_of(context);

    if (!profile->srq_resize || depth < srq->queue.unpolled || depth >= profile->max_requests)
        return EINVAL;
    if (!fabric_charge_ring(context, fabric_ring_bytes(depth, HARDWARE_ENTRY)))
        return ENOMEM;
    fabric_refund_ring(context, fabric_ring_bytes(srq->queue.depth, HARDWARE_ENTRY));
    srq->queue.depth = depth;
    return 0;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    struct fabric_srq *own = (struct fabric_srq *)srq;

    if (fabric_call_fails(__func__))
        return ENOMEM;
    int error = srq_attr_mask & IBV_SRQ_MAX_WR ? resize(own, srq_attr->max_wr) : 0;

    if (error || !(srq_attr_mask & IBV_SRQ_LIMIT))
        return error;
    if (srq_attr->srq_limit >= own->queue.depth)
        return EINVAL;
    own->limit = srq_attr->srq_limit;
    return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    struct fabric_srq *own = (struct fabric_srq *)srq;
    struct fabric_context *context = fabric_context(srq->context);

    if (own->users)
        return fabric_still_used(srq->context, __func__);
    fabric_forget_events(context, &own->unacked, __func__);
    if (own->xrcd) {
        own->xrcd->users--;
        fabric_cq_detach(own->cq, own);
        fabric_table_remove(&context->adapter->xrc_queues, own->number);
    }
    ((struct fabric_pd *)srq->pd)->users--;
    fabric_refund_ring(srq->context, fabric_ring_bytes(own->queue.depth, HARDWARE_ENTRY));
    fabric_free(own->queue.posted.items);
    return fabric_object_destroy(srq->context, FABRIC_SRQ, srq, __func__);
}

static struct fabric_domain *find_domain(struct fabric_adapter *adapter, const struct stat *file)
{
    struct fabric_domain *domain;

    LIST_FOREACH(domain, &adapter->domains, link)
    if (domain->device == file->st_dev && domain->inode == file->st_ino)
        break;
    return domain;
}

struct ibv_xrcd *fabric_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init)
{
    struct fabric_adapter *adapter = fabric_context(context)->adapter;
    struct stat file = {0};

    if (init->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
        return fabric_refuse(EINVAL);
    if (fabric_call_fails("ibv_open_xrcd"))
        return fabric_refuse(ENOMEM);
    if (init->fd != -1 && fstat(init->fd, &file) != 0)
        return NULL;
    struct fabric_domain *domain = init->fd == -1 ? NULL : find_domain(adapter, &file);

    if (domain ? init->oflags & O_EXCL : !(init->oflags & O_CREAT))
        return fabric_refuse(domain ? EINVAL : EAGAIN);
    if (!domain) {
        domain = fabric_alloc(sizeof(*domain));
        fabric_world.counts.xrc_domains++;
        domain->device = file.st_dev;
        domain->inode = file.st_ino;
        LIST_INSERT_HEAD(&adapter->domains, domain, link);
    }
    struct fabric_xrcd *xrcd = fabric_object_create(context, FABRIC_XRCD, sizeof(*xrcd));

    xrcd->ibv.context = context;
    xrcd->domain = domain;
    domain->handles++;
    return &xrcd->ibv;
}

int fabric_close_xrcd(struct ibv_xrcd *ibv)
{
    struct fabric_xrcd *xrcd = (struct fabric_xrcd *)ibv;

    if (xrcd->users)
        return fabric_still_used(ibv->context, "ibv_close_xrcd");
    if (!--xrcd->domain->handles) {
        LIST_REMOVE(xrcd->domain, link);
        fabric_free(xrcd->domain);
    }
    return fabric_object_destroy(ibv->context, FABRIC_XRCD, xrcd, "ibv_close_xrcd");
}
