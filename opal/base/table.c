/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/table.h"

#include <stdlib.h>

/* What every empty table looks into, so that a lookup needs no test of its own. Never written. */
static struct ferry_table_entry nothing;

void ferry_table_init(struct ferry_table *table)
{
    *table = (struct ferry_table){.entries = &nothing};
}

void ferry_table_release(struct ferry_table *table)
{
    if (table->mask)
        free(table->entries);
    ferry_table_init(table);
}

static void place(struct ferry_table *table, struct ferry_table_entry entry)
{
    uint32_t at = ferry_table_home(table, entry.key);
    while (table->entries[at].value)
        at = (at + 1) & table->mask;
    table->entries[at] = entry;
    table->count++;
}

static bool grow(struct ferry_table *table)
{
    struct ferry_table larger = {.mask = FERRY_MAX(7, table->mask * 2 + 1)};
    larger.entries = calloc((size_t)larger.mask + 1, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (uint32_t at = 0; at <= table->mask; at++)
        if (table->entries[at].value)
            place(&larger, table->entries[at]);
    ferry_table_release(table);
    *table = larger;
    return true;
}

bool ferry_table_add(struct ferry_table *table, uint64_t key, void *value)
{
    if (2 * table->count >= table->mask && !grow(table))
        return false;
    place(table, (struct ferry_table_entry){key, value});
    return true;
}

void ferry_table_remove(struct ferry_table *table, uint64_t key)
{
    uint32_t hole = ferry_table_home(table, key);
    while (table->entries[hole].value && table->entries[hole].key != key)
        hole = (hole + 1) & table->mask;
    if (!table->entries[hole].value)
        return;
    /* Later entries of the run move up, unless that would put one before its home. */
    for (uint32_t at = (hole + 1) & table->mask; table->entries[at].value; at = (at + 1) & table->mask) {
        uint32_t home = ferry_table_home(table, table->entries[at].key);
        if (((at - home) & table->mask) >= ((at - hole) & table->mask)) {
            table->entries[hole] = table->entries[at];
            hole = at;
        }
    }
    table->entries[hole] = (struct ferry_table_entry){0};
    table->count--;
}
