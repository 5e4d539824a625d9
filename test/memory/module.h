/* SPDX-License-Identifier: BSD-3-Clause */
/* The rcache as a BTL sees it, over a device that only counts. */
#ifndef FERRY_TEST_MEMORY_MODULE_H
#define FERRY_TEST_MEMORY_MODULE_H

#include "opal/host/ompi.h"

#include "opal/mca/rcache/base/base.h"
#include "opal/mca/rcache/rcache.h"

#include "rcache/ferry.h"
#include "test/memory/memory.h"

mca_rcache_base_module_t *module_open(const char *cache_name);
/* Registers and deregisters, and says whether the cache served it. */
bool module_hits(mca_rcache_base_module_t *module, void *start, size_t length);
bool module_has_userfaultfd(mca_rcache_base_module_t *module);

#endif
