/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles and unreliable datagrams. */
#include <string.h>

#include "test/model/fabric/objects.h"

#define GRH_SIZE 40U
#define IPV4_SOURCE 32 /* in the space of the GRH, whose second half an IPv4 header fills */
#define IPV4_VERSION 20

struct datagram {
    struct fabric_timer timer;
    struct fabric_port *from;
    struct fabric_path path;
    struct ibv_wc wc;
    uint32_t qpn, qkey, size;
    uint16_t pkey;
    uint8_t bytes[];
};

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct fabric_context *context = fabric_context(pd->context);
    struct fabric_path path;

    if (context->adapter->profile->wire == FABRIC_IWARP)
        return fabric_refuse(EOPNOTSUPP);
    if (fabric_call_fails(__func__))
        return fabric_refuse(ENOMEM);
    int error = fabric_path_resolve(context->process, fabric_adapter_port(context->adapter, attr->port_num),
                                    attr, &path);

    if (error)
        return fabric_refuse(error);
    struct fabric_ah *ah = fabric_object_create(pd->context, FABRIC_AH, sizeof(*ah));

    ah->ibv = (struct ibv_ah){.context = pd->context, .pd = pd};
    ah->path = path;
    ((struct fabric_pd *)pd)->users++;
    fabric_world.counts.address_handles++;
    return &ah->ibv;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    const struct fabric_ah *own = (struct fabric_ah *)ah;
    const struct fabric_qp *qp = fabric_qp_find(fabric_context(ah->context)->adapter, own->last_qpn);

    if (qp && qp->serial == own->last_qp_serial && qp->state == IBV_QPS_RTS && qp->retired < own->last_post)
        fabric_breach(qp->process, FABRIC_RULE_AH_LIFETIME, "%s", __func__);
    ((struct fabric_pd *)ah->pd)->users--;
    return fabric_object_destroy(ah->context, FABRIC_AH, ah, __func__);
}

static void write_route_header(const struct fabric_port *from, const struct fabric_path *path, uint8_t *bytes)
{
    struct ibv_gid_entry source;
    struct ibv_grh grh = {.next_hdr = 0x1b, .hop_limit = 64};

    memset(bytes, 0xa5, GRH_SIZE);
    if (!path->global || !fabric_port_gid(from, path->gid_index, &source))
        return;
    if (source.gid_type == IBV_GID_TYPE_ROCE_V2 && source.gid.raw[0] == 0) {
        bytes[IPV4_VERSION] = 0x45;
        memcpy(bytes + IPV4_SOURCE, &source.gid.raw[12], 4);
        return;
    }
    grh.sgid = source.gid;
    if (source.gid_type == IBV_GID_TYPE_ROCE_V2)
        grh.next_hdr = IPPROTO_UDP;
    memcpy(bytes, &grh, GRH_SIZE);
    bytes[0] = 0x60;
}

/* The local GID of the same version and family as the sender's. */
static int matching_gid(const struct fabric_port *port, const union ibv_gid *remote, bool version_2)
{
    struct ibv_gid_entry entry;

    for (uint32_t index = 0; index < FABRIC_GID_TABLE; index++)
        if (fabric_port_gid(port, index, &entry) && (entry.gid_type == IBV_GID_TYPE_ROCE_V2) == version_2 &&
            entry.gid.raw[0] == remote->raw[0])
            return (int)index;
    return -1;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc, struct ibv_grh *grh,
                        struct ibv_ah_attr *ah_attr)
{
    const uint8_t *bytes = (const uint8_t *)grh;

    *ah_attr = (struct ibv_ah_attr){.dlid = wc->slid, .sl = wc->sl, .port_num = port_num};
    if (!(wc->wc_flags & IBV_WC_GRH))
        return 0;
    bool ipv4 = bytes[0] != 0x60;

    ah_attr->is_global = 1;
    ah_attr->grh.hop_limit = 0xff;
    if (ipv4) {
        memset(&ah_attr->grh.dgid.raw[10], 0xff, 2);
        memcpy(&ah_attr->grh.dgid.raw[12], bytes + IPV4_SOURCE, 4);
    } else {
        memcpy(&ah_attr->grh.dgid, bytes + offsetof(struct ibv_grh, sgid), sizeof(union ibv_gid));
    }
    int index =
        matching_gid(fabric_adapter_port(fabric_context(context)->adapter, port_num), &ah_attr->grh.dgid,
                     ipv4 || bytes[offsetof(struct ibv_grh, next_hdr)] == IPPROTO_UDP);

    ah_attr->grh.sgid_index = (uint8_t)index;
    return index < 0 ? -1 : 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    struct ibv_ah_attr attr;

    return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr) ? NULL : ibv_create_ah(pd, &attr);
}

static bool accepts(const struct fabric_qp *qp, const struct datagram *datagram)
{
    return qp && qp->ibv.qp_type == IBV_QPT_UD && fabric_qp_receives(qp) && qp->port == datagram->path.to &&
           qp->qkey == datagram->qkey &&
           !((fabric_port_pkey(qp->port, qp->pkey_index) ^ datagram->pkey) & 0x7fff) &&
           fabric_has_receive(qp, (struct fabric_srq *)qp->ibv.srq);
}

static void arrive(struct fabric_timer *timer)
{
    struct datagram *datagram = FABRIC_OWNER(timer, struct datagram, timer);
    struct fabric_qp *qp = fabric_qp_find(datagram->path.to->adapter, datagram->qpn);

    if (fabric_ports_linked(datagram->from, datagram->path.to) && accepts(qp, datagram)) {
        fabric_tap(FABRIC_DATAGRAM, qp->process, datagram->bytes + GRH_SIZE, &datagram->size);
        datagram->wc.byte_len = GRH_SIZE + datagram->size;
        fabric_consume_receive(qp, (struct fabric_srq *)qp->ibv.srq, datagram->bytes, datagram->wc);
    }
    fabric_free(datagram);
}

void fabric_datagram_send(struct fabric_qp *qp, const struct fabric_request *request)
{
    uint64_t delays[2];
    unsigned flags =
        (request->path.global ? IBV_WC_GRH : 0U) | (request->opcode == IBV_WR_SEND ? 0U : IBV_WC_WITH_IMM);

    fabric_world.counts.datagrams++;
    if (!fabric_ports_linked(qp->port, request->path.to))
        return;
    for (unsigned copies = fabric_message_copies(delays); copies--;) {
        struct datagram *datagram = fabric_alloc(sizeof(*datagram) + GRH_SIZE + request->size);

        *datagram = (struct datagram){
            .timer.fire = arrive,
            .from = qp->port,
            .path = request->path,
            .wc = {.opcode = IBV_WC_RECV,
                   .imm_data = request->immediate,
                   .src_qp = qp->ibv.qp_num,
                   .wc_flags = flags,
                   .slid = fabric_port_lid(qp->port)},
            .qpn = request->remote_number,
            .qkey = request->qkey,
            .size = request->size,
            .pkey = fabric_port_pkey(qp->port, qp->pkey_index),
        };
        write_route_header(qp->port, &request->path, datagram->bytes);
        memcpy(datagram->bytes + GRH_SIZE, request->payload, request->size);
        fabric_timer_start(&datagram->timer, delays[copies]);
    }
}
