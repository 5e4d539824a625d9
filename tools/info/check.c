/* SPDX-License-Identifier: BSD-3-Clause */
#include "tools/info/check.h"

#include "opal/host/log.h"

#include <stdarg.h>

void finding(struct checker *checker, enum severity severity, const char *topic, const char *remedy,
             const char *format, ...)
{
    static const char *const names[SEVERITIES] = {"ok", "note", "warning", "error"};
    struct outline *outline = checker->outline;
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    checker->counts[severity]++;
    if (!outline->is_json) {
        printf("%-8s %s: %s\n", names[severity], topic, text);
        if (remedy)
            printf("%-8s remedy: %s\n", "", remedy);
        return;
    }
    outline_begin_group(outline, NULL);
    outline_text(outline, "severity", names[severity]);
    outline_text(outline, "topic", topic);
    outline_text(outline, "text", text);
    outline_text(outline, "remedy", remedy);
    outline_end_group(outline);
}

bool show_checks(const struct site *site, struct outline *outline)
{
    struct checker checker = {.site = site, .outline = outline};

    if (outline->is_json)
        outline_begin_list(outline, "findings");
    check_devices(&checker);
    check_kernel(&checker);
    check_open_mpi(&checker);
    check_settings(&checker);

    unsigned errors = checker.counts[SEVERITY_ERROR];
    unsigned warnings = checker.counts[SEVERITY_WARNING];

    if (outline->is_json) {
        outline_end_list(outline);
        outline_text(outline, "host", ferry_host_name());
        outline_number(outline, "errors", errors);
        outline_number(outline, "warnings", warnings);
    } else {
        printf("%s: %u error%s, %u warning%s\n", ferry_host_name(), errors, errors == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
    }
    return errors == 0;
}
