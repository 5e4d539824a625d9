/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/memory/memory.h"

#include "tools/common/pattern.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static MPI_T_pvar_session session;
static struct {
    char name[64];
    MPI_T_pvar_handle handle;
} counters[32];
static size_t counter_count;

/* A counter counts from when its handle is made. */
void open_counters(void)
{
    int provided, total, binding, count;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_get_num(&total);
    for (int index = 0; index < total && counter_count < COUNT_OF(counters); index++) {
        char *name = counters[counter_count].name;
        int length = sizeof counters->name;
        if (MPI_T_pvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, &binding, NULL,
                                NULL, NULL) != MPI_SUCCESS ||
            !(strstr(name, "rcache_ferry_") || strstr(name, "mpool_ferry_")))
            continue;
        expect(binding == MPI_T_BIND_NO_OBJECT, "counters to be bound to no object");
        MPI_T_pvar_handle_alloc(session, index, NULL, &counters[counter_count++].handle, &count);
    }
}

void close_counters(void)
{
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

uint64_t read_counter(const char *name)
{
    unsigned long long value;
    for (size_t i = 0; i < counter_count; i++)
        if (strcmp(counters[i].name, name) == 0 &&
            MPI_T_pvar_read(session, counters[i].handle, &value) == MPI_SUCCESS)
            return value;
    fail("cannot read the performance variable %s", name);
}

void expect(bool holds, const char *what)
{
    if (!holds)
        fail("expected %s", what);
}

char *map_private(size_t size)
{
    char *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        fail("cannot map %zu bytes", size);
    return start;
}

bool transfer(int sender, char *buffer, size_t size)
{
    static size_t serial;
    uint64_t seed = seed_of(sender, !sender, serial++);
    int is_right = 0;
    if (job.rank == sender) {
        pattern_fill(buffer, size, seed);
        MPI_Send(buffer, (int)size, MPI_BYTE, !sender, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer, (int)size, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        is_right = ferry_pattern_mismatch(buffer, size, seed) == size;
    }
    MPI_Bcast(&is_right, 1, MPI_INT, !sender, MPI_COMM_WORLD);
    return is_right;
}

void deny_userfaultfd(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("memory_suite: cannot deny userfaultfd");
        exit(1);
    }
}
