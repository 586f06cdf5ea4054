// The fake's streams, and the work that runs on them.
#include "fake.h"

#include <math.h>
#include <time.h>

static __thread struct work_list queue;
static __thread size_t done;
static __thread double stream_clock;
__thread struct work_list *capturing;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

void append(struct work_list *list, struct work work) {
  if (list->count == list->room) {
    list->room = 2 * list->room + 64;
    list->items = realloc(list->items, list->room * sizeof work);
  }
  list->items[list->count++] = work;
}

void enqueue(struct work work) {
  work.queued_at = now();
  append(capturing ? capturing : &queue, work);
}

void drop_stream(void) {
  queue.count = done = 0;
  stream_clock = 0;
}

static void path_of(char *path, struct comm *c, int from, int to, int serial) {
  sprintf(path, "%s/%s-%d-%d-%d", getenv("FAKE_DIR"), c->id, from, to, serial);
}

// A message is the time of its arrival, followed by its data.
static int send_message(struct work w) {
  int crosses_link = w.peer != w.comm->rank;
  if (crosses_link && faulty("hang")) return 0;
  if (crosses_link && faulty("slow")) stream_clock += w.bytes / 20.0;

  char *data = malloc(w.bytes + 1);
  memcpy(data, w.data, w.bytes);
  for (size_t i = 0; w.scale != 0 && i < w.bytes / sizeof(float); i++) ((float *)data)[i] *= w.scale;
  if (crosses_link && w.bytes > 103 && faulty("corrupt")) data[103] ^= 0x20;

  char path[512], draft[520];
  path_of(path, w.comm, w.comm->rank, w.peer, w.comm->sent[w.peer]++);
  sprintf(draft, "%s.draft", path);
  double arrival = stream_clock + w.micros;
  FILE *file = fopen(draft, "w");
  fwrite(&arrival, sizeof arrival, 1, file);
  fwrite(data, 1, w.bytes, file);
  fclose(file);
  rename(draft, path);
  free(data);
  return 1;
}

static int receive_message(struct work w) {
  char path[512];
  path_of(path, w.comm, w.peer, w.comm->rank, w.comm->received[w.peer]);
  FILE *file = fopen(path, "r");
  if (!file) return 0;
  w.comm->received[w.peer]++;

  double arrival;
  float *data = w.kind == ADD ? malloc(w.bytes + 1) : (float *)w.data;
  if (fread(&arrival, sizeof arrival, 1, file) != 1 || fread(data, 1, w.bytes, file) != w.bytes) abort();
  fclose(file);
  unlink(path);
  if (w.kind == ADD) {
    for (size_t i = 0; i < w.bytes / sizeof *data; i++) ((float *)w.data)[i] += data[i];
    free(data);
  }
  stream_clock = fmax(stream_clock, arrival);
  return 1;
}

// The pattern kernel's job, as its source describes it.
struct job {
  uint64_t wrong, first;
  uint32_t vectors, width;
  uint64_t unused;
  uint8_t tile[];
};

struct segment {
  uint64_t begin, end;
  uint32_t vector, key;
  uint64_t unused;
};

static void count_wrong(struct job *job, const uint8_t *memory, const uint8_t *want, size_t length, uint64_t *counted) {
  for (size_t i = 0; i < length; i++) {
    uint64_t element = (uint64_t)(memory + i) / job->width * job->width;
    if (memory[i] != want[i] && element != *counted) {
      *counted = element;
      job->wrong++;
      if (element < job->first) job->first = element;
    }
  }
}

static void run_pattern(struct job *job, struct segment segment) {
  size_t tile_bytes = 16 * job->vectors;
  size_t phase = 16 * segment.vector + segment.begin % 16;
  uint64_t counted = 0;
  uint8_t want[4096];
  for (uint64_t at = segment.begin; at < segment.end;) {
    size_t length = fmin(sizeof want, fmin(tile_bytes - phase, segment.end - at));
    for (size_t i = 0; i < length; i++) want[i] = job->tile[phase + i] ^ segment.key;
    if (job->width == 0) {
      memcpy((void *)at, want, length);
    } else if (memcmp((void *)at, want, length) != 0) {
      count_wrong(job, (uint8_t *)at, want, length, &counted);
    }
    at += length;
    phase = (phase + length) % tile_bytes;
  }
}

// Returns 0 if the work cannot be done yet.
static int perform(struct work w) {
  stream_clock = fmax(stream_clock, w.queued_at);
  switch (w.kind) {
  case DELAY:
    stream_clock += w.micros;
    return 1;
  case SEND:
    return send_message(w);
  case RECEIVE:
  case ADD:
    return receive_message(w);
  case COPY:
    memmove(w.data, w.from, w.bytes);
    stream_clock += w.micros;
    return 1;
  case PATTERN: {
    struct job *job = (struct job *)w.data;
    struct segment *segments = (struct segment *)(job->tile + 16 * job->vectors);
    for (size_t row = 0; row < w.bytes; row++) run_pattern(job, segments[row]);
    return 1;
  }
  case EVENT:
    ((struct event *)w.data)->time = stream_clock;
    ((struct event *)w.data)->pending--;
    return 1;
  case HANG:
    return 0;
  }
  return 0;
}

int stream_is_idle(void) {
  // Work waits for the clock, so that a long queue takes as long as it would on a device.
  const double most_ahead = 50e3;
  while (done < queue.count && stream_clock < now() + most_ahead && perform(queue.items[done])) done++;
  if (done < queue.count) return 0;
  queue.count = done = 0;
  return now() >= stream_clock;
}
