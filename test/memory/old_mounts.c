/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded, it shows a hugetlbfs mount without its options, as old kernels did. Open MPI's hugepage pool
 * reads "pagesize=2M" as two bytes, and asks the file system only when that option is absent. */
#include <mntent.h>
#include <string.h>

struct mntent *getmntent(FILE *stream)
{
    static struct mntent entry;
    static char text[4096], options[] = "rw";
    if (!getmntent_r(stream, &entry, text, sizeof text))
        return NULL;
    if (strcmp(entry.mnt_type, "hugetlbfs") == 0)
        entry.mnt_opts = options;
    return &entry;
}
