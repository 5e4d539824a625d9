/* SPDX-License-Identifier: BSD-3-Clause */
/* Yama's scope 1 lets a process attach only to its descendants, unless the target names an ancestor whose
 * descendants may. Ranks are siblings, so each names the daemon that started it, and nothing wider. */
#ifndef FERRY_BTL_SHM_YAMA_H
#define FERRY_BTL_SHM_YAMA_H

#include <sys/types.h>

/* The nearest ancestor that was not itself started as this rank, as a wrapper script would have been. A
 * process that no launcher started, or whose launcher is gone, gets its own PID, which admits only what it
 * spawns. `proc` is where procfs is mounted. */
pid_t ferry_shm_find_launcher(const char *proc, pid_t self);

/* Does nothing unless the scope is 1. */
void ferry_shm_admit_own_job(void);

#endif
