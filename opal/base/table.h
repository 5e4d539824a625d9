/* SPDX-License-Identifier: BSD-3-Clause */
/* A hash table from 64-bit keys to pointers, with a lookup that is cheap enough for the receive path. */
#ifndef FERRY_OPAL_BASE_TABLE_H
#define FERRY_OPAL_BASE_TABLE_H

#include "opal/base/compiler.h"

struct ferry_table_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

/* At most half full. To visit everything, walk entries 0 to `mask`. */
struct ferry_table {
    struct ferry_table_entry *entries;
    uint32_t mask, count;
};

static inline uint32_t ferry_table_home(const struct ferry_table *table, uint64_t key)
{
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) & table->mask;
}

static inline void *ferry_table_find(const struct ferry_table *table, uint64_t key)
{
    uint32_t at = ferry_table_home(table, key);
    while (table->entries[at].key != key && table->entries[at].value)
        at = (at + 1) & table->mask;
    return table->entries[at].value;
}

void ferry_table_init(struct ferry_table *table);
void ferry_table_release(struct ferry_table *table);

/* The key must be absent. Returns false when memory is short. */
bool ferry_table_add(struct ferry_table *table, uint64_t key, void *value);
void ferry_table_remove(struct ferry_table *table, uint64_t key);

#endif
