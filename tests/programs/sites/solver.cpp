#include <mpi.h>

namespace physics {
struct Solver {
    template <class T> T total(T value) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // inner
        return value;
    }
};
} // namespace physics

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    physics::Solver().total(1); // outer
    MPI_Finalize();
}
