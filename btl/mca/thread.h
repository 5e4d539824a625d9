/* SPDX-License-Identifier: BSD-3-Clause */
/* The progress thread. Each of these does nothing unless btl_ferry_progress_thread is set. */
#ifndef FERRY_BTL_MCA_THREAD_H
#define FERRY_BTL_MCA_THREAD_H

#include "opal/host/btl.h"

/* While the BTL starts: has Open MPI take its locks, and ob1 guard its matching. */
void ferry_thread_announce(mca_btl_base_module_t *module);
/* Both may be repeated. */
void ferry_thread_start(void);
void ferry_thread_stop(void);

/* The application is making progress by itself, so the thread can stand back. */
void ferry_thread_note_progress(void);

#endif
