/* SPDX-License-Identifier: BSD-3-Clause */
/* What the kernel lets this user do. */
#include "tools/info/check.h"

#include "rcache/memlock.h"
#include "rcache/userfault.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* ferry is tested down to the first, and below the second most large messages are copied. */
enum { LEAST_MEMLOCK = FERRY_MIB, AMPLE_MEMLOCK = 256 * FERRY_MIB };

static void check_memlock(struct checker *checker)
{
    static const char remedy[] =
        "add \"* - memlock unlimited\" to /etc/security/limits.conf and log in again, "
        "and set LimitMEMLOCK=infinity for the batch system's service";
    uint64_t limit = ferry_memlock_raise();
    char text[BYTES_TEXT_SIZE];
    const char *size = bytes_in_words(limit, text);

    if (limit >= AMPLE_MEMLOCK)
        finding(checker, SEVERITY_OK, "memlock", NULL, "the limit on locked memory is %s", size);
    else if (!checker->has_rdma)
        finding(checker, SEVERITY_OK, "memlock", NULL, "the limit of %s does not matter without RDMA", size);
    else if (ferry_memlock_is_waived())
        finding(checker, SEVERITY_WARNING, "memlock", remedy,
                "the limit on locked memory is %s, which binds ordinary users: run this check as one", size);
    else if (limit >= LEAST_MEMLOCK)
        finding(checker, SEVERITY_WARNING, "memlock", remedy,
                "the limit on locked memory is %s, so queues are short and larger buffers are copied", size);
    else
        finding(checker, SEVERITY_ERROR, "memlock", remedy,
                "the limit on locked memory is %s, and ferry needs 1 MiB for its queues", size);
}

/* Has a child read this process as a peer would, after the same opening to Yama. Returns 0 or an errno. */
static int try_cross_memory_attach(void)
{
    static char original = 1;
    pid_t self = getpid();
    int status;

    prctl(PR_SET_PTRACER, self, 0, 0, 0);
    pid_t child = fork();

    if (child == 0) {
        char copy;
        struct iovec local = {&copy, 1};
        struct iovec remote = {&original, 1};
        bool works = process_vm_readv(self, &local, 1, &remote, 1, 0) == 1 &&
                     process_vm_writev(self, &local, 1, &remote, 1, 0) == 1;

        _exit(works ? 0 : errno);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static void check_cross_memory_attach(struct checker *checker)
{
    int error = try_cross_memory_attach();

    if (error == 0)
        finding(checker, SEVERITY_OK, "cross-memory attach", NULL, "allowed");
    else
        finding(checker, SEVERITY_WARNING, "cross-memory attach",
                "allow process_vm_readv and process_vm_writev in the container's seccomp profile, and keep "
                "kernel.yama.ptrace_scope at 0 or 1",
                "denied (%s), so a large transfer within the host needs both ranks inside MPI",
                strerror(error));
}

static void check_userfaultfd(struct checker *checker)
{
    char why[FERRY_WHY_SIZE];

    if (ferry_userfault_probe(why))
        finding(checker, SEVERITY_OK, "userfaultfd", NULL, "allowed");
    else
        finding(checker, checker->has_rdma ? SEVERITY_WARNING : SEVERITY_NOTE, "userfaultfd", NULL,
                "the registration cache for RDMA has only Open MPI's memory hooks, since %s", why);
}

void check_kernel(struct checker *checker)
{
    check_memlock(checker);
    if (site_uses(checker->site, "shm"))
        check_cross_memory_attach(checker);
    check_userfaultfd(checker);
}
