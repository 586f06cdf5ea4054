// The fake's CUDA driver.
#include "fake.h"

enum { MIB = 1 << 20, FREE_MIB = 40, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_READY = 600, COMPUTE_MINOR = 76 };

static __thread int current;

const char *setting(const char *name, const char *fallback) { return getenv(name) ? getenv(name) : fallback; }

static int gpu_number(int index) {
  const char *list = setting("FAKE_GPUS", "0");
  for (; index > 0 && list; index--) list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
  return list && *list ? atoi(list) : -1;
}

int faulty(const char *fault) {
  if (!getenv("FAKE_FAULT")) return 0;
  char faults[128], wanted[32];
  snprintf(faults, sizeof faults, ",%s,", getenv("FAKE_FAULT"));
  snprintf(wanted, sizeof wanted, ",%s,", fault);
  return strstr(faults, wanted) && atoi(setting("FAKE_FAULT_GPU", "0")) == gpu_number(current);
}

static size_t total(void) { return (size_t)(atoi(setting("FAKE_USED_MIB", "0")) + FREE_MIB) * MIB; }

int cuInit(unsigned flags) { return gpu_number(0) < 0 ? NO_DEVICE : 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int room, int device) { snprintf(name, room, "Fake GPU"); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, gpu_number(device), 16); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = total(); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == COMPUTE_MINOR ? 0 : 9; return 0; }
int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { *context = device + 1; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxSetCurrent(intptr_t context) { current = context - 1; return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *all) { *free = FREE_MIB * MIB; *all = total(); return 0; }
int cuMemAlloc_v2(void **memory, size_t bytes) { return posix_memalign(memory, 256, bytes) ? OUT_OF_MEMORY : 0; }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { return cuMemAlloc_v2(memory, bytes); }
int cuStreamCreate(intptr_t *stream, unsigned flags) { *stream = 1; return 0; }
int cuStreamQuery(void *stream) { return stream_is_idle() ? 0 : NOT_READY; }
int cuModuleGetFunction(intptr_t *kernel, void *module, const char *name) { *kernel = 1; return 0; }

int cuModuleLoadData(intptr_t *module, const char *ptx) {
  printf("the driver keeps its kernels in %s\n", setting("CUDA_CACHE_PATH", "~/.nv"));
  *module = 1;
  return 0;
}

int cuGetErrorString(int code, const char **text) {
  *text = code == NO_DEVICE ? "no CUDA-capable device is detected" : "fake";
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = 0;
  while (gpu_number(*count) >= 0) ++*count;
  return 0;
}

int cuDeviceGetPCIBusId(char *id, int room, int device) {
  snprintf(id, room, "0000:%02X:00.0", gpu_number(device));
  return 0;
}

static int copy(void *to, void *from, size_t bytes, double micros) {
  enqueue((struct work){.kind = COPY, .data = to, .from = from, .bytes = bytes, .micros = micros});
  return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, void *stream) { return copy(to, from, bytes, 0); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, void *stream) { return copy(to, from, bytes, 0); }

int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes, void *stream) {
  return copy(to, from, bytes, faulty("slowcopy") ? bytes / 20.0 : atof(setting("FAKE_PROBE_US", "0")));
}

int cuLaunchKernel(void *kernel, unsigned columns, unsigned rows, unsigned z, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **params, void **extra) {
  enqueue((struct work){.kind = PATTERN, .data = *(char **)params[0], .bytes = rows});
  return 0;
}

int cuEventCreate(struct event **event, unsigned flags) { *event = calloc(1, sizeof **event); return 0; }

int cuEventRecord(struct event *event, void *stream) {
  event->pending++;
  enqueue((struct work){.kind = EVENT, .data = (char *)event});
  return 0;
}

int cuEventQuery(struct event *event) {
  stream_is_idle();
  return event->pending == 0 && now() >= event->time ? 0 : NOT_READY;
}

int cuEventElapsedTime(float *millis, struct event *from, struct event *to) {
  *millis = (to->time - from->time) / 1e3;
  return from->pending || to->pending ? NOT_READY : 0;
}

int cuStreamBeginCapture_v2(void *stream, int mode) { capturing = calloc(1, sizeof *capturing); return 0; }
int cuStreamEndCapture(void *stream, struct work_list **graph) { *graph = capturing; capturing = NULL; return 0; }
int cuGraphInstantiateWithFlags(void **instance, void *graph, uint64_t flags) { *instance = graph; return 0; }
int cuGraphExecDestroy(struct work_list *instance) { return 0; }
int cuGraphDestroy(struct work_list *graph) { free(graph->items); free(graph); return 0; }

int cuGraphLaunch(struct work_list *graph, void *stream) {
  for (size_t i = 0; i < graph->count; i++) enqueue(graph->items[i]);
  return 0;
}
