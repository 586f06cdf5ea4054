// An NCCL library with planted faults. See wrapper.c. It is linked with the real NCCL and driver.
// It must also be named as the MPI library, and be linked with the real one, to see the barriers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#include "wrapper.c"

int cuMemsetD8Async(void *at, unsigned char value, size_t bytes, void *stream);
int ncclCommUserRank(void *comm, int *rank);

// The byte gets a value that the test data hardly ever has there.
static void spoil_byte(char *at, void *stream) { cuMemsetD8Async(at, 0x77, 1, stream); }

int PMPI_Barrier(void *comm);

int MPI_Barrier(void *comm) {
  calls_since_barrier = 0;
  return PMPI_Barrier(comm);
}

int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, void *comm, void *stream) {
  int (*real)(const void *, void *, size_t, int, int, void *, void *) = dlsym(RTLD_NEXT, "ncclAllReduce");
  int rank;
  ncclCommUserRank(comm, &rank);
  if (!before_call(rank)) return 0;
  int result = real(send, recv, count, type, op, comm, stream);
  after_call(rank, send == recv ? NULL : send, recv, count * sizeof(float), stream);
  return result;
}
