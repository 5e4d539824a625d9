/* SPDX-License-Identifier: BSD-3-Clause */
/* ferry_perf: latency, bandwidth and message rate between two ranks, or between every two hosts. */
#include "tools/perf/perf.h"

#include "opal/base/log.h"

#include <stdlib.h>

static int run(const struct plan *plan)
{
    paths_open();
    int status = plan->pairs ? pairs_run(plan) : sweep_run(plan);

    paths_close();
    return status;
}

int main(int argc, char **argv)
{
    char why[FERRY_WHY_SIZE];
    struct plan plan;
    enum verdict verdict = plan_parse(&plan, argc, argv, why);
    int status = 2;
    int rank;
    int size;

    if (verdict == PLAN_HELP) {
        plan_print_usage();
        return 0;
    }
    /* A broken pair is a result here, so ferry must not end the job over it while others are measured. */
    if (plan.pairs)
        setenv("OMPI_MCA_btl_ferry_recovery_timeout", "86400", 0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (verdict == PLAN_RUN && size > 1)
        status = run(&plan);
    else if (rank == 0 && verdict == PLAN_WRONG)
        fprintf(stderr, "ferry_perf: %s; see --help\n", why);
    else if (rank == 0)
        fputs("ferry_perf: needs two ranks: mpirun -n 2 --mca pml ob1 --mca btl ferry,self ferry_perf\n",
              stderr);
    MPI_Finalize();
    return status;
}
