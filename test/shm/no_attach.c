/* SPDX-License-Identifier: BSD-3-Clause */
/* no_attach PROGRAM [ARGUMENT...]: runs it with cross-memory attach denied. */
#include "test/shm/seccomp.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 1 && deny_attach())
        execvp(argv[1], argv + 1);
    perror("no_attach");
    return 1;
}
