// A plain loop of MPI_Allreduce, as a reference for the times of the mpi backend.
// It prints "bytes microseconds" for each size given. A batch takes as long as its slowest rank,
// and the time printed is that of one call in the median batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 21 };

static int ascending(const void *a, const void *b) {
  double left = *(const double *)a;
  double right = *(const double *)b;
  return (left > right) - (left < right);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int arg = 1; arg < argc; arg++) {
    size_t bytes = atol(argv[arg]);
    int iterations = bytes < 65536 ? 1000 : 20;
    size_t count = bytes / sizeof(float);
    float *send = aligned_alloc(4096, bytes + 4096);
    float *recv = aligned_alloc(4096, bytes + 4096);
    for (size_t i = 0; i < count; i++) {
      send[i] = recv[i] = i % 100;
    }
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
      MPI_Barrier(MPI_COMM_WORLD);
      double started = MPI_Wtime();
      for (int i = 0; i < iterations; i++) {
        MPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      }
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
