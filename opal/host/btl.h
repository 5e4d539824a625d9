/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of the BTL interface that differ between versions of Open MPI, and its convertors. */
#ifndef FERRY_OPAL_HOST_BTL_H
#define FERRY_OPAL_HOST_BTL_H

#include "opal/host/ompi.h"

#include "opal/datatype/opal_convertor.h"
#include "opal/mca/btl/btl.h"

#include <string.h>

#if OPAL_MAJOR_VERSION >= 5
#define FERRY_BTL_REMOTE_COMPLETION MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION
#define FERRY_CONVERTOR_DEVICE CONVERTOR_ACCELERATOR
#else
#define FERRY_BTL_REMOTE_COMPLETION 0
#define FERRY_CONVERTOR_DEVICE CONVERTOR_CUDA
#endif

/* Whether anybody takes messages with this tag. Check a peer's tag before delivering. */
FERRY_INLINE bool ferry_host_takes_tag(uint8_t tag)
{
    return tag < MCA_BTL_TAG_MAX && mca_btl_base_active_message_trigger[tag].cbfunc;
}

FERRY_INLINE void ferry_host_deliver(mca_btl_base_module_t *module, FERRY_UNUSED void *endpoint, uint8_t tag,
                                     void *data, size_t length)
{
    const mca_btl_active_message_callback_t *taker = &mca_btl_base_active_message_trigger[tag];
    mca_btl_base_segment_t segment = {.seg_addr.pval = data, .seg_len = length};
#if OPAL_MAJOR_VERSION >= 5
    mca_btl_base_receive_descriptor_t descriptor = {.endpoint = endpoint,
                                                    .des_segments = &segment,
                                                    .des_segment_count = 1,
                                                    .tag = tag,
                                                    .cbdata = taker->cbdata};
    taker->cbfunc(module, &descriptor);
#else
    mca_btl_base_descriptor_t descriptor; /* a receiver reads only the segments */
    descriptor.des_segments = &segment;
    descriptor.des_segment_count = 1;
    taker->cbfunc(module, tag, &descriptor, taker->cbdata);
#endif
}

/* Whether the convertor's bytes lie in one piece of ordinary memory, as they travel. */
FERRY_INLINE bool ferry_host_is_plain(const opal_convertor_t *convertor)
{
    return (convertor->flags & (CONVERTOR_NO_OP | FERRY_CONVERTOR_DEVICE)) == CONVERTOR_NO_OP;
}

/* Where a plain convertor stands. */
FERRY_INLINE const char *ferry_host_position(const opal_convertor_t *convertor)
{
    return (const char *)convertor->pBaseBuf + convertor->bConverted + convertor->pDesc->true_lb;
}

/* Packs at most `size` bytes and moves the convertor on. Returns how many. */
static inline size_t ferry_host_pack(opal_convertor_t *convertor, void *to, size_t size)
{
    struct iovec piece = {.iov_base = to, .iov_len = size};
    uint32_t pieces = 1;
    return opal_convertor_pack(convertor, &piece, &pieces, &size) < 0 ? 0 : size;
}

#endif
