/* SPDX-License-Identifier: BSD-3-Clause */
#include "tools/info/tables.h"

#include "btl/mca/settings.h"
#include "mpool/settings.h"
#include "rcache/settings.h"

#include <stdio.h>

static void add(struct tables *tables, const struct ferry_options *table)
{
    assert(tables->count < MOST_TABLES);
    tables->items[tables->count++] = table;
}

struct tables tables_of_ferry(void)
{
    struct tables tables = {0};

    for (size_t i = 0; i < ferry_btl_table_count; i++)
        add(&tables, ferry_btl_tables[i]);
    add(&tables, &ferry_mpool_options);
    add(&tables, &ferry_rcache_options);
    return tables;
}

void option_name(const struct ferry_options *table, const struct ferry_option *option, char *name,
                 size_t size)
{
    snprintf(name, size, "%s_ferry_%s", table->framework, option->name);
}
