// The fake's NCCL.
#include "fake.h"

#include <pthread.h>
#include <stdarg.h>

enum { CUDA_ERROR = 1, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, REMOTE_ERROR = 6, IN_PROGRESS = 7 };
enum { FLOAT = 7, SUM = 0, FIRST_MULSUM = 100, EVERYONE = -1 };

typedef struct { char text[128]; } id;

// ncclConfig_t of NCCL 2.30, with the fields that the fake does not read folded together.
struct config {
  size_t size;
  unsigned magic, version;
  int blocking, cga_cluster_size, min_ctas, max_ctas;
  char unread[56];
  int max_p2p_peers;
};

static const int sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
static const char *last_error = "";

static __thread struct work_list group;
static __thread int group_depth;
static __thread struct comm *group_comm;
static __thread int collectives_so_far;

int cuMemAlloc_v2(void **memory, size_t bytes);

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

static int version(void) { return atoi(setting("FAKE_NCCL", "23203")); }

int ncclGetVersion(int *code) { *code = version(); return 0; }
const char *ncclGetLastError(void *comm) { return last_error; }

const char *ncclGetErrorString(int code) {
  if (code == CUDA_ERROR) return "unhandled cuda error";
  if (code == INVALID_ARGUMENT) return "invalid argument";
  return code == REMOTE_ERROR ? "remote process exited or there was a network error" : "unhandled system error";
}

// ---- Communicators

int ncclGetUniqueId(id *unique) {
  static _Atomic int serial;
  memset(unique, 0, sizeof *unique);
  sprintf(unique->text + 64, "%d.%d", getpid(), serial++); // in the far half, which must arrive too
  return 0;
}

// Ends a call that takes so long. A non-blocking communicator returns at once, and gives the result later.
static int finish_call(struct comm *c, double micros, int result) {
  if (c->blocking) {
    if (micros >= 1000) usleep(micros);
    return result;
  }
  c->busy_until = now() + micros;
  if (result != 0) c->error = result;
  return IN_PROGRESS;
}

int ncclCommGetAsyncError(struct comm *c, int *state) {
  *state = now() < c->busy_until ? IN_PROGRESS : c->error;
  return 0;
}

static void choose(char *choice, const char *variable, const char *fallback) {
  const char *scoped = strchr(setting(variable, ""), ':');
  snprintf(choice, 16, "%s", scoped ? scoped + 1 : fallback);
}

static size_t own_stack_bytes(void) {
  pthread_attr_t attributes;
  size_t bytes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

// Like aws-ofi-nccl, the plugin looks at the fabric once, and leaves a variable that is set alone.
static void start_network_plugin(void) {
  if (getenv("FAKE_GUARD")) setenv("NCCL_PROTO", "simple", 0);
}

static void log_tuning_table(void) {
  int only_simple = !strcmp(setting("NCCL_PROTO", ""), "simple");
  info("TUNING", "  Algorithm   |       Tree      |       Ring      |");
  info("TUNING", "  Protocol    |  LL | LL128 | Simple |  LL | LL128 | Simple |");
  info("TUNING", "    AllReduce | 8.0/ %s | 9.0/ 0.0 | 9.0/ 9.0 | 7.0/ %s | 9.0/ 0.0 | 9.0/ 10.0 |",
       only_simple ? "0.0" : "5.0", only_simple ? "0.0" : "6.0");
}

static _Atomic int open_comms;

int ncclCommInitRankConfig(struct comm **made, int ranks, id unique, int rank, struct config *config) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static __thread int started;
  pthread_once(&once, start_network_plugin);

  struct comm *c = *made = calloc(1, sizeof *c);
  strcpy(c->id, unique.text + 64);
  c->rank = rank;
  c->ranks = ranks;
  c->blocking = !config || config->blocking != 0;
  c->channels = config && config->max_ctas > 0 ? config->max_ctas : 4;
  choose(c->algorithm, "NCCL_ALGO", "Ring");
  choose(c->protocol, "NCCL_PROTO", "Simple");

  int max_p2p_peers = config && config->version >= 23000 && config->max_p2p_peers > 0 ? config->max_p2p_peers : 0;
  printf("a library wrote this to its standard output: NCCL_PROTO=%s maxP2pPeers=%d stack=%zu open=%d\n",
         setting("NCCL_PROTO", "unset"), max_p2p_peers, own_stack_bytes(), ++open_comms);
  if (getenv("FAKE_PROFILER")) info("INIT", "PROFILER/Plugin: Loaded fake (v5)");
  if (ranks > 1) info("INIT", "Channel 00/0 : %d[0] -> 0[0] via %s", rank, setting("FAKE_TRANSPORT", "P2P/CUMEM"));
  if (rank == 0) log_tuning_table();

  if (faulty("hiddengpu")) last_error = "Cuda failure 101 'invalid device ordinal'";
  double micros = started++ ? 200 : 200 + 1e3 * atof(setting("FAKE_START_MS", "0"));
  return finish_call(c, micros, faulty("hiddengpu") ? CUDA_ERROR : 0);
}

int ncclCommInitRank(struct comm **made, int ranks, id unique, int rank) {
  return ncclCommInitRankConfig(made, ranks, unique, rank, NULL);
}

int ncclCommInitAll(struct comm **made, int ranks, const int *devices) {
  id unique;
  ncclGetUniqueId(&unique);
  int result = 0;
  for (int rank = 0; rank < ranks && result == 0; rank++) result = ncclCommInitRank(&made[rank], ranks, unique, rank);
  return result;
}

int ncclCommDestroy(struct comm *c) {
  open_comms--;
  if (getenv("FAKE_PROFILER")) {
    FILE *profile = fopen(getenv("FAKE_PROFILER"), "a");
    fprintf(profile, "rank %d\n", c->rank);
    fclose(profile);
  }
  return 0;
}

int ncclCommAbort(struct comm *c) {
  open_comms--;
  drop_stream();
  return 0;
}

// ---- Operations

int ncclGroupStart(void) { group_depth++; return 0; }

// The operations of a group run side by side, so none sees what another receives. Here all sends go first.
int ncclGroupEnd(void) {
  if (--group_depth > 0 || group.count == 0) return 0;
  for (size_t i = 0; i < group.count; i++) {
    if (group.items[i].kind != RECEIVE && group.items[i].kind != ADD) enqueue(group.items[i]);
  }
  for (size_t i = 0; i < group.count; i++) {
    if (group.items[i].kind == RECEIVE || group.items[i].kind == ADD) enqueue(group.items[i]);
  }
  group.count = 0;
  return finish_call(group_comm, 2, 0);
}

static int submit(struct work work) {
  ncclGroupStart();
  group_comm = work.comm;
  append(&group, work);
  return ncclGroupEnd();
}

int ncclSend(char *data, size_t count, int type, int peer, struct comm *c, void *stream) {
  enum { UINT8 = 1 };
  double micros = type == UINT8 ? atof(setting("FAKE_PROBE_US", "0")) : 0;
  if (bridged(c->rank) && bridged(peer)) micros /= 4;
  return submit((struct work){.micros = micros, .kind = SEND, .comm = c, .data = data, .bytes = count * sizes[type], .peer = peer});
}

int ncclRecv(char *data, size_t count, int type, int peer, struct comm *c, void *stream) {
  return submit((struct work){.kind = RECEIVE, .comm = c, .data = data, .bytes = count * sizes[type], .peer = peer});
}

// How one collective moves its blocks.
struct traffic {
  const char *name;
  // The giver sends to the taker. Each is a rank, or EVERYONE.
  int giver, taker;
  // These are set where a buffer has one block for each rank.
  int sends_blocks, receives_blocks;
  int reduces, chain;
};

static int collective(struct traffic t, char *send, char *recv, size_t count, int type, int op, struct comm *c) {
  size_t bytes = count * sizes[type];
  int large = bytes >= 1024 && c->ranks > 1;
  if (t.reduces && (type != FLOAT || (op != SUM && op < FIRST_MULSUM))) return INVALID_ARGUMENT;
  if (large && faulty("error")) {
    last_error = "the fake cable is out";
    return finish_call(c, 100, SYSTEM_ERROR);
  }
  if (large && (faulty("lateerror") || faulty("latehang"))) {
    if (faulty("lateerror")) last_error = "the fake cable fell out";
    int result = submit((struct work){.kind = HANG, .comm = c});
    if (faulty("lateerror")) c->error = REMOTE_ERROR;
    return result;
  }
  if (c->rank == 0) {
    info("TUNING", "%s: %zu Bytes -> Algo %s proto %s channel{Lo..Hi}={0..%d}",
         t.name, bytes, c->algorithm, c->protocol, c->channels - 1);
  }

  double micros = ++collectives_so_far > 3 && faulty("slowdown") ? 5000 : atof(setting("FAKE_OP_US", "0"));
  if (getenv("FAKE_LATER_AFTER") && collectives_so_far > atoi(getenv("FAKE_LATER_AFTER"))) {
    micros = atof(setting("FAKE_LATER_OP_US", "0"));
  }
  double hop = t.chain ? atof(setting("FAKE_HOP_US", "0")) : 0;
  ncclGroupStart();
  submit((struct work){.kind = DELAY, .comm = c, .micros = micros});
  for (int peer = 0; peer < c->ranks; peer++) {
    if ((t.giver == EVERYONE || t.giver == c->rank) && (t.taker == EVERYONE || t.taker == peer)) {
      submit((struct work){
          .kind = SEND, .comm = c, .data = send + peer * bytes * t.sends_blocks, .bytes = bytes, .peer = peer,
          .micros = hop * ((peer - c->rank + c->ranks) % c->ranks), .scale = op >= FIRST_MULSUM ? op - FIRST_MULSUM : 0});
    }
    if ((t.giver == EVERYONE || t.giver == peer) && (t.taker == EVERYONE || t.taker == c->rank)) {
      submit((struct work){
          .kind = t.reduces && peer > 0 ? ADD : RECEIVE, .comm = c,
          .data = recv + peer * bytes * t.receives_blocks, .bytes = bytes, .peer = peer});
    }
  }
  return ncclGroupEnd();
}

// The scalar must be a small whole float, which the operation's number then holds.
int ncclRedOpCreatePreMulSum(int *op, float *scalar, int type, int residence, struct comm *c) {
  *op = FIRST_MULSUM + (int)*scalar;
  return type == FLOAT ? 0 : INVALID_ARGUMENT;
}

int ncclAllReduce(char *send, char *recv, size_t count, int type, int op, struct comm *c, void *stream) {
  return collective((struct traffic){"AllReduce", EVERYONE, EVERYONE, .reduces = 1}, send, recv, count, type, op, c);
}

int ncclReduce(char *send, char *recv, size_t count, int type, int op, int root, struct comm *c, void *stream) {
  return collective((struct traffic){"Reduce", EVERYONE, root, .reduces = 1, .chain = 1}, send, recv, count, type, op, c);
}

int ncclReduceScatter(char *send, char *recv, size_t count, int type, int op, struct comm *c, void *stream) {
  struct traffic t = {"ReduceScatter", EVERYONE, EVERYONE, .sends_blocks = 1, .reduces = 1};
  return collective(t, send, recv, count, type, op, c);
}

int ncclAllGather(char *send, char *recv, size_t count, int type, struct comm *c, void *stream) {
  return collective((struct traffic){"AllGather", EVERYONE, EVERYONE, .receives_blocks = 1}, send, recv, count, type, SUM, c);
}

int ncclBroadcast(char *send, char *recv, size_t count, int type, int root, struct comm *c, void *stream) {
  return collective((struct traffic){"Broadcast", root, EVERYONE, .chain = 1}, send, recv, count, type, SUM, c);
}

// ---- Calls that only some versions have

static int all_to_all(char *send, char *recv, size_t count, int type, struct comm *c, void *stream) {
  struct traffic t = {"AlltoAll", EVERYONE, EVERYONE, .sends_blocks = 1, .receives_blocks = 1};
  return collective(t, send, recv, count, type, SUM, c);
}

static int gather(char *send, char *recv, size_t count, int type, int root, struct comm *c, void *stream) {
  return collective((struct traffic){"Gather", EVERYONE, root, .receives_blocks = 1}, send, recv, count, type, SUM, c);
}

static int scatter(char *send, char *recv, size_t count, int type, int root, struct comm *c, void *stream) {
  return collective((struct traffic){"Scatter", root, EVERYONE, .sends_blocks = 1}, send, recv, count, type, SUM, c);
}

static int allocate(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
static int register_buffer(struct comm *c, void *buffer, size_t bytes, void **handle) { *handle = buffer; return 0; }
static int register_window(struct comm *c, void *buffer, size_t bytes, void **window, int flags) { *window = NULL; return 0; }
static void reset_log(void) {}

static int has(const char *call, int since) {
  char lacking[256], wanted[64];
  snprintf(lacking, sizeof lacking, ",%s,", setting("FAKE_WITHOUT", ""));
  snprintf(wanted, sizeof wanted, ",%s,", call);
  return version() >= since && !strstr(lacking, wanted);
}

// The loader runs a symbol's resolver when the symbol is looked up, and a null address means that it is missing.
#define SINCE(code, call, function) \
  static void *resolve_##call(void) { return has(#call, code) ? (void *)function : NULL; } \
  void call(void) __attribute__((ifunc("resolve_" #call)));

SINCE(21900, ncclMemAlloc, allocate)
SINCE(21900, ncclCommRegister, register_buffer)
SINCE(22400, ncclResetDebugInit, reset_log)
SINCE(22700, ncclCommWindowRegister, register_window)
SINCE(22800, ncclAlltoAll, all_to_all)
SINCE(22800, ncclGather, gather)
SINCE(22800, ncclScatter, scatter)
SINCE(23000, ncclResetDebugInitInternal, reset_log)
