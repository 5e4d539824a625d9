/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and freeing endpoints. */
#include "btl/dat/rail.h"

#include <errno.h>
#include <stdlib.h>

static void fill_contract(struct ferry_dat_endpoint *endpoint, const struct ferry_dat_address *peer)
{
    struct ferry_dat_rail *rail = endpoint->rail;
    struct ferry_qp *qp = &endpoint->qp;
    qp->post_send = ferry_dat_post_send;
    qp->post_receive = ferry_dat_post_receive;
    qp->send_queue = qp->receive_queue = (struct ibv_qp *)(void *)endpoint;
    qp->receive_number = ++rail->last_number;
    qp->send_depth = FERRY_MIN((uint32_t)FERRY_SEND_DEPTH, rail->most_requests / FERRY_DAT_REQUEST_SLACK);
    qp->inline_size = sizeof((struct ferry_dat_slot){0}.data);
    qp->has_atomics = rail->address.traits & peer->traits & FERRY_DAT_ATOMICS;
    qp->largest_piece = FERRY_MIN(ferry_le32(rail->address.largest_piece), ferry_le32(peer->largest_piece));
}

static struct ferry_dat_endpoint *allocate(struct ferry_dat_rail *rail, uint32_t receive_depth)
{
    uint32_t ring_size = ferry_dat_ring_size(receive_depth);
    struct ferry_dat_endpoint *endpoint =
        calloc(1, sizeof *endpoint + ring_size * sizeof *endpoint->receives);
    if (!endpoint)
        return NULL;
    endpoint->rail = rail;
    endpoint->made_at = rail->now;
    endpoint->library = &rail->library;
    endpoint->receive_mask = ring_size - 1;
    ferry_list_init(&endpoint->link);
    for (uint32_t at = 0; at < FERRY_SEND_DEPTH; at++)
        endpoint->sends[at].endpoint = endpoint;
    for (uint32_t at = 0; at < ring_size; at++)
        endpoint->receives[at] = (struct ferry_dat_work){.endpoint = endpoint, .opcode = IBV_WC_RECV};
    return endpoint;
}

static bool lack_memory(char *why)
{
    ferry_because(why, "there is no memory for an endpoint");
    errno = ENOMEM;
    return false;
}

static bool create_handle(struct ferry_dat_endpoint *endpoint, uint32_t receive_depth,
                          const struct ferry_dat_address *peer, char *why)
{
    struct ferry_dat_rail *rail = endpoint->rail;
    DAT_COUNT read_depth = FERRY_MIN(rail->address.read_depth, peer->read_depth);
    DAT_EP_ATTR attributes = {.service_type = DAT_SERVICE_TYPE_RC,
                              .max_message_size = endpoint->qp.largest_piece,
                              .max_rdma_size = endpoint->qp.largest_piece,
                              .qos = DAT_QOS_BEST_EFFORT,
                              .max_recv_dtos = (DAT_COUNT)FERRY_MAX(receive_depth, 1),
                              .max_request_dtos =
                                  (DAT_COUNT)endpoint->qp.send_depth * FERRY_DAT_REQUEST_SLACK,
                              .max_recv_iov = rail->shared.handle ? 2 : 1,
                              .max_request_iov = endpoint->tag_size ? 2 : 1,
                              .max_rdma_read_in = read_depth,
                              .max_rdma_read_out = read_depth,
                              .max_rdma_read_iov = 1,
                              .max_rdma_write_iov = 1};
    DAT_EVD_HANDLE completions = endpoint->dispatcher->handle;
    DAT_EP_HANDLE handle;
    DAT_RETURN status =
        rail->shared.handle
            ? rail->library.ep_create_with_srq(rail->adapter, rail->zone, completions, completions,
                                               rail->connections, rail->shared.handle, &attributes, &handle)
            : rail->library.ep_create(rail->adapter, rail->zone, completions, completions, rail->connections,
                                      &attributes, &handle);
    if (status != DAT_SUCCESS)
        return ferry_dat_blame(&rail->library, "dat_ep_create", status, why);
    if (!ferry_table_add(&rail->endpoints, (uintptr_t)handle, endpoint)) {
        rail->library.ep_free(handle);
        return lack_memory(why);
    }
    endpoint->handle = handle;
    return true;
}

struct ferry_dat_endpoint *ferry_dat_make_endpoint(struct ferry_dat_rail *rail,
                                                   const struct ferry_qp_plan *plan,
                                                   const struct ferry_dat_address *peer, char *why)
{
    uint32_t receive_depth = rail->shared.handle ? 0 : plan->receive_depth;
    struct ferry_dat_endpoint *endpoint = allocate(rail, receive_depth);
    if (!endpoint) {
        lack_memory(why);
        return NULL;
    }
    fill_contract(endpoint, peer);
    endpoint->qp.owner = plan->owner;
    endpoint->tag_size = peer->traits & FERRY_DAT_SHARED ? sizeof(uint64_t) : 0;
    endpoint->claim = endpoint->qp.send_depth + receive_depth;
    endpoint->dispatcher = ferry_dat_claim(rail, endpoint->claim, why);
    if (endpoint->dispatcher &&
        ferry_dat_make_area(rail, &endpoint->slots, FERRY_SEND_DEPTH * sizeof(struct ferry_dat_slot), why) &&
        create_handle(endpoint, receive_depth, peer, why))
        return endpoint;
    int error = errno;
    ferry_dat_free_endpoint(endpoint);
    errno = error;
    return NULL;
}

void ferry_dat_set_tag(struct ferry_dat_endpoint *endpoint, uint32_t tag)
{
    struct ferry_dat_slot *slots = endpoint->slots.memory;
    for (uint32_t at = 0; at < FERRY_SEND_DEPTH; at++)
        slots[at].tag = ferry_le64(tag);
}

void ferry_dat_free_handle(struct ferry_dat_endpoint *endpoint)
{
    struct ferry_dat_rail *rail = endpoint->rail;
    if (!endpoint->handle)
        return;
    rail->library.ep_free(endpoint->handle);
    ferry_table_remove(&rail->endpoints, (uintptr_t)endpoint->handle);
    endpoint->handle = DAT_HANDLE_NULL;
    ferry_dat_set_shaking_hands(endpoint, false);
    /* Its last events must be read before another endpoint can get the same handle. */
    ferry_dat_gather(rail);
}

void ferry_dat_free_endpoint(struct ferry_dat_endpoint *endpoint)
{
    if (endpoint->dispatcher)
        endpoint->dispatcher->room += endpoint->claim;
    ferry_dat_free_area(endpoint->rail, &endpoint->slots);
    ferry_list_remove(&endpoint->link);
    free(endpoint);
}
