"""An mpi4py program: pickled objects, buffers, a collective and a window, all checked."""

import random

from mpi4py import MPI

world = MPI.COMM_WORLD
after = (world.rank + 1) % world.size
before = (world.rank - 1) % world.size


def payload(rank: int, size: int) -> bytes:
    return random.Random(rank * 1_000_003 + size).randbytes(size)


def pass_objects_and_buffers(size: int) -> None:
    message = {"from": world.rank, "data": payload(world.rank, size)}
    assert world.sendrecv(message, after, source=before) == {"from": before, "data": payload(before, size)}
    incoming = bytearray(size)
    world.Sendrecv(payload(world.rank, size), after, recvbuf=incoming, source=before)
    assert incoming == payload(before, size)


def put_into_window(size: int) -> None:
    exposed = bytearray(size)
    outgoing = payload(world.rank, size)
    window = MPI.Win.Create(exposed, comm=world)
    window.Fence()
    window.Put(outgoing, after)
    window.Fence()
    window.Free()
    assert exposed == payload(before, size)


for length in (0, 1, 1000, 50_000, 1_000_000):
    pass_objects_and_buffers(length)
assert world.allgather(payload(world.rank, 3000)) == [payload(rank, 3000) for rank in range(world.size)]
put_into_window(100_000)
world.Barrier()
if world.rank == 0:
    print("mpi4py: done")
