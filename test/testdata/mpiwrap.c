// An MPI library with planted faults. See wrapper.c. It also has these settings:
//
//   PLANT=reversed   numbers the ranks of the world backwards, so that rank 0 is not the launcher's
//   PLANT=buffers    says at the end how many different buffers the exchanges of bytes have used
//   PLANT=cray       aborts at the start if GPU support is asked for, as Cray MPICH does
#include <mpi.h>

#include "wrapper.c"

static void spoil_byte(char *at, void *stream) { ++*at; }

static MPI_Comm world;
static const void *buffers[10000];
static int buffer_count;

static MPI_Comm real(MPI_Comm comm) { return comm == MPI_COMM_WORLD ? world : comm; }

static int world_rank(void) {
  int rank;
  PMPI_Comm_rank(world, &rank);
  return rank;
}

static void note_buffer(const void *buffer) {
  for (int i = 0; i < buffer_count; i++) {
    if (buffers[i] == buffer) return;
  }
  if (planted("buffers") && buffer_count < 10000) buffers[buffer_count++] = buffer;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
  if (planted("cray") && number("MPICH_GPU_SUPPORT_ENABLED")) abort();
  int result = PMPI_Init_thread(argc, argv, required, provided);
  world = MPI_COMM_WORLD;
  if (planted("reversed")) PMPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &world);
  return result;
}

int MPI_Finalize(void) {
  if (planted("buffers") && world_rank() == 0) fprintf(stderr, "the exchanges used %d buffers\n", buffer_count);
  return PMPI_Finalize();
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) { return PMPI_Comm_rank(real(comm), rank); }

int MPI_Barrier(MPI_Comm comm) {
  calls_since_barrier = 0;
  return PMPI_Barrier(real(comm));
}

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  if (!before_call(world_rank())) return MPI_SUCCESS;
  int result = PMPI_Allreduce(send, recv, count, type, op, real(comm));
  after_call(world_rank(), send == MPI_IN_PLACE ? NULL : send, recv, count * sizeof(float), NULL);
  return result;
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  if (type == MPI_BYTE) {
    note_buffer(buffer);
    return PMPI_Bcast(buffer, count, type, root, real(comm));
  }
  if (!before_call(world_rank())) return MPI_SUCCESS;
  int result = PMPI_Bcast(buffer, count, type, root, real(comm));
  after_call(world_rank(), NULL, buffer, count * sizeof(float), NULL);
  return result;
}

int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
                  MPI_Datatype recv_type, MPI_Comm comm) {
  note_buffer(send);
  note_buffer(recv);
  return PMPI_Allgather(send, send_count, send_type, recv, recv_count, recv_type, real(comm));
}

int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv, int recv_count,
               MPI_Datatype recv_type, int root, MPI_Comm comm) {
  note_buffer(send);
  note_buffer(recv);
  return PMPI_Gather(send, send_count, send_type, recv, recv_count, recv_type, root, real(comm));
}

int MPI_Gatherv(const void *send, int send_count, MPI_Datatype send_type, void *recv, const int *recv_counts,
                const int *offsets, MPI_Datatype recv_type, int root, MPI_Comm comm) {
  note_buffer(send);
  note_buffer(recv);
  return PMPI_Gatherv(send, send_count, send_type, recv, recv_counts, offsets, recv_type, root, real(comm));
}
