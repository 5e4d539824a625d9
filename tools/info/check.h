/* SPDX-License-Identifier: BSD-3-Clause */
/* --check: findings, each with a topic that scripts can rely on. */
#ifndef FERRY_TOOLS_INFO_CHECK_H
#define FERRY_TOOLS_INFO_CHECK_H

#include "tools/info/info.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE,
    SEVERITY_WARNING, /* a job runs, but slower or not as its user meant */
    SEVERITY_ERROR,   /* a job would fail */
    SEVERITIES
};

struct checker {
    const struct site *site;
    struct outline *outline;
    unsigned counts[SEVERITIES];
    bool has_rdma; /* set by check_devices, which runs first */
};

/* `remedy` is NULL where there is none, or where the text already holds it. */
void finding(struct checker *checker, enum severity severity, const char *topic, const char *remedy,
             const char *format, ...) FERRY_PRINTF(5, 6);

void check_devices(struct checker *checker);
void check_kernel(struct checker *checker);
void check_open_mpi(struct checker *checker);
void check_settings(struct checker *checker);

#endif
