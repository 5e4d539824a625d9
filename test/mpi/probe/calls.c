/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that ob1 rarely or never makes, straight into the BTL module that carries messages. */
#include "opal/host/btl.h"

#include "opal/mca/btl/base/base.h"
#include "opal/util/proc.h"

#include "test/mpi/probe/probe.h"

#include <stdio.h>

/* Rank 0 sends these without any progress, so that most of them have to wait for credits or for room. */
enum { TAG = MCA_BTL_TAG_USR, ROUNDS = 1500, WORDS = 25, RESENDS = 20 };

struct message {
    uint64_t number, words[WORDS];
};

static mca_btl_base_module_t *module;
static struct mca_btl_base_endpoint_t *endpoint;
static uint64_t sent, received, callbacks;

static void fill(struct message *message, uint64_t number)
{
    message->number = number;
    for (uint64_t i = 0; i < WORDS; i++)
        message->words[i] = number * 1000003 + i;
}

static void take(const mca_btl_base_segment_t *segment)
{
    struct message expected;
    fill(&expected, received++);
    check(segment->seg_len == sizeof expected && !memcmp(segment->seg_addr.pval, &expected, sizeof expected));
}

#if OPAL_MAJOR_VERSION >= 5
static void on_message(mca_btl_base_module_t *btl, const mca_btl_base_receive_descriptor_t *descriptor)
#else
static void on_message(mca_btl_base_module_t *btl, mca_btl_base_tag_t tag,
                       mca_btl_base_descriptor_t *descriptor, void *data)
#endif
{
    take(descriptor->des_segments);
}

static void find_module(void)
{
    mca_btl_base_selected_module_t *item;
    opal_process_name_t name = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = !rank};
    opal_proc_t *proc = opal_proc_for_name(name);
    endpoint = NULL;
    OPAL_LIST_FOREACH(item, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    if (!endpoint && !strcmp(item->btl_component->btl_version.mca_component_name, "ferry") &&
        item->btl_module->btl_flags & MCA_BTL_FLAGS_SEND) {
        module = item->btl_module;
        module->btl_add_procs(module, 1, &proc, &endpoint, NULL);
    }
    check(endpoint != NULL);
}

static void on_sent(mca_btl_base_module_t *btl, struct mca_btl_base_endpoint_t *peer,
                    mca_btl_base_descriptor_t *descriptor, int status)
{
    check(status == OPAL_SUCCESS);
    callbacks++;
}

static mca_btl_base_descriptor_t *allocate(uint32_t flags)
{
    mca_btl_base_descriptor_t *descriptor =
        module->btl_alloc(module, endpoint, MCA_BTL_NO_ORDER, sizeof(struct message), flags);
    check(descriptor && descriptor->des_segments->seg_len == sizeof(struct message));
    descriptor->des_cbfunc = on_sent;
    return descriptor;
}

static void send_in(mca_btl_base_descriptor_t *descriptor)
{
    struct message message;
    fill(&message, sent++);
    memcpy(descriptor->des_segments->seg_addr.pval, &message, sizeof message);
    check(module->btl_send(module, endpoint, descriptor, TAG) >= 0);
}

static void free_one_unsent(void)
{
    mca_btl_base_descriptor_t *unsent = allocate(MCA_BTL_DES_FLAGS_BTL_OWNERSHIP);
    memset(unsent->des_segments->seg_addr.pval, 0xee, sizeof(struct message));
    send_in(allocate(MCA_BTL_DES_FLAGS_BTL_OWNERSHIP));
    check(module->btl_free(module, unsent) == OPAL_SUCCESS);
}

/* With no descriptor to fall back on. Returns whether it went. */
static bool send_immediately(bool has_convertor)
{
    struct message message;
    opal_convertor_t convertor;
    size_t header_size = has_convertor ? sizeof message.number : sizeof message;
    fill(&message, sent);
    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    opal_convertor_copy_and_prepare_for_send(opal_proc_local_get()->proc_convertor, &opal_datatype_uint8,
                                             WORDS, message.words, 0, &convertor);
    int status = module->btl_sendi(module, endpoint, has_convertor ? &convertor : NULL, &message, header_size,
                                   sizeof message - header_size, MCA_BTL_NO_ORDER,
                                   MCA_BTL_DES_FLAGS_BTL_OWNERSHIP, TAG, NULL);
    check(status == OPAL_SUCCESS || convertor.bConverted == 0);
    OBJ_DESTRUCT(&convertor);
    sent += status == OPAL_SUCCESS;
    return status == OPAL_SUCCESS;
}

static void make_progress(void)
{
    int found;
    MPI_Iprobe(!rank, TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

/* Open MPI 5's emulation of windows does this. */
static void resend_own_descriptor(void)
{
    mca_btl_base_descriptor_t *own = allocate(MCA_BTL_DES_SEND_ALWAYS_CALLBACK);
    for (int i = 0; i < RESENDS; i++) {
        uint64_t before = callbacks;
        send_in(own);
        while (callbacks == before)
            make_progress();
        check(callbacks == before + 1);
    }
    module->btl_free(module, own);
}

static void send_flood(void)
{
    while (!send_immediately(true))
        make_progress();
    while (!send_immediately(false))
        make_progress();
    for (int i = 0; i < ROUNDS; i++) {
        free_one_unsent();
        send_immediately(i % 2);
    }
}

/* Rank 1 waits for all that rank 0 has sent. */
static void compare_counts(void)
{
    uint64_t count = sent;
    MPI_Bcast(&count, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    while (rank == 1 && received < count)
        make_progress();
    check(rank == 0 || received == count);
    MPI_Barrier(MPI_COMM_WORLD);
}

void probe_calls(const char *path)
{
    bool coalesces = strcmp(path, "shm") != 0;
    struct counter waited = counter_open(path, coalesces ? "coalesced_messages" : "messages");
    find_module();
    mca_btl_base_active_message_trigger[TAG].cbfunc = on_message;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        send_flood();
    compare_counts();
    if (rank == 0)
        resend_own_descriptor();
    compare_counts();
    check(counter_close(waited) > 0 || rank == 1);
}

void probe_limits(const char *path)
{
    find_module();
    if (rank == 0)
        printf("eager limit %zu, max send size %zu, put %d, get %d\n", module->btl_eager_limit,
               module->btl_max_send_size, !!(module->btl_flags & MCA_BTL_FLAGS_PUT),
               !!(module->btl_flags & MCA_BTL_FLAGS_GET));
}
