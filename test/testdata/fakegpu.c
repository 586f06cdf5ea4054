// A stand-in for libcuda and libnccl, so that tests can drive the GPU path, with
// any number of GPUs and with planted faults, on a machine that has none.
// Device memory is host memory, calls finish before they return, ranks exchange
// files, and the only reduction is a sum of floats.
//
//   FAKE_GPUS       the visible GPUs' numbers, as in "0,1,2"
//   FAKE_DIR        a folder for the messages
//   FAKE_NCCL       the version code
//   FAKE_USED_MIB   memory that another program holds
//   FAKE_TRANSPORT  what the log says after "via"
//   FAKE_FAULT      corrupt, error, hang, slow or slowcopy, on the GPU numbered FAKE_FAULT_GPU
#define _GNU_SOURCE
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_RANKS = 16, MAX_OPS = 4096, MIB = 1 << 20, FLOAT = 7, INVALID_ARGUMENT = 4, NOT_READY = 600 };

static const char *setting(const char *name, const char *fallback) { return getenv(name) ? getenv(name) : fallback; }

// ---- The driver

static __thread int current, stuck;

static int gpu_number(int index) {
  const char *list = setting("FAKE_GPUS", "0");
  for (; index > 0 && list; index--) list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
  return list && *list ? atoi(list) : -1;
}

static int faulty(const char *fault) {
  return !strcmp(setting("FAKE_FAULT", ""), fault) && atoi(setting("FAKE_FAULT_GPU", "0")) == gpu_number(current);
}

static size_t total(void) { return (size_t)atoi(setting("FAKE_USED_MIB", "0")) * MIB + 40 * MIB; }

int cuInit(unsigned flags) { return gpu_number(0) < 0 ? 100 : 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetErrorString(int code, const char **text) { *text = code == 100 ? "no CUDA-capable device is detected" : "fake"; return 0; }
int cuDeviceGetCount(int *count) { for (*count = 0; gpu_number(*count) >= 0;) ++*count; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int room, int device) { snprintf(name, room, "Fake GPU"); return 0; }
int cuDeviceGetPCIBusId(char *id, int room, int device) { snprintf(id, room, "0000:%02X:00.0", gpu_number(device)); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, gpu_number(device), 16); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = total(); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 76 ? 0 : 9; return 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { *context = device + 1; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxSetCurrent(intptr_t context) { current = context - 1; return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *all) { *free = 40 * MIB; *all = total(); return 0; }
int cuMemAlloc_v2(void **memory, size_t bytes) { return posix_memalign(memory, 256, bytes) ? 2 : 0; }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { return cuMemAlloc_v2(memory, bytes); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, void *stream) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, void *stream) { memcpy(to, from, bytes); return 0; }
int cuStreamCreate(intptr_t *stream, unsigned flags) { *stream = 1; return 0; }
int cuStreamQuery(void *stream) { return stuck ? NOT_READY : 0; }
int cuModuleLoadData(intptr_t *module, const char *ptx) { *module = 1; return 0; }
int cuModuleGetFunction(intptr_t *kernel, void *module, const char *name) { *kernel = 1; return 0; }
int cuEventCreate(double **event, unsigned flags) { *event = malloc(sizeof **event); return 0; }
int cuEventElapsedTime(float *millis, double *from, double *to) { *millis = *to - *from; return 0; }

int cuEventRecord(double *event, void *stream) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *event = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  return 0;
}

// The pattern kernel, by the layout that its source describes.
int cuLaunchKernel(void *kernel, unsigned columns, unsigned rows, unsigned z, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **params, void **extra) {
  struct job { uint64_t wrong, first; uint32_t vectors, width; uint64_t unused; uint8_t tile[]; } *job = *(struct job **)params[0];
  struct { uint64_t begin, end; uint32_t vector, key; uint64_t unused; } *segments = (void *)(job->tile + 16 * job->vectors);
  for (unsigned row = 0; row < rows; row++) {
    uint64_t index = 16 * segments[row].vector + segments[row].begin % 16, counted = 0;
    for (uint64_t at = segments[row].begin; at < segments[row].end; at++) {
      uint8_t want = job->tile[index] ^ segments[row].key;
      if (++index == 16 * job->vectors) index = 0;
      if (!job->width) {
        *(uint8_t *)at = want;
      } else if (*(uint8_t *)at != want && counted != at - at % job->width) {
        counted = at - at % job->width;
        job->wrong++;
        if (counted < job->first) job->first = counted;
      }
    }
  }
  return 0;
}

// ---- Work, which a graph can hold and replay

struct comm { char id[64], algorithm[16], protocol[16]; int rank, ranks, channels, sent[MAX_RANKS], received[MAX_RANKS]; };
struct op { enum { SEND, RECV, ADD, COPY } kind; struct comm *comm; char *data, *from; size_t bytes; int peer; };
struct ops { int count; struct op list[MAX_OPS]; };

static __thread struct ops pending, *capturing;
static __thread int depth;

static void path_of(char *path, struct comm *c, int from, int to, int serial) {
  sprintf(path, "%s/%s-%d-%d-%d", getenv("FAKE_DIR"), c->id, from, to, serial);
}

static void send_now(struct op o) {
  char path[512], draft[520];
  int links = o.peer != o.comm->rank;
  if (links && faulty("slow")) usleep(o.bytes / 20);
  if (links && faulty("hang")) stuck = 1;
  // A message from -1 tells every rank that nothing more will come.
  if (stuck) path_of(path, o.comm, -1, -1, 0); else path_of(path, o.comm, o.comm->rank, o.peer, o.comm->sent[o.peer]++);
  sprintf(draft, "%s.%d", path, o.comm->rank);
  FILE *file = fopen(draft, "w");
  fwrite(o.data, 1, o.bytes, file);
  if (links && o.bytes > 100 && faulty("corrupt")) fseek(file, 100, SEEK_SET), fputc(o.data[100] ^ 0x40, file);
  fclose(file);
  rename(draft, path);
}

static void receive_now(struct op o) {
  char path[512], never[512];
  path_of(path, o.comm, o.peer, o.comm->rank, o.comm->received[o.peer]++);
  path_of(never, o.comm, -1, -1, 0);
  FILE *file;
  while (!(file = fopen(path, "r"))) {
    if ((stuck = stuck || !access(never, F_OK))) return;
    sched_yield();
  }
  float *data = o.kind == ADD ? malloc(o.bytes) : (float *)o.data;
  if (fread(data, 1, o.bytes, file) != o.bytes) abort();
  for (size_t i = 0; o.kind == ADD && i < o.bytes / sizeof *data; i++) ((float *)o.data)[i] += data[i];
  if (o.kind == ADD) free(data);
  fclose(file);
  unlink(path);
}

static void perform(struct op o) {
  if (capturing) capturing->list[capturing->count++] = o;
  else if (o.kind == SEND) send_now(o);
  else if (o.kind != COPY) receive_now(o);
  else if (memmove(o.data, o.from, o.bytes), faulty("slowcopy")) usleep(o.bytes / 20);
}

int ncclGroupStart(void) { depth++; return 0; }

// Sends go first, since they never wait.
int ncclGroupEnd(void) {
  if (--depth > 0) return 0;
  for (int sends = 1; sends >= 0; sends--)
    for (int i = 0; i < pending.count; i++)
      if ((pending.list[i].kind == SEND) == sends) perform(pending.list[i]);
  pending.count = 0;
  return 0;
}

static int submit(struct op o) {
  ncclGroupStart();
  pending.list[pending.count++] = o;
  return ncclGroupEnd();
}

int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t bytes, void *stream) { return submit((struct op){COPY, NULL, to, from, bytes}); }
int cuStreamBeginCapture_v2(void *stream, int mode) { capturing = calloc(1, sizeof *capturing); return 0; }
int cuStreamEndCapture(void *stream, struct ops **graph) { *graph = capturing; capturing = NULL; return 0; }
int cuGraphInstantiateWithFlags(struct ops **instance, struct ops *graph, uint64_t flags) { *instance = graph; return 0; }
int cuGraphLaunch(struct ops *graph, void *stream) { for (int i = 0; i < graph->count; i++) perform(graph->list[i]); return 0; }
int cuGraphExecDestroy(struct ops *instance) { return 0; }
int cuGraphDestroy(struct ops *graph) { free(graph); return 0; }

// ---- NCCL

typedef struct { char text[128]; } id;
static const int sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
static const char *last_error = "";

static void info(const char *subsystem, const char *format, ...) {
  if (strcmp(setting("NCCL_DEBUG", ""), "INFO") || !strstr(setting("NCCL_DEBUG_SUBSYS", "INIT"), subsystem)) return;
  char text[512];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  FILE *log = fopen(setting("NCCL_DEBUG_FILE", "/dev/stdout"), "a");
  fprintf(log, "fake:%d:%d [0] NCCL INFO %s\n", getpid(), gettid(), text);
  fclose(log);
}

int ncclGetVersion(int *version) { *version = atoi(setting("FAKE_NCCL", "23203")); return 0; }
const char *ncclGetErrorString(int code) { return code == INVALID_ARGUMENT ? "invalid argument" : "unhandled system error"; }
const char *ncclGetLastError(void *comm) { return last_error; }
void ncclResetDebugInit(void) {}
int ncclCommGetAsyncError(struct comm *c, int *error) { *error = 0; return 0; }
int ncclCommDestroy(struct comm *c) { return 0; }
int ncclCommAbort(struct comm *c) { stuck = 0; return 0; }
int ncclCommRegister(struct comm *c, void *buffer, size_t bytes, void **handle) { *handle = buffer; return 0; }
int ncclCommWindowRegister(struct comm *c, void *buffer, size_t bytes, void **window, int flags) { *window = NULL; return 0; }

int ncclGetUniqueId(id *unique) {
  static _Atomic int serial;
  memset(unique, 0, sizeof *unique);
  sprintf(unique->text + 64, "%d.%d", getpid(), serial++); // in the far half, which must arrive too
  return 0;
}

static void choose(char *choice, const char *variable, const char *fallback) {
  const char *scoped = strchr(setting(variable, ""), ':');
  strcpy(choice, scoped ? scoped + 1 : fallback);
}

int ncclCommInitRankConfig(struct comm **made, int ranks, id unique, int rank, int *config) {
  struct comm *c = *made = calloc(1, sizeof *c);
  strcpy(c->id, unique.text + 64);
  c->rank = rank, c->ranks = ranks, c->channels = config && config[7] > 0 ? config[7] : 4;
  choose(c->algorithm, "NCCL_ALGO", "Ring");
  choose(c->protocol, "NCCL_PROTO", "Simple");
  printf("a library wrote this to its standard output\n");
  if (ranks > 1) info("INIT", "Channel 00/0 : %d[0] -> 0[0] via %s", rank, setting("FAKE_TRANSPORT", "P2P/CUMEM"));
  if (rank > 0) return 0;
  info("TUNING", "  Algorithm   |       Tree      |       Ring      |");
  info("TUNING", "  Protocol    |  LL | LL128 | Simple |  LL | LL128 | Simple |");
  info("TUNING", "    AllReduce | 8.0/ 5.0 | 9.0/ 0.0 | 9.0/ 9.0 | 7.0/ 6.0 | 9.0/ 0.0 | 9.0/ 10.0 |");
  return 0;
}

int ncclCommInitRank(struct comm **made, int ranks, id unique, int rank) { return ncclCommInitRankConfig(made, ranks, unique, rank, NULL); }

int ncclCommInitAll(struct comm **made, int ranks, const int *devices) {
  id unique;
  ncclGetUniqueId(&unique);
  for (int rank = 0; rank < ranks; rank++) ncclCommInitRank(&made[rank], ranks, unique, rank);
  return 0;
}

int ncclSend(char *data, size_t count, int type, int peer, struct comm *c, void *stream) {
  return submit((struct op){SEND, c, data, NULL, count * sizes[type], peer});
}

int ncclRecv(char *data, size_t count, int type, int peer, struct comm *c, void *stream) {
  return submit((struct op){RECV, c, data, NULL, count * sizes[type], peer});
}

// Each rank from `giver` (or all, if it is -1) sends to `taker` (or all). A stride of 0 means one block.
static int collective(const char *name, char *send, size_t send_stride, char *recv, size_t recv_stride, size_t bytes,
                      int giver, int taker, int sums, struct comm *c) {
  if (faulty("error") && bytes >= 1024 && c->ranks > 1) {
    stuck = 1, send_now((struct op){SEND, c, send, NULL, 0, 0});
    return last_error = "the fake cable is out", 2;
  }
  if (c->rank == 0) info("TUNING", "%s: %zu Bytes -> Algo %s proto %s channel{Lo..Hi}={0..%d}", name, bytes, c->algorithm, c->protocol, c->channels - 1);
  ncclGroupStart();
  for (int peer = 0; peer < c->ranks; peer++) {
    if ((giver < 0 || giver == c->rank) && (taker < 0 || taker == peer))
      submit((struct op){SEND, c, send + peer * send_stride, NULL, bytes, peer});
    if ((giver < 0 || giver == peer) && (taker < 0 || taker == c->rank))
      submit((struct op){sums && peer > 0 ? ADD : RECV, c, recv + peer * recv_stride, NULL, bytes, peer});
  }
  return ncclGroupEnd();
}

#define BYTES (count * sizes[type])
#define ONLY_FLOAT_SUMS if (type != FLOAT || op != 0) return INVALID_ARGUMENT

int ncclAllReduce(char *send, char *recv, size_t count, int type, int op, struct comm *c, void *stream) {
  ONLY_FLOAT_SUMS;
  return collective("AllReduce", send, 0, recv, 0, BYTES, -1, -1, 1, c);
}

int ncclReduce(char *send, char *recv, size_t count, int type, int op, int root, struct comm *c, void *stream) {
  ONLY_FLOAT_SUMS;
  return collective("Reduce", send, 0, recv, 0, BYTES, -1, root, 1, c);
}

int ncclReduceScatter(char *send, char *recv, size_t count, int type, int op, struct comm *c, void *stream) {
  ONLY_FLOAT_SUMS;
  return collective("ReduceScatter", send, BYTES, recv, 0, BYTES, -1, -1, 1, c);
}

int ncclAllGather(char *send, char *recv, size_t count, int type, struct comm *c, void *stream) {
  return collective("AllGather", send, 0, recv, BYTES, BYTES, -1, -1, 0, c);
}

int ncclBroadcast(char *send, char *recv, size_t count, int type, int root, struct comm *c, void *stream) {
  return collective("Broadcast", send, 0, recv, 0, BYTES, root, -1, 0, c);
}
