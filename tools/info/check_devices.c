/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether there is a way to other hosts. */
#include "tools/info/check.h"

#include "btl/verbs/ip.h"
#include "opal/base/text.h"

static void log_as_finding(void *context, enum ferry_level level, const char *line)
{
    if (level != FERRY_DETAIL)
        finding(context, level == FERRY_ERROR ? SEVERITY_ERROR : SEVERITY_WARNING, "device", NULL, "%s",
                line);
}

static void check_port(struct checker *checker, const struct ferry_verbs_port *port)
{
    enum severity severity = SEVERITY_WARNING;

    /* An adapter keeps a link-local GID whatever its interface has. */
    if (port->verdict == FERRY_PORT_CHOSEN && port->fabric == FERRY_FABRIC_ROCE &&
        !ferry_ip_is_set(&port->ip)) {
        finding(checker, severity, "port", "give its interface an IP address",
                "%s (RoCE): it has no IP address, so at best it reaches its own Ethernet segment",
                port->name);
        return;
    }
    if (port->verdict == FERRY_PORT_CHOSEN)
        severity = SEVERITY_OK;
    else if (port->verdict == FERRY_PORT_SPARE || port->verdict == FERRY_PORT_EXCLUDED)
        severity = SEVERITY_NOTE;
    finding(checker, severity, "port", NULL, "%s (%s): %s", port->name, ferry_fabric_name(port->fabric),
            port->why);
}

/* A host with no adapter is fine as it is. One whose adapters are all unusable is not what its owner meant.
 */
static void check_verbs(struct checker *checker, const struct ferry_log *log)
{
    struct ferry_verbs_survey survey;
    char why[FERRY_WHY_SIZE];
    bool is_surveyed = devices_survey(checker->site, &survey, log);

    for (unsigned i = 0; i < survey.port_count; i++)
        check_port(checker, &survey.ports[i]);
    checker->has_rdma = survey.chosen_count > 0;
    if (checker->has_rdma && !devices_try(checker->site, &survey, log, why))
        finding(checker, SEVERITY_ERROR, "verbs", NULL, "a job between hosts would fail: %s", why);
    else if (!checker->has_rdma && survey.port_count > 0)
        finding(checker, SEVERITY_ERROR, "verbs", NULL, "a job between hosts would fail: no port is usable");
    else if (!checker->has_rdma && is_surveyed)
        finding(checker, SEVERITY_NOTE, "verbs", NULL,
                "%s; between hosts a job needs another BTL, such as tcp", survey.why);
    ferry_verbs_survey_release(&survey);
}

static void check_dat(struct checker *checker, const struct ferry_log *log)
{
    char why[FERRY_WHY_SIZE];

    if (devices_survey_dat(checker->site, log, NULL, why)) {
        checker->has_rdma = true;
        finding(checker, SEVERITY_OK, "dat", NULL, "an adapter can be opened");
    } else {
        finding(checker, SEVERITY_ERROR, "dat", NULL, "%s", why);
    }
}

void check_devices(struct checker *checker)
{
    const struct ferry_log log = {log_as_finding, checker};
    struct ferry_text rest = ferry_text_of(site_transports(checker->site));
    struct ferry_text transport;

    /* As in a job, the first of the two that has a device is taken. */
    while (!checker->has_rdma && ferry_text_next(&rest, ',', &transport)) {
        if (ferry_text_is(transport, "verbs"))
            check_verbs(checker, &log);
        else if (ferry_text_is(transport, "dat"))
            check_dat(checker, &log);
    }
    if (!checker->has_rdma && !site_uses(checker->site, "shm"))
        finding(checker, SEVERITY_ERROR, "transports", "add shm to btl_ferry_transports",
                "ferry would reach no rank: there is no usable device, and shared memory is turned off");
}
