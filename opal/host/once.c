/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/host/once.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* FNV-1a */
uint64_t ferry_host_mark_of(const char *text)
{
    uint64_t mark = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        mark = (mark ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return mark;
}

/* A folder that others can write to, such as /tmp, is not the job's own, and nobody would clean it. */
bool ferry_host_job_file(const char *name, char *path, size_t size)
{
    const char *folder = getenv("PMIX_SERVER_TMPDIR"), *job = getenv("PMIX_NAMESPACE");
    struct stat status;
    if (!folder || !job || stat(folder, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & S_IWOTH)
        return false;
    return (size_t)snprintf(path, size, "%s/ferry.%" PRIx64 ".%s", folder, ferry_host_mark_of(job), name) <
           size;
}

/* An abstract socket is a name that lasts as long as its process. This one never listens, and is never
 * closed. */
static bool is_first_to_bind(uint64_t mark)
{
    const char *job = getenv("PMIX_NAMESPACE");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "ferry.%u.%" PRIx64 ".%" PRIx64, geteuid(),
             job ? ferry_host_mark_of(job) : (uint64_t)getpid(), mark);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return true;
    bool is_taken = errno == EADDRINUSE;
    close(fd);
    return !is_taken;
}

bool ferry_host_is_first(uint64_t mark)
{
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "%" PRIx64, mark);
    if (!ferry_host_job_file(name, path, sizeof path))
        return is_first_to_bind(mark);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno != EEXIST && is_first_to_bind(mark);
    close(fd);
    return true;
}
