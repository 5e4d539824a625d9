/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/slots.h"

#include "btl/mca/pins.h"
#include "btl/mca/spares.h"

#include <sys/mman.h>

enum { SLAB_SIZE = 128 * FERRY_SLOT_SIZE };

static struct ferry_spares slots = FERRY_NO_SPARES;
static struct ferry_pinned slab;
static bool is_tried;

/* On first use, so that a job without windows pins nothing for them. */
static void make_slots(void)
{
    char *memory = mmap(NULL, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    slab.region =
        (struct ferry_region){.start = memory, .length = SLAB_SIZE, .access = FERRY_ACCESS_LOCAL_WRITE};
    ferry_pin(&slab);
    for (size_t offset = 0; slab.region.is_pinned && offset < SLAB_SIZE; offset += FERRY_SLOT_SIZE)
        ferry_spares_give(&slots, memory + offset);
}

void *ferry_slot_take(const struct ferry_region **region)
{
    void *slot = ferry_spares_take(&slots);
    if (!slot && !__atomic_exchange_n(&is_tried, true, __ATOMIC_RELAXED)) {
        make_slots();
        slot = ferry_spares_take(&slots);
    }
    *region = &slab.region;
    return slot;
}

void ferry_slot_give(void *slot)
{
    ferry_spares_give(&slots, slot);
}

void ferry_slots_close(void)
{
    ferry_unpin(&slab);
    if (slab.region.start)
        munmap(slab.region.start, SLAB_SIZE);
    slab.region.start = NULL;
    slots.first = NULL;
    is_tried = false;
}
