/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpool/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS, LINE_SIZE = 128 };

static bool read_line(const char *path, char *line)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_read = fgets(line, LINE_SIZE, file);
    fclose(file);
    return is_read;
}

static uint64_t read_number(const char *path)
{
    char line[LINE_SIZE];
    return read_line(path, line) ? strtoull(line, NULL, 10) : 0;
}

size_t ferry_pages_transparent_size(void)
{
    char line[LINE_SIZE];
    if (!read_line("/sys/kernel/mm/transparent_hugepage/enabled", line) || strstr(line, "[never]"))
        return 0;
    return read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
}

static uint64_t read_hugetlb(size_t page_size, const char *count)
{
    char path[LINE_SIZE];
    snprintf(path, sizeof path, "/sys/kernel/mm/hugepages/hugepages-%zukB/%s_hugepages",
             page_size / FERRY_KIB, count);
    return read_number(path);
}

uint64_t ferry_pages_hugetlb_available(size_t page_size)
{
    uint64_t unused = read_hugetlb(page_size, "free"), claimed = read_hugetlb(page_size, "resv");
    return unused - FERRY_MIN(unused, claimed);
}

/* Ordinary private memory, which other kinds are mapped over. So the kernel judges every request as it would
 * a malloc, although it never refuses a memfd. */
static bool map_aligned(size_t size, size_t unit, size_t alignment, struct ferry_pages *pages)
{
    size_t length = ferry_round_up(size, unit);
    alignment = FERRY_MAX(alignment, unit);
    size_t slack = alignment - (size_t)getpagesize();
    char *area = mmap(NULL, length + slack, READ_WRITE, PRIVATE, -1, 0);
    if (area == MAP_FAILED)
        return false;
    size_t before = ferry_round_up((uintptr_t)area, alignment) - (uintptr_t)area;
    if (before)
        munmap(area, before);
    if (slack > before)
        munmap(area + before + length, slack - before);
    *pages = (struct ferry_pages){.start = area + before, .length = length, .fd = -1};
    return true;
}

static rlim_t soft_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

/* Half of the descriptors are left to the program, and a file above its size limit would raise SIGXFSZ. */
static bool make_file(struct ferry_pages *pages, unsigned flags)
{
    struct stat status;
    int fd = memfd_create(FERRY_BLOCK_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
    if (fd < 0)
        return false;
    if ((rlim_t)fd >= soft_limit(RLIMIT_NOFILE) / 2 || pages->length > soft_limit(RLIMIT_FSIZE) ||
        ftruncate(fd, (off_t)pages->length) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 || fstat(fd, &status) != 0) {
        close(fd);
        return false;
    }
    pages->fd = fd;
    pages->inode = status.st_ino;
    return true;
}

/* The kernel aligns hugetlb pages itself, and claims them at once, so touching them later cannot fail. */
static bool map_hugetlb(const struct ferry_pages_request *request, struct ferry_pages *pages)
{
    unsigned size_flag = (unsigned)__builtin_ctzl(request->page_size) << MAP_HUGE_SHIFT;
    if (request->alignment > request->page_size)
        return false;
    *pages = (struct ferry_pages){
        .length = ferry_round_up(request->size, request->page_size), .kind = FERRY_PAGES_HUGETLB, .fd = -1};
    bool is_shared = request->to_share && make_file(pages, MFD_HUGETLB | size_flag);
    int flags = is_shared ? MAP_SHARED : PRIVATE | MAP_HUGETLB | (int)size_flag;
    pages->start = mmap(NULL, pages->length, READ_WRITE, flags, pages->fd, 0);
    if (pages->start == MAP_FAILED && is_shared)
        close(pages->fd);
    return pages->start != MAP_FAILED;
}

static bool map_transparent(const struct ferry_pages_request *request, struct ferry_pages *pages)
{
    size_t unit = ferry_pages_transparent_size();
    if (!unit || unit > request->page_size || !map_aligned(request->size, unit, request->alignment, pages))
        return false;
    if (madvise(pages->start, pages->length, MADV_HUGEPAGE) == 0)
        pages->kind = FERRY_PAGES_TRANSPARENT;
    return true;
}

static bool map_ordinary(const struct ferry_pages_request *request, struct ferry_pages *pages)
{
    if (!map_aligned(request->size, (size_t)getpagesize(), request->alignment, pages))
        return false;
    if (!request->to_share || !make_file(pages, 0) ||
        mmap(pages->start, pages->length, READ_WRITE, MAP_SHARED | MAP_FIXED, pages->fd, 0) != MAP_FAILED)
        return true;
    ferry_pages_unmap(pages, false);
    return false;
}

bool ferry_pages_map(const struct ferry_pages_request *request, struct ferry_pages *pages)
{
    if (!request->size || request->size > SIZE_MAX / 4 || request->alignment > SIZE_MAX / 4)
        return false;
    if (request->page_size && (map_hugetlb(request, pages) || map_transparent(request, pages)))
        return true;
    return map_ordinary(request, pages);
}

void ferry_pages_unmap(const struct ferry_pages *pages, bool discard)
{
    munmap(pages->start, pages->length);
    if (pages->fd < 0)
        return;
    if (discard)
        fallocate(pages->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)pages->length);
    close(pages->fd);
}
