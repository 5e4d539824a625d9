/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/settings.h"

#include "btl/dat/dat.h"
#include "btl/rdma/settings.h"
#include "btl/shm/settings.h"
#include "btl/verbs/verbs.h"
#include "ferry_config.h"
#include "opal/base/text.h"

static bool is_any_of(struct ferry_text word, const char *list)
{
    char copy[32] = "";
    if (word.length >= sizeof copy)
        return false;
    for (size_t i = 0; i < word.length; i++)
        copy[i] = word.start[i];
    return ferry_text_lists(list, copy);
}

static bool check_transports(const char *text, char *expected)
{
    struct ferry_text rest = ferry_text_of(text), item;
    bool is_valid = false;
    while (ferry_text_next(&rest, ',', &item))
        if (!(is_valid = is_any_of(item, "shm,verbs,dat")))
            break;
    return is_valid || ferry_because(expected, "a list of shm, verbs and dat, with commas");
}

bool ferry_btl_parse_flags(const char *text, unsigned *flags, char *expected)
{
    static const char idle_names[] =
        "send,inplace,signaled,atomics,fetching-atomics,static,cuda-put,cuda-get,"
        "cuda-async-send,cuda-async-recv,failover,need-ack,need-csum,hetero-rdma";
    struct ferry_text rest = ferry_text_of(text), item;
    int64_t number;
    *flags = 0;
    while (ferry_text_next(&rest, ',', &item)) {
        if (ferry_text_number(item, &number) && number >= 0)
            *flags |= (unsigned)number & (FERRY_FLAG_PUT | FERRY_FLAG_GET);
        else if (ferry_text_is(item, "put"))
            *flags |= FERRY_FLAG_PUT;
        else if (ferry_text_is(item, "get"))
            *flags |= FERRY_FLAG_GET;
        else if (!is_any_of(item, idle_names))
            return ferry_because(expected, "a number, or a list such as send,put,get");
    }
    return true;
}

static bool check_flags(const char *text, char *expected)
{
    unsigned flags;
    return ferry_btl_parse_flags(text, &flags, expected);
}

#define OPTION(field, KIND, fallback) FERRY_OPTION(struct ferry_btl_settings, field, KIND, fallback)
#define AS_OPENIB(lowest, highest) .least = (lowest), .most = (highest), .clamps = true, .openib = "="

static const struct ferry_option options[] = {
    {OPTION(transports, TEXT, "shm,verbs"), .check = check_transports,
     .help =
         "Which of shm, verbs and dat may be used. Of verbs and dat, the first that has a device is taken"},
    {OPTION(report, FLAG, "false"),
     .help = "Print at the end which paths each rank used, and what they carried"},
    {OPTION(report_ranks, NUMBER, "64"), .least = 0, .most = INT32_MAX,
     .help = "In a job with more ranks than this, the report gives sums for each host"},
    {OPTION(profile, FLAG, "false"),
     .help = "Print at the end how long ferry spent connecting, registering, copying and waiting"},
    {OPTION(verbose, FLAG, "false"), .openib = "=", .help = "Print ferry's choices as it makes them"},
    {OPTION(wait, CHOICE, "auto"), .choices = "auto,spin,sleep",
     .help = "Whether a waiting rank spins or sleeps; auto sleeps only on a host with more ranks than "
             "processors"},
    {OPTION(wait_nap, NUMBER, "1000"), .least = 10, .most = 1000000,
     .help = "Longest that a waiting rank sleeps at a time, in microseconds"},
    {OPTION(progress_thread, FLAG, "false"),
     .help =
         "Run a thread that serves connections, recovery and one-sided operations while the rank computes"},
    {OPTION(mpool_hints, TEXT, ""), .openib = "=",
     .help = "Hints that choose the memory of the RDMA buffers, such as page_size=2M"},
    {OPTION(rcache, TEXT, "ferry"), .openib = "=",
     .help = "The registration cache: ferry, or Open MPI's grdma"},
    {OPTION(flags, TEXT, "send,put,get"), .check = check_flags, .openib = "=",
     .help = "How large messages may travel over RDMA devices; without put and get they are copied"},
    {OPTION(exclusivity, NUMBER, "1025"), AS_OPENIB(0, INT32_MAX),
     .help = "Rank of the RDMA path among BTLs; of those that reach a peer, the highest is used"},
    {OPTION(latency, NUMBER, "4"), AS_OPENIB(0, INT32_MAX),
     .help = "Latency that the RDMA path declares, in microseconds, against BTLs of equal exclusivity"},
    {OPTION(bandwidth, NUMBER, "0"), AS_OPENIB(0, INT32_MAX),
     .help = "Bandwidth that the RDMA path declares, in Mbit/s; 0 takes it from the ports"},
    {OPTION(rndv_eager_limit, NUMBER, "12k"), AS_OPENIB(0, INT32_MAX),
     .help =
         "Bytes that travel with the announcement of a large message that is copied; at most eager_limit"},
    {OPTION(rdma_pipeline_send_length, NUMBER, "1m"), AS_OPENIB(0, INT32_MAX),
     .help = "Bytes of a pipelined message that are copied while the rest is registered"},
    {OPTION(rdma_pipeline_frag_size, NUMBER, "1m"), AS_OPENIB(4096, INT32_MAX),
     .help = "Bytes of a pipelined message that are registered and put at a time"},
    {OPTION(min_rdma_pipeline_size, NUMBER, "256k"), AS_OPENIB(0, INT32_MAX),
     .help = "Smallest message that is pipelined; at least eager_limit plus rdma_pipeline_send_length"},
};

const struct ferry_options ferry_btl_options = {"btl", options, FERRY_COUNT_OF(options),
                                                sizeof(struct ferry_btl_settings)};

const struct ferry_options *const ferry_btl_tables[] = {
    &ferry_btl_options, &ferry_shm_options, &ferry_rdma_options, &ferry_verbs_options,
#if FERRY_HAVE_DAT
    &ferry_dat_options,
#endif
};

const size_t ferry_btl_table_count = FERRY_COUNT_OF(ferry_btl_tables);
