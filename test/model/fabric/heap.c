/* SPDX-License-Identifier: BSD-3-Clause */
/* The model's own memory, all on one list so that a reset also frees what a failed test left behind. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/model/fabric/world.h"

struct block {
    LIST_ENTRY(block) link;
    max_align_t bytes[];
};

static LIST_HEAD(, block) blocks;

void *fabric_alloc(size_t size)
{
    struct block *block = calloc(1, sizeof(*block) + size);

    if (!block) {
        perror("fabric model");
        abort();
    }
    LIST_INSERT_HEAD(&blocks, block, link);
    return block->bytes;
}

void fabric_free(void *memory)
{
    if (!memory)
        return;
    struct block *block = FABRIC_OWNER(memory, struct block, bytes);

    LIST_REMOVE(block, link);
    free(block);
}

void *fabric_grow(void *memory, size_t old_size, size_t new_size)
{
    void *larger = fabric_alloc(new_size);

    if (memory)
        memcpy(larger, memory, old_size);
    fabric_free(memory);
    return larger;
}

void fabric_free_all(void)
{
    for (struct block *block = LIST_FIRST(&blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        free(block);
    }
    LIST_INIT(&blocks);
}

size_t fabric_heap_bytes(size_t overhead)
{
    size_t bytes = 0;

    for (struct block *block = LIST_FIRST(&blocks); block; block = LIST_NEXT(block, link))
        bytes += malloc_usable_size(block) + overhead;
    return bytes;
}

static uint32_t take_number(struct fabric_table *table)
{
    uint32_t number = table->first_free;

    if (number) {
        table->first_free = table->entries[number].next_free;
        return number;
    }
    number = ++table->size;
    if (number >= table->capacity) {
        size_t entry = sizeof(*table->entries);

        table->entries = fabric_grow(table->entries, table->capacity * entry, (size_t)number * 4 * entry);
        table->capacity = number * 4;
    }
    return number;
}

uint32_t fabric_table_add(struct fabric_table *table, void *object)
{
    uint32_t number = take_number(table);

    table->entries[number].object = object;
    table->entries[number].uses++;
    return number;
}

void *fabric_table_find(const struct fabric_table *table, uint32_t number)
{
    return number && number <= table->size ? table->entries[number].object : NULL;
}

void fabric_table_remove(struct fabric_table *table, uint32_t number)
{
    table->entries[number].object = NULL;
    table->entries[number].next_free = table->first_free;
    table->first_free = number;
}
