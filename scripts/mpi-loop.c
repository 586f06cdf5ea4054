// A plain loop of MPI_Allreduce, to hold the mpi backend's times against.
// It prints "bytes microseconds" for each size given, as the slowest rank's median batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 21 };

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int arg = 1; arg < argc; arg++) {
    size_t bytes = atol(argv[arg]);
    int iterations = bytes < 65536 ? 1000 : 20;
    float *send = aligned_alloc(4096, bytes + 4096), *recv = aligned_alloc(4096, bytes + 4096);
    for (size_t i = 0; i < bytes / sizeof *send; i++) send[i] = recv[i] = i % 100;
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
      MPI_Barrier(MPI_COMM_WORLD);
      double started = MPI_Wtime();
      for (int i = 0; i < iterations; i++) MPI_Allreduce(send, recv, bytes / sizeof *send, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      times[batch] = (MPI_Wtime() - started) / iterations * 1e6;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, BATCHES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%zu %f\n", bytes, times[BATCHES / 2]);
    free(send);
    free(recv);
  }
  return MPI_Finalize();
}
