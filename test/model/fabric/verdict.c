/* SPDX-License-Identifier: BSD-3-Clause */
/* Breaches, leaks and counts: what a test asks the model afterwards. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "test/model/fabric/world.h"

static const struct {
    const char *name, *text;
} rules[] = {
#define DESCRIBE(name, text) {#name, text},
    FABRIC_RULES(DESCRIBE)
#undef DESCRIBE
};

static const char *const kinds[] = {
#define NAME(name) #name,
    FABRIC_KINDS(NAME)
#undef NAME
};

static struct {
    bool breached[FABRIC_RULE_COUNT], tolerated[FABRIC_RULE_COUNT];
    char first[400];
} verdict;

void fabric_verdict_reset(void)
{
    memset(&verdict, 0, sizeof(verdict));
}

int fabric_breach(const struct fabric_process *process, enum fabric_rule rule, const char *format, ...)
{
    char detail[200];
    va_list arguments;

    if (process->dead)
        return EINVAL;
    verdict.breached[rule] = true;
    if (verdict.first[0] || verdict.tolerated[rule])
        return EINVAL;
    va_start(arguments, format);
    vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    snprintf(verdict.first, sizeof(verdict.first), "process %u broke %s (%s): %s", process->index,
             rules[rule].name, rules[rule].text, detail);
    return EINVAL;
}

const char *fabric_rule_name(enum fabric_rule rule)
{
    return rules[rule].name;
}

const char *fabric_first_breach(void)
{
    return verdict.first[0] ? verdict.first : NULL;
}

bool fabric_was_breached(enum fabric_rule rule)
{
    return verdict.breached[rule];
}

void fabric_tolerate(enum fabric_rule rule)
{
    verdict.tolerated[rule] = true;
}

void fabric_check_leaks(const struct fabric_process *process)
{
    for (unsigned kind = 0; kind < FABRIC_KIND_COUNT; kind++)
        if (process->held[kind])
            fabric_breach(process, FABRIC_RULE_LEAK, "%u of %s", process->held[kind], kinds[kind]);
}

const struct fabric_counts *fabric_counts(void)
{
    return &fabric_world.counts;
}

struct fabric_usage fabric_usage(const struct fabric_process *process)
{
    return (struct fabric_usage){process->registered_bytes, process->queue_bytes, process->held[FABRIC_QP],
                                 process->held[FABRIC_CQ]};
}
