/* SPDX-License-Identifier: BSD-3-Clause */
/* Every option of the three plug-ins. */
#ifndef FERRY_TOOLS_INFO_TABLES_H
#define FERRY_TOOLS_INFO_TABLES_H

#include "opal/base/option.h"

enum { MOST_TABLES = 16 };

struct tables {
    const struct ferry_options *items[MOST_TABLES];
    size_t count;
};

struct tables tables_of_ferry(void);

/* As a user types it, such as "btl_ferry_eager_limit". */
void option_name(const struct ferry_options *table, const struct ferry_option *option, char *name,
                 size_t size);

#endif
