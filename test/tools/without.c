/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a command with one system call denied, as a container's seccomp profile would. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    if (argc < 3 || (strcmp(argv[1], "userfaultfd") != 0 && strcmp(argv[1], "process_vm_readv") != 0)) {
        fputs("usage: without userfaultfd|process_vm_readv COMMAND...\n", stderr);
        return 2;
    }
    if (deny(strcmp(argv[1], "userfaultfd") == 0 ? SYS_userfaultfd : SYS_process_vm_readv) == 0)
        execvp(argv[2], argv + 2);
    perror("without");
    return 2;
}
