module solver
#ifdef USE_MPI_F08
  use mpi_f08
#else
  use mpi
#endif
contains
  subroutine total()
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error) ! inner
  end subroutine
end module

program main
  use solver
  integer :: error
  call MPI_Init(error)
  call total() ! outer
  call MPI_Finalize(error)
end program
