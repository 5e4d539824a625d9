/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/guard.h"

#include "opal/host/log.h"
#include "opal/host/ompi.h"

#include "opal/class/opal_free_list.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/runtime/opal.h"

#include <stdlib.h>
#include <string.h>

/* The releases of one series share their layouts. A packager may have replaced the version with any text, and
 * then only the same text will do. */
static bool is_same_series(const char *version)
{
    char *rest;
    return !strcmp(version, OPAL_IDENT_STRING) ||
           (strtol(version, &rest, 10) == OPAL_MAJOR_VERSION && *rest == '.' &&
            strtol(rest + 1, NULL, 10) == OPAL_MINOR_VERSION);
}

/* Debugging and GPU support change these, and the modules' layouts with them. */
static bool has_same_layout(void)
{
    return OBJ_CLASS(opal_free_list_item_t)->cls_sizeof == sizeof(opal_free_list_item_t) &&
           OBJ_CLASS(opal_convertor_t)->cls_sizeof == sizeof(opal_convertor_t);
}

bool ferry_host_is_right(void)
{
    bool is_series = is_same_series(opal_version_string);
    if (is_series && has_same_layout())
        return true;
    ferry_log(
        &ferry_host_log, FERRY_NOTICE,
        "this ferry was built for Open MPI %s, and stays out of %s %s: build it again with --with-ompi=DIR",
        OPAL_IDENT_STRING, is_series ? "a differently configured" : "Open MPI", opal_version_string);
    return false;
}
