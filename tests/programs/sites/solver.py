from mpi4py import MPI


def total() -> None:
    MPI.COMM_WORLD.Barrier()  # inner


total()  # outer
total()  # again
