/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/rdma_messages.h"

#include "btl/mca/record.h"
#include "btl/rdma/send.h"
#include "opal/host/log.h"

struct descriptor {
    mca_btl_base_descriptor_t super;
    mca_btl_base_segment_t segment;
    struct ferry_peer *peer;
};

const size_t ferry_rdma_descriptor_size = sizeof(struct descriptor);

static struct ferry_frag *frag_of(mca_btl_base_descriptor_t *descriptor)
{
    return (struct ferry_frag *)(void *)descriptor - 1;
}

static FERRY_NOINLINE void deliver_carefully(struct ferry_peer *peer, uint8_t tag, void *data, size_t length)
{
    char name[FERRY_WHY_SIZE];
    if (ferry_rdma_module_is_leaving())
        return;
    if (!ferry_host_takes_tag(tag)) {
        ferry_record_name_peer(peer->id, name, sizeof name);
        ferry_log(
            &ferry_host_log, FERRY_NOTICE,
            "%s sends messages with tag %u, which nothing here takes: give all ranks the same pml and osc",
            name, tag);
        return;
    }
    ferry_rdma_unlock();
    ferry_host_deliver(&ferry_rdma_module.super, peer, tag, data, length);
    ferry_rdma_lock();
}

void ferry_rdma_deliver(struct ferry_peer *peer, uint8_t tag, void *data, size_t length)
{
    if (ferry_unlikely(tag >= ferry_rdma_module.tag_limit || ferry_host_is_threaded() ||
                       !mca_btl_base_active_message_trigger[tag].cbfunc))
        deliver_carefully(peer, tag, data, length);
    else
        ferry_host_deliver(&ferry_rdma_module.super, peer, tag, data, length);
}

static size_t largest_message(const mca_btl_base_module_t *module)
{
    return FERRY_MAX(module->btl_eager_limit, module->btl_max_send_size);
}

static mca_btl_base_descriptor_t *allocate(mca_btl_base_module_t *module,
                                           FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint,
                                           FERRY_UNUSED uint8_t order, size_t size, uint32_t flags)
{
    if (size > largest_message(module))
        return NULL;
    ferry_rdma_lock();
    struct ferry_frag *frag = ferry_rdma_alloc(ferry_rdma_module.engine, size);
    ferry_rdma_unlock();
    if (!frag)
        return NULL;
    struct descriptor *descriptor = ferry_frag_extra(frag);
    descriptor->segment =
        (mca_btl_base_segment_t){.seg_addr.pval = ferry_frag_payload(frag), .seg_len = size};
    descriptor->super.des_segments = &descriptor->segment;
    descriptor->super.des_segment_count = 1;
    descriptor->super.des_cbfunc = NULL;
    descriptor->super.des_flags = flags;
    descriptor->super.order = MCA_BTL_NO_ORDER;
    return &descriptor->super;
}

static int release(FERRY_UNUSED mca_btl_base_module_t *module, mca_btl_base_descriptor_t *descriptor)
{
    ferry_rdma_lock();
    ferry_rdma_free(frag_of(descriptor));
    ferry_rdma_unlock();
    return OPAL_SUCCESS;
}

static mca_btl_base_descriptor_t *prepare(mca_btl_base_module_t *module,
                                          struct mca_btl_base_endpoint_t *endpoint,
                                          opal_convertor_t *convertor, uint8_t order, size_t reserve,
                                          size_t *size, uint32_t flags)
{
    if (reserve > largest_message(module))
        return NULL;
    size_t most = FERRY_MIN(*size, largest_message(module) - reserve);
    mca_btl_base_descriptor_t *descriptor = allocate(module, endpoint, order, reserve + most, flags);
    if (!descriptor)
        return NULL;
    *size = most ? ferry_host_pack(convertor, (char *)descriptor->des_segments->seg_addr.pval + reserve, most)
                 : 0;
    descriptor->des_segments->seg_len = reserve + *size;
    return descriptor;
}

static void on_sent(struct ferry_task *task)
{
    struct ferry_frag *frag = FERRY_CONTAINER(task, struct ferry_frag, task);
    struct descriptor *descriptor = ferry_frag_extra(frag);
    bool is_ours = descriptor->super.des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP;
    if (descriptor->super.des_cbfunc && !ferry_rdma_module_is_leaving()) {
        ferry_rdma_unlock();
        descriptor->super.des_cbfunc(&ferry_rdma_module.super,
                                     (struct mca_btl_base_endpoint_t *)descriptor->peer, &descriptor->super,
                                     task->failed ? OPAL_ERR_UNREACH : OPAL_SUCCESS);
        ferry_rdma_lock();
    }
    if (is_ours)
        ferry_rdma_free(frag);
}

static void on_copy_sent(struct ferry_task *task)
{
    ferry_rdma_free(FERRY_CONTAINER(task, struct ferry_frag, task));
}

/* A caller that keeps its descriptor may fill it and send it again, while the engine keeps what it sent for a
 * replay. */
static bool send_copy(struct ferry_peer *peer, const struct ferry_frag *frag, uint8_t tag, size_t length)
{
    struct ferry_frag *copy = ferry_rdma_alloc(peer->engine, length);
    if (!copy)
        return false;
    memcpy(ferry_frag_payload(copy), ferry_frag_payload(frag), length);
    copy->task.done = on_copy_sent;
    if (ferry_rdma_send(peer, copy, tag, length))
        ferry_rdma_free(copy);
    return true;
}

/* ob1 gives priority to all but the body of a long message. */
static bool send_owned(struct descriptor *descriptor, uint8_t tag, size_t length)
{
    struct ferry_frag *frag = frag_of(&descriptor->super);
    return descriptor->super.des_flags & MCA_BTL_DES_FLAGS_PRIORITY
               ? ferry_rdma_send(descriptor->peer, frag, tag, length)
               : ferry_rdma_send_bulk(descriptor->peer, frag, tag, length);
}

/* Open MPI's convention: 1 means that it has gone and no callback follows, and 0 that one does. */
static int send_locked(struct descriptor *descriptor, uint8_t tag)
{
    struct ferry_frag *frag = frag_of(&descriptor->super);
    uint32_t flags = descriptor->super.des_flags;
    size_t length = descriptor->segment.seg_len;
    frag->task.done = on_sent;
    frag->task.failed = false;
    if (!(flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP)) {
        if (!send_copy(descriptor->peer, frag, tag, length))
            return OPAL_ERR_OUT_OF_RESOURCE;
    } else if (!send_owned(descriptor, tag, length)) {
        return 0;
    }
    if (flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK) {
        ferry_rdma_defer(ferry_rdma_module.engine, &frag->task);
        return 0;
    }
    if (flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP)
        ferry_rdma_free(frag);
    return 1;
}

static int send_descriptor(FERRY_UNUSED mca_btl_base_module_t *module,
                           struct mca_btl_base_endpoint_t *endpoint, mca_btl_base_descriptor_t *super,
                           mca_btl_base_tag_t tag)
{
    struct descriptor *descriptor = (struct descriptor *)super;
    descriptor->peer = (struct ferry_peer *)endpoint;
    ferry_rdma_lock();
    int status = send_locked(descriptor, tag);
    ferry_rdma_unlock();
    return status;
}

static bool send_packed(struct ferry_peer *peer, opal_convertor_t *convertor, const void *header,
                        size_t header_size, size_t payload_size, uint8_t tag)
{
    struct ferry_frag *frag = ferry_rdma_reserve(peer, header_size + payload_size);
    if (!frag)
        return false;
    char *to = ferry_frag_payload(frag);
    if (header_size)
        memcpy(to, header, header_size);
    if (payload_size && ferry_host_is_plain(convertor))
        memcpy(to + header_size, ferry_host_position(convertor), payload_size);
    else if (payload_size)
        payload_size = ferry_host_pack(convertor, to + header_size, payload_size);
    ferry_rdma_commit(peer, frag, tag, header_size + payload_size);
    return true;
}

static FERRY_NOINLINE bool send_now(struct ferry_peer *peer, opal_convertor_t *convertor, const void *header,
                                    size_t header_size, size_t payload_size, uint8_t tag)
{
    ferry_rdma_lock();
    bool is_sent = header_size + payload_size <= largest_message(&ferry_rdma_module.super) &&
                   send_packed(peer, convertor, header, header_size, payload_size, tag);
    ferry_rdma_unlock();
    return is_sent;
}

static FERRY_NOINLINE int offer_descriptor(size_t length, uint32_t flags,
                                           mca_btl_base_descriptor_t **descriptor)
{
    if (descriptor)
        *descriptor = allocate(&ferry_rdma_module.super, NULL, MCA_BTL_NO_ORDER, length, flags);
    return OPAL_ERR_OUT_OF_RESOURCE;
}

FERRY_INLINE bool is_one_or_two_words(size_t size)
{
    return size - sizeof(uint64_t) <= sizeof(uint64_t);
}

/* Two moves that may overlap. */
FERRY_INLINE void copy_words(char *to, const char *from, size_t size)
{
    memcpy(to, from, sizeof(uint64_t));
    memcpy(to + size - sizeof(uint64_t), from + size - sizeof(uint64_t), sizeof(uint64_t));
}

static FERRY_NOINLINE int copy_and_commit(struct ferry_channel *channel, struct ferry_frag *frag,
                                          const char *payload, size_t header_size, size_t payload_size,
                                          uint8_t tag)
{
    memcpy((char *)ferry_frag_payload(frag) + header_size, payload, payload_size);
    ferry_channel_send_fast(channel, frag, tag, header_size + payload_size);
    return OPAL_SUCCESS;
}

/* ob1's short messages. Whatever needs a call before the post is left to another function, so this one saves
 * few registers. */
static int send_short(FERRY_UNUSED mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                      opal_convertor_t *convertor, void *header, size_t header_size, size_t payload_size,
                      FERRY_UNUSED uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                      mca_btl_base_descriptor_t **descriptor)
{
    struct ferry_peer *peer = (struct ferry_peer *)endpoint;
    size_t length = header_size + payload_size;
    if (ferry_unlikely(ferry_host_is_threaded() || !is_one_or_two_words(header_size) ||
                       (payload_size && !ferry_host_is_plain(convertor)) ||
                       !ferry_rdma_is_fast(peer, length)))
        return send_now(peer, convertor, header, header_size, payload_size, tag)
                   ? OPAL_SUCCESS
                   : offer_descriptor(length, flags, descriptor);
    struct ferry_channel *channel = peer->channel;
    struct ferry_frag *frag = ferry_rdma_reserve_fast(peer);
    char *to = ferry_frag_payload(frag);
    copy_words(to, header, header_size);
    if (is_one_or_two_words(payload_size))
        copy_words(to + header_size, ferry_host_position(convertor), payload_size);
    else if (payload_size)
        return copy_and_commit(channel, frag, ferry_host_position(convertor), header_size, payload_size, tag);
    ferry_channel_send_fast(channel, frag, tag, length);
    return OPAL_SUCCESS;
}

void ferry_rdma_offer_messages(mca_btl_base_module_t *module)
{
    module->btl_alloc = allocate;
    module->btl_free = release;
    module->btl_prepare_src = prepare;
    module->btl_send = send_descriptor;
    module->btl_sendi = send_short;
}
