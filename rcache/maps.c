/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/maps.h"

#include "mpool/pages.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Linux's PROCMAP_QUERY, which the headers of a build machine may predate. */
struct query {
    uint64_t size, flags, address;
    uint64_t start, end, mapping_flags, page_size, offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name, build_id;
};
#define QUERY _IOWR('f', 17, struct query)
enum { QUERY_IS_SHARED = 0x08, QUERY_COVERING_OR_NEXT = 0x10 };

static bool begins(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static enum ferry_mapping_kind kind_of(const char *name, bool is_shared)
{
    if (is_shared)
        return begins(name, "/memfd:" FERRY_BLOCK_FILE " ") ? FERRY_MAPPING_POOL : FERRY_MAPPING_OTHER;
    if (begins(name, "[heap]"))
        return FERRY_MAPPING_HEAP;
    if (!*name || begins(name, "[stack") || begins(name, "[anon:") || begins(name, "/anon_hugepage "))
        return FERRY_MAPPING_ANONYMOUS;
    return FERRY_MAPPING_OTHER;
}

static bool ask_kernel(struct ferry_maps *maps, uintptr_t address, struct ferry_mapping *mapping)
{
    char name[PATH_MAX] = "";
    struct query query = {.size = sizeof query,
                          .flags = QUERY_COVERING_OR_NEXT,
                          .address = address,
                          .name_size = sizeof name,
                          .name = (uintptr_t)name};
    if (ioctl(fileno(maps->file), QUERY, &query) != 0) {
        maps->reads_text = errno != ENOENT;
        return false;
    }
    *mapping =
        (struct ferry_mapping){query.start, query.end, kind_of(name, query.mapping_flags & QUERY_IS_SHARED)};
    return true;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
static bool read_text(struct ferry_maps *maps, uintptr_t address, struct ferry_mapping *mapping)
{
    while (getline(&maps->line, &maps->line_size, maps->file) > 0) {
        char *rest, permissions[5];
        int name_at = 0;
        mapping->start = strtoul(maps->line, &rest, 16);
        mapping->end = *rest == '-' ? strtoul(rest + 1, &rest, 16) : 0;
        if (mapping->end <= address)
            continue;
        if (sscanf(rest, "%4s %*s %*s %*s %n", permissions, &name_at) != 1 || !name_at)
            return false;
        mapping->kind = kind_of(rest + name_at, strchr(permissions, 's'));
        return true;
    }
    return false;
}

bool ferry_maps_open(struct ferry_maps *maps)
{
    *maps = (struct ferry_maps){.file = fopen("/proc/self/maps", "re")};
    return maps->file;
}

void ferry_maps_close(struct ferry_maps *maps)
{
    fclose(maps->file);
    free(maps->line);
}

bool ferry_maps_next(struct ferry_maps *maps, uintptr_t address, struct ferry_mapping *mapping)
{
    if (!maps->reads_text && ask_kernel(maps, address, mapping))
        return true;
    return maps->reads_text && read_text(maps, address, mapping);
}

/* The first object is the program. */
static int find_seam(struct dl_phdr_info *object, FERRY_UNUSED size_t size, void *seam)
{
    uintptr_t within_page = (uintptr_t)getpagesize() - 1;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t end = object->dlpi_addr + segment->p_vaddr + segment->p_filesz;
        if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz && end & within_page)
            *(uintptr_t *)seam = end & ~within_page;
    }
    return 1;
}

uintptr_t ferry_maps_program_seam(void)
{
    uintptr_t seam = 0;
    dl_iterate_phdr(find_seam, &seam);
    return seam;
}
