/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding, opening and querying devices. */
#include <endian.h>
#include <string.h>

#include "test/model/fabric/objects.h"

static struct fabric_adapter *adapter_of(struct ibv_device *device)
{
    return FABRIC_OWNER(device, struct fabric_adapter, device);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct fabric_host *host = fabric_world.current->host;

    if (fabric_call_fails(__func__))
        return fabric_refuse(ENOMEM);
    struct ibv_device **list = fabric_alloc((host->adapter_count + 1) * sizeof(struct ibv_device *));

    for (unsigned i = 0; i < host->adapter_count; i++)
        list[i] = &host->adapters[i]->device;
    if (num_devices)
        *num_devices = (int)host->adapter_count;
    fabric_world.current->held[FABRIC_DEVICE_LIST]++;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    fabric_world.current->held[FABRIC_DEVICE_LIST]--;
    fabric_free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    return htobe64(UINT64_C(0x020000fffe000000) | adapter_of(device)->ports[0].id);
}

static int query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *attr, size_t size)
{
    struct fabric_adapter *adapter = fabric_context(context)->adapter;
    const struct fabric_port *port = fabric_adapter_port(adapter, number);
    enum fabric_wire wire = adapter->profile->wire;

    if (!port || size < sizeof(*attr))
        return EINVAL;
    if (fabric_call_fails("ibv_query_port"))
        return errno = EIO;
    *attr = (struct ibv_port_attr){
        .state = port->down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .phys_state = port->down ? 3 : 5,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = adapter->spec.mtu,
        .gid_tbl_len = wire == FABRIC_IWARP ? 1 : FABRIC_GID_TABLE,
        .max_msg_sz = adapter->profile->max_message,
        .pkey_tbl_len = wire == FABRIC_INFINIBAND ? FABRIC_PKEY_TABLE : wire != FABRIC_IWARP,
        .lid = fabric_port_lid(port),
        .lmc = wire == FABRIC_INFINIBAND ? FABRIC_LMC : 0,
        .active_width = adapter->spec.one_lane ? 1 : 2, /* 1x or 4x */
        .active_speed = 32,                             /* 25 Gb/s a lane */
        .link_layer = wire == FABRIC_INFINIBAND ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
    };
    if (wire == FABRIC_DATAGRAMS_ONLY)
        attr->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
    return 0;
}

/* The header's inline function falls back on this one, but never gets that far. */
int(ibv_query_port)(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr)
{
    return query_port(context, port_num, (struct ibv_port_attr *)port_attr, sizeof(struct ibv_port_attr));
}

static void fill_operations(struct verbs_context *verbs, const struct fabric_profile *profile)
{
    verbs->sz = sizeof(*verbs);
    verbs->query_port = query_port;
    verbs->create_qp_ex = fabric_create_qp_ex;
    if (profile->xrc) {
        verbs->open_xrcd = fabric_open_xrcd;
        verbs->close_xrcd = fabric_close_xrcd;
        verbs->create_srq_ex = fabric_create_srq_ex;
        verbs->get_srq_num = fabric_get_srq_num;
        verbs->open_qp = fabric_open_qp;
    }
    verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED; /* NOLINT(performance-no-int-to-ptr) */
    verbs->context.ops = (struct ibv_context_ops){
        .poll_cq = fabric_poll_cq,
        .req_notify_cq = fabric_req_notify_cq,
        .post_send = fabric_post_send,
        .post_recv = fabric_post_recv,
        .post_srq_recv = fabric_post_srq_recv,
    };
}

struct ibv_context *fabric_context_open(struct fabric_process *process, struct fabric_adapter *adapter)
{
    struct fabric_context *context = fabric_alloc(sizeof(*context));
    struct ibv_context *ibv = &context->verbs.context;

    context->process = process;
    context->adapter = adapter;
    context->descriptor = fabric_descriptor_open(process);
    TAILQ_INIT(&context->events);
    LIST_INSERT_HEAD(&adapter->contexts, context, link);
    fill_operations(&context->verbs, adapter->profile);
    ibv->device = &adapter->device;
    ibv->cmd_fd = -1;
    ibv->async_fd = context->descriptor.fd;
    ibv->num_comp_vectors = 1;
    return ibv;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (fabric_call_fails(__func__))
        return fabric_refuse(ENOMEM);
    fabric_world.current->held[FABRIC_CONTEXT]++;
    return fabric_context_open(fabric_world.current, adapter_of(device));
}

int ibv_close_device(struct ibv_context *context)
{
    struct fabric_context *own = fabric_context(context);

    if (own->users || own->process->cm_contexts[own->adapter->index] == context) {
        errno = fabric_still_used(context, __func__);
        return -1;
    }
    fabric_forget_events(own, NULL, __func__);
    own->process->held[FABRIC_CONTEXT]--;
    LIST_REMOVE(own, link);
    fabric_free(own);
    return 0;
}

void *fabric_object_create(struct ibv_context *context, enum fabric_kind kind, size_t size)
{
    fabric_context(context)->users++;
    fabric_process_of(context)->held[kind]++;
    return fabric_alloc(size);
}

void fabric_object_release(struct ibv_context *context, enum fabric_kind kind)
{
    fabric_context(context)->users--;
    fabric_process_of(context)->held[kind]--;
}

int fabric_object_destroy(struct ibv_context *context, enum fabric_kind kind, void *object, const char *call)
{
    fabric_object_release(context, kind);
    fabric_free(object);
    return fabric_call_fails(call) ? EIO : 0;
}

int fabric_still_used(struct ibv_context *context, const char *call)
{
    fabric_breach(fabric_process_of(context), FABRIC_RULE_TEARDOWN_ORDER, "%s", call);
    return EBUSY;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    const struct fabric_profile *profile = fabric_profile_of(context);

    if (fabric_call_fails(__func__))
        return errno = EIO;
    *device_attr = (struct ibv_device_attr){
        .fw_ver = "model",
        .node_guid = ibv_get_device_guid(context->device),
        .sys_image_guid = ibv_get_device_guid(context->device),
        .max_mr_size = UINT64_MAX,
        .page_size_cap = FABRIC_PAGE,
        .vendor_id = profile->vendor,
        .vendor_part_id = profile->part,
        .max_qp = 1 << 17,
        .max_qp_wr = (int)profile->max_requests,
        .device_cap_flags =
            (profile->xrc ? IBV_DEVICE_XRC : 0U) | (profile->srq_resize ? IBV_DEVICE_SRQ_RESIZE : 0U),
        .max_sge = (int)profile->max_sge,
        .max_sge_rd = (int)profile->max_read_sge,
        .max_cq = 1 << 16,
        .max_cqe = (int)profile->max_cqe,
        .max_mr = 1 << 20,
        .max_pd = 1 << 15,
        .max_qp_rd_atom = profile->read_depth,
        .max_qp_init_rd_atom = profile->read_depth,
        .max_res_rd_atom = profile->read_depth << 17,
        .atomic_cap = profile->atomics,
        .max_ah = profile->wire == FABRIC_IWARP ? 0 : 1 << 20,
        .max_srq = profile->srq ? 1 << 16 : 0,
        .max_srq_wr = profile->srq ? (int)profile->max_requests - 1 : 0,
        .max_srq_sge = profile->srq,
        .max_pkeys = FABRIC_PKEY_TABLE,
        .phys_port_cnt = (uint8_t)fabric_context(context)->adapter->spec.ports,
    };
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    const struct fabric_port *port = fabric_adapter_port(fabric_context(context)->adapter, port_num);

    if (!port || flags || gid_index >= FABRIC_GID_TABLE || entry_size < sizeof(*entry))
        return EINVAL;
    if (fabric_call_fails("ibv_query_gid_ex"))
        return errno = EIO;
    if (fabric_port_gid(port, gid_index, entry))
        return 0;
    memset(entry, 0, sizeof(*entry));
    return ENODATA;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    struct ibv_gid_entry entry;
    int error = ibv_query_gid_ex(context, port_num, (uint32_t)index, &entry, 0);

    if (error && error != ENODATA)
        return -1;
    *gid = entry.gid;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    const struct fabric_port *port = fabric_adapter_port(fabric_context(context)->adapter, port_num);

    if (!port || index >= FABRIC_PKEY_TABLE || fabric_profile_of(context)->wire == FABRIC_IWARP ||
        fabric_call_fails(__func__)) {
        errno = EINVAL;
        return -1;
    }
    *pkey = htobe16(fabric_port_pkey(port, (unsigned)index));
    return 0;
}

int ibv_fork_init(void)
{
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}
