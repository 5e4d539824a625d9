/* SPDX-License-Identifier: BSD-3-Clause */
/* Include this before any header of Open MPI's. */
#ifndef FERRY_OPAL_HOST_OMPI_H
#define FERRY_OPAL_HOST_OMPI_H

#include "opal/base/compiler.h"

#include "opal_config.h"

/* Open MPI 5 and later do not install the headers that these three name. */
#if OPAL_MAJOR_VERSION >= 5
#if !__has_include(MCA_threads_mutex_base_include_HEADER)
#undef MCA_threads_base_include_HEADER
#undef MCA_threads_mutex_base_include_HEADER
#undef MCA_threads_tsd_base_include_HEADER
#define MCA_threads_base_include_HEADER "opal/host/pthreads.h"
#define MCA_threads_mutex_base_include_HEADER "opal/host/pthreads.h"
#define MCA_threads_tsd_base_include_HEADER "opal/host/pthreads.h"
#endif
#endif

#include "opal/constants.h"
#include "opal/mca/mca.h"

#if OPAL_MAJOR_VERSION >= 5
#include "opal/mca/threads/thread_usage.h"
#else
#include "opal/threads/thread_usage.h"
#endif

/* Read it each time: Open MPI 5 can turn threads on late. */
#define ferry_host_is_threaded() ferry_unlikely(opal_using_threads())

#endif
