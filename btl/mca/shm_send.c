/* SPDX-License-Identifier: BSD-3-Clause */
/* The same-host module's descriptors and sends. */
#include "btl/mca/shm_internal.h"

#include "btl/shm/send.h"

enum { SMALL_CAPACITY = 320, MOST_SMALL_SPARES = 256 };

/* In private memory: a descriptor may be freed unsent, so it cannot hold room in a ring. Its second segment,
 * if any, is the user's own buffer. */
struct frag {
    mca_btl_base_descriptor_t descriptor;
    mca_btl_base_segment_t segments[2];
    struct ferry_shm_message message;
    struct mca_btl_base_endpoint_t *endpoint;
    bool is_small;
    _Alignas(16) char bytes[];
};

static struct ferry_shm *const shm = &ferry_shm_module.shm;

static struct frag *frag_of(mca_btl_base_descriptor_t *descriptor)
{
    return FERRY_CONTAINER(descriptor, struct frag, descriptor);
}

static mca_btl_base_descriptor_t *allocate(FERRY_UNUSED mca_btl_base_module_t *module,
                                           FERRY_UNUSED struct mca_btl_base_endpoint_t *endpoint,
                                           FERRY_UNUSED uint8_t order, size_t size, uint32_t flags)
{
    if (size > FERRY_SHM_MAX_LENGTH)
        return NULL;
    bool is_small = size <= SMALL_CAPACITY;
    ferry_shm_lock(shm);
    struct frag *frag = is_small ? ferry_shm_spares_take(&ferry_shm_module.small_frags) : NULL;
    ferry_shm_unlock(shm);
    if (!frag)
        frag = malloc(sizeof *frag + FERRY_MAX(size, (size_t)SMALL_CAPACITY));
    if (!frag)
        return NULL;
    frag->is_small = is_small;
    frag->segments[0] = (mca_btl_base_segment_t){.seg_addr.pval = frag->bytes, .seg_len = size};
    frag->segments[1] = (mca_btl_base_segment_t){.seg_len = 0};
    frag->descriptor.des_segments = frag->segments;
    frag->descriptor.des_segment_count = 1;
    frag->descriptor.des_cbfunc = NULL;
    frag->descriptor.des_flags = flags;
    frag->descriptor.order = MCA_BTL_NO_ORDER;
    return &frag->descriptor;
}

static int release(FERRY_UNUSED mca_btl_base_module_t *module, mca_btl_base_descriptor_t *descriptor)
{
    struct frag *frag = frag_of(descriptor);
    ferry_shm_lock(shm);
    if (frag->is_small)
        ferry_shm_spares_keep(&ferry_shm_module.small_frags, frag, MOST_SMALL_SPARES);
    else
        free(frag);
    ferry_shm_unlock(shm);
    return OPAL_SUCCESS;
}

static mca_btl_base_descriptor_t *prepare(mca_btl_base_module_t *module,
                                          struct mca_btl_base_endpoint_t *endpoint,
                                          struct opal_convertor_t *convertor, uint8_t order, size_t reserve,
                                          size_t *size, uint32_t flags)
{
    if (reserve > FERRY_SHM_MAX_LENGTH)
        return NULL;
    *size = FERRY_MIN(*size, FERRY_SHM_MAX_LENGTH - reserve);
    bool is_in_place = *size && ferry_host_is_plain(convertor);
    mca_btl_base_descriptor_t *descriptor =
        allocate(module, endpoint, order, reserve + (is_in_place ? 0 : *size), flags);
    if (!descriptor)
        return NULL;
    struct frag *frag = frag_of(descriptor);
    if (is_in_place) {
        /* Given no buffer, a convertor says where its bytes are. */
        struct iovec piece = {.iov_base = NULL, .iov_len = *size};
        uint32_t pieces = 1;
        opal_convertor_pack(convertor, &piece, &pieces, size);
        frag->segments[1] = (mca_btl_base_segment_t){.seg_addr.pval = piece.iov_base, .seg_len = *size};
        descriptor->des_segment_count = 2;
    } else if (*size) {
        *size = ferry_host_pack(convertor, frag->bytes + reserve, *size);
        frag->segments[0].seg_len = reserve + *size;
    }
    return descriptor;
}

static void end_send(struct ferry_shm_task *task)
{
    struct frag *frag = FERRY_CONTAINER(task, struct frag, message.task);
    mca_btl_base_descriptor_t *descriptor = &frag->descriptor;
    bool is_ours = descriptor->des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP;
    if (descriptor->des_cbfunc)
        descriptor->des_cbfunc(&ferry_shm_module.super, frag->endpoint, descriptor,
                               task->failed ? OPAL_ERR_UNREACH : OPAL_SUCCESS);
    if (is_ours)
        release(NULL, descriptor);
}

/* Returns 1 if the message has gone and there will be no callback. */
static int send_descriptor(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                           mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    struct frag *frag = frag_of(descriptor);
    uint32_t flags = descriptor->des_flags;
    frag->endpoint = endpoint;
    frag->message = (struct ferry_shm_message){.task.done = end_send,
                                               .head = frag->segments[0].seg_addr.pval,
                                               .head_length = (size_t)frag->segments[0].seg_len,
                                               .body = frag->segments[1].seg_addr.pval,
                                               .body_length = (size_t)frag->segments[1].seg_len,
                                               .tag = tag};
    ferry_shm_lock(shm);
    bool has_gone = ferry_shm_send(ferry_shm_peer_at(endpoint), &frag->message);
    if (has_gone && (flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK)) {
        ferry_shm_defer(shm, &frag->message.task);
        has_gone = false;
    }
    ferry_shm_unlock(shm);
    if (has_gone && (flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP))
        release(module, descriptor);
    return has_gone;
}

FERRY_INLINE void publish(struct ferry_shm_peer *peer, struct ferry_shm_record *record, uint8_t tag,
                          size_t length)
{
    ferry_shm_outlet_publish(&peer->outlet, record, FERRY_SHM_MESSAGE, tag, length);
    ferry_shm_count_message(shm, length);
    ferry_shm_wake(peer);
}

static void pack_into(struct ferry_shm_record *record, struct opal_convertor_t *convertor, const char *header,
                      size_t header_size, size_t payload_size)
{
    bool is_plain = payload_size && ferry_host_is_plain(convertor);
    if (payload_size && !is_plain)
        ferry_host_pack(convertor, ferry_shm_payload(record) + header_size, payload_size);
    ferry_shm_fill(record, header, header_size, is_plain ? ferry_host_position(convertor) : NULL,
                   is_plain ? payload_size : 0);
}

static FERRY_NOINLINE int send_any_at_once(mca_btl_base_module_t *module,
                                           struct mca_btl_base_endpoint_t *endpoint,
                                           struct opal_convertor_t *convertor, void *header,
                                           size_t header_size, size_t payload_size, uint8_t order,
                                           uint32_t flags, mca_btl_base_tag_t tag,
                                           mca_btl_base_descriptor_t **descriptor)
{
    struct ferry_shm_peer *peer = ferry_shm_peer_at(endpoint);
    size_t length = header_size + payload_size;
    ferry_shm_lock(shm);
    struct ferry_shm_record *record = length <= FERRY_SHM_MAX_LENGTH ? ferry_shm_reserve(peer, length) : NULL;
    if (ferry_likely(record)) {
        pack_into(record, convertor, header, header_size, payload_size);
        publish(peer, record, tag, length);
    }
    ferry_shm_unlock(shm);
    if (ferry_likely(record))
        return OPAL_SUCCESS;
    if (descriptor)
        *descriptor = allocate(module, endpoint, order, length, flags);
    return OPAL_ERR_OUT_OF_RESOURCE;
}

/* A message of one line, to a ring with room, needs no call. */
static int send_at_once(mca_btl_base_module_t *module, struct mca_btl_base_endpoint_t *endpoint,
                        struct opal_convertor_t *convertor, void *header, size_t header_size,
                        size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                        mca_btl_base_descriptor_t **descriptor)
{
    struct ferry_shm_peer *peer = ferry_shm_peer_at(endpoint);
    size_t length = header_size + payload_size;
    if (ferry_host_is_threaded() || length > FERRY_SHM_FIRST_LINE ||
        !ferry_shm_outlet_has_room(&peer->outlet, length) ||
        (payload_size && !ferry_host_is_plain(convertor)))
        return send_any_at_once(module, endpoint, convertor, header, header_size, payload_size, order, flags,
                                tag, descriptor);
    struct ferry_shm_record *record = ferry_shm_outlet_begin(&peer->outlet, length);
    const char *payload = payload_size ? ferry_host_position(convertor) : NULL;
    ferry_shm_copy_short(ferry_shm_payload(record), header, header_size);
    ferry_shm_copy_short(ferry_shm_payload(record) + header_size, payload, payload_size);
    publish(peer, record, tag, length);
    return OPAL_SUCCESS;
}

void ferry_shm_module_offer_sends(mca_btl_base_module_t *module)
{
    module->btl_flags |= MCA_BTL_FLAGS_SEND;
    module->btl_alloc = allocate;
    module->btl_free = release;
    module->btl_prepare_src = prepare;
    module->btl_send = send_descriptor;
    module->btl_sendi = send_at_once;
}
