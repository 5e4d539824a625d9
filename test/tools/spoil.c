/* SPDX-License-Identifier: BSD-3-Clause */
/* Linked into a copy of ferry_perf: drops the last byte of every put, and spoils what rank 2 sends to rank 0.
 */
#include <mpi.h>

int MPI_Put(const void *origin, int count, MPI_Datatype type, int target, MPI_Aint displacement,
            int target_count, MPI_Datatype target_type, MPI_Win window)
{
    return PMPI_Put(origin, count - 1, type, target, displacement, target_count - 1, target_type, window);
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    int rank;

    PMPI_Comm_rank(comm, &rank);
    if (rank == 2 && to == 0 && count > 0)
        *(unsigned char *)buffer ^= 1;
    return PMPI_Isend(buffer, count, type, to, tag, comm, request);
}
