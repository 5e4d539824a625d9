/* SPDX-License-Identifier: BSD-3-Clause */
/* Pages from the kernel: from hugetlb where some are reserved, else transparent huge ones, else ordinary
 * ones. */
#ifndef FERRY_MPOOL_PAGES_H
#define FERRY_MPOOL_PAGES_H

#include "mpool/ferry.h"

/* The name of a shared block's memfd, by which the rcache knows it. */
#define FERRY_BLOCK_FILE "ferry-block"

struct ferry_pages_request {
    size_t size;
    size_t alignment; /* a power of two */
    size_t page_size; /* of huge pages, or 0 */
    bool to_share;    /* if possible; transparent huge pages are always private */
};

struct ferry_pages {
    char *start;
    size_t length;
    enum ferry_page_kind kind;
    int fd; /* -1 if they are private */
    uint64_t inode;
};

bool ferry_pages_map(const struct ferry_pages_request *request, struct ferry_pages *pages);
/* With `discard`, shared pages go back to the system even if other processes still map them. */
void ferry_pages_unmap(const struct ferry_pages *pages, bool discard);

/* 0 where transparent huge pages are off. */
size_t ferry_pages_transparent_size(void);
/* How many hugetlb pages of that size nobody has claimed. */
uint64_t ferry_pages_hugetlb_available(size_t page_size);

#endif
