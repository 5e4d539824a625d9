/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/mca/callers.h"

#include "opal/base/compiler.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

enum { FRAMES = 14 }; /* ferry's own, and those between an MPI function and the progress loop */

static const char *const names[] = {
    "PMPI_Test",
    "PMPI_Testany",
    "PMPI_Testall",
    "PMPI_Testsome",
    "PMPI_Iprobe",
    "PMPI_Improbe",
    "PMPI_Parrived",
    "PMPI_Request_get_status",
    "PMPI_Win_test",
    "PMPI_Win_sync",
    "PMPI_Win_flush",
    "PMPI_Win_flush_all",
    "PMPI_Win_flush_local",
    "PMPI_Win_flush_local_all",
    "PMPI_Win_unlock",
    "PMPI_Win_unlock_all",
};

static struct {
    uintptr_t start, size;
} functions[FERRY_COUNT_OF(names)];

void ferry_callers_open(void)
{
    void *frame;
    for (size_t i = 0; i < FERRY_COUNT_OF(names); i++) {
        Dl_info info;
        void *start = dlsym(RTLD_DEFAULT, names[i]), *symbol = NULL;
        if (start && dladdr1(start, &info, &symbol, RTLD_DL_SYMENT) && symbol) {
            functions[i].start = (uintptr_t)start;
            functions[i].size = ((const ElfW(Sym) *)symbol)->st_size;
        }
    }
    backtrace(&frame, 1); /* the first call loads the unwinder */
}

bool ferry_caller_is_polling(void)
{
    void *frames[FRAMES];
    for (int depth = backtrace(frames, FRAMES); depth > 0; depth--)
        for (size_t i = 0; i < FERRY_COUNT_OF(functions); i++)
            if ((uintptr_t)frames[depth - 1] - functions[i].start < functions[i].size)
                return true;
    return false;
}
