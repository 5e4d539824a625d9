/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs device: InfiniBand, RoCE and iWARP ports as rails for the RDMA engine.
 *
 * A survey lists the ports and chooses among them, and holds nothing open. Opening it makes the rails. */
#ifndef FERRY_BTL_VERBS_VERBS_H
#define FERRY_BTL_VERBS_VERBS_H

#include "btl/rdma/device.h"
#include "btl/rdma/queues.h"
#include "opal/base/option.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>

struct ferry_verbs_settings {
    char *if_include, *if_exclude, *ipaddr_include, *ipaddr_exclude;
    char *device_type, *device_param_files;
    int64_t max_btls;
    bool ignore_locality, allow_different_subnets, warn_nonexistent_if;
    int64_t gid_index, pkey;
    char *mtu;
    int64_t ib_service_level, traffic_class;
    int64_t ib_timeout, ib_retry_count, ib_min_rnr_timer, read_depth;
    int64_t max_inline_data, cq_size;
    bool on_demand_paging;
    int64_t want_fork_support;
    char *cpc_include, *cpc_exclude;
    int64_t connect_rdmacm_port, connect_rdmacm_resolve_timeout;
    int64_t connect_udcm_recv_count, connect_udcm_timeout, connect_udcm_max_retry;
    char *connect_socket_if;
    int64_t connect_socket_port_min, connect_socket_port_range;
};

extern const struct ferry_options ferry_verbs_options;

enum ferry_fabric { FERRY_FABRIC_INFINIBAND, FERRY_FABRIC_ROCE, FERRY_FABRIC_IWARP, FERRY_FABRIC_OTHER };

/* What is wrong with a port, or else why it was passed over. */
enum ferry_port_verdict {
    FERRY_PORT_CHOSEN,
    FERRY_PORT_SPARE,      /* usable, but enough better ones were chosen */
    FERRY_PORT_EXCLUDED,   /* by a setting or a device file */
    FERRY_PORT_UNSUITABLE, /* it has no reliable connections, or cannot be opened */
    FERRY_PORT_DOWN,
    FERRY_PORT_NO_ADDRESS,
    FERRY_PORT_MISMATCH, /* it lacks the GID, partition or manager that a setting asks for */
};

struct ferry_verbs_gid {
    union ibv_gid gid;
    uint32_t index;
    uint32_t type;      /* enum ibv_gid_type */
    uint32_t interface; /* the network interface's index, or 0 */
};

struct ferry_verbs_port {
    char name[FERRY_NAME_SIZE]; /* such as "mlx5_0:1" */
    char device_name[FERRY_NAME_SIZE];
    uint8_t number;
    enum ferry_fabric fabric;
    struct ibv_device_attr device; /* as queried; zeroed if that failed */
    struct ibv_port_attr attributes;
    struct ferry_verbs_gid *gids; /* the table without its holes */
    unsigned gid_count;
    uint32_t megabits;
    int numa_node;     /* or -1 */
    unsigned distance; /* from the rank: 10 is local, more is farther, 0 is unknown */

    /* What ferry would use. These are complete only if the port is chosen or spare. */
    struct ferry_verbs_gid gid;
    uint16_t pkey, pkey_index;
    enum ibv_mtu mtu;
    struct in6_addr ip;          /* IPv4 is mapped; all zeros if the port has none */
    uint8_t ip_prefix;           /* in bits, of the 128 */
    char interface[IF_NAMESIZE]; /* that has the address */
    int inline_limit;            /* from a setting or a device file; -1 leaves it to a trial */

    enum ferry_port_verdict verdict;
    char why[FERRY_WHY_SIZE]; /* the verdict in words, with the remedy */
};

struct ferry_verbs_survey {
    struct ferry_verbs_port *ports; /* the chosen ones come first, best first */
    unsigned port_count, chosen_count;
    char why[FERRY_WHY_SIZE]; /* if none is chosen */

    /* What the device files say of the best port, for use where the engine's own option is not set. */
    char receive_queues[FERRY_WHY_SIZE]; /* or empty */
    int use_eager_rdma;                  /* or -1 */
};

/* `cpus` is where the rank may run, or NULL. Finding no port is no failure and is not logged. False means
 * that the settings contradict each other or that memory is short, which has been logged. Release the survey
 * either way. */
bool ferry_verbs_survey(struct ferry_verbs_survey *survey, const struct ferry_verbs_settings *settings,
                        const cpu_set_t *cpus, const struct ferry_log *log);
void ferry_verbs_survey_release(struct ferry_verbs_survey *survey);

/* "InfiniBand", "RoCE", "iWARP" or "other". */
const char *ferry_fabric_name(enum ferry_fabric fabric);
/* "IB", "RoCE v1" or "RoCE v2". */
const char *ferry_gid_type_name(uint32_t type);

struct ferry_verbs_plan {
    const struct ferry_verbs_settings *settings; /* must outlive the device */
    struct ferry_log log;
    struct ferry_queues queues; /* only the kind, and the count as the depth of a shared queue */
    uint32_t expected_peers;
    uint64_t seed;          /* random, and different for each rank */
    const char *xrc_folder; /* shared by the job's ranks on this host; NULL gives each its own XRC domain */
};

struct ferry_verbs {
    struct ferry_rail *rails[FERRY_MAX_RAILS]; /* best first */
    unsigned rail_count;                       /* at least 1 */
};

/* Call it before anything is registered through libibverbs. It logs a failure, and returns false if the
 * settings do not allow going on. ferry_verbs_open calls it. */
bool ferry_verbs_protect_from_fork(const struct ferry_verbs_settings *settings, const struct ferry_log *log,
                                   char *why);

/* Opens the chosen ports; the survey may be released afterwards. NULL comes with the reason in `why`, for the
 * report. A chosen port that cannot be opened is logged here, and having none is not. */
struct ferry_verbs *ferry_verbs_open(const struct ferry_verbs_survey *survey,
                                     const struct ferry_verbs_plan *plan, char *why);

/* Everything has been unpinned. Closes any rail that is still open. */
void ferry_verbs_close(struct ferry_verbs *verbs);

#endif
