// The faults that tests plant in a real library, from outside. mpiwrap.c and ncclwrap.c include this.
// Each is a library that is named in place of the real one, and that passes its calls on.
//
//   PLANT        the fault, in each allreduce and broadcast of floats:
//     always       changes a byte in the output
//     queued       does so in every call but the first after a barrier
//     rare         does so in one call of PLANT_EVERY
//     skip         does nothing in every call but the first after a barrier, on all ranks
//     input        changes a byte in the input
//     past         writes one byte just past the output
//     before       writes one byte just before the output
//     thenhang     changes a byte in one queued call, and never returns from any later one
//     slowdown     takes 5 ms for each call after the first three
//     stall        takes half a second in five calls, which are PLANT_EVERY apart
//   PLANT_RANK   the rank that has the fault, 0 by default
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The including file defines how a byte of the library's memory is changed.
static void spoil_byte(char *at, void *stream);

static int calls, calls_since_barrier, corrupted;

static int planted(const char *fault) { return getenv("PLANT") && !strcmp(getenv("PLANT"), fault); }
static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

// Returns 0 if the call is to be skipped.
static int before_call(int rank) {
  calls++;
  calls_since_barrier++;
  if (rank == number("PLANT_RANK")) {
    while (planted("thenhang") && corrupted && calls_since_barrier == 1) sleep(1);
    if (planted("slowdown") && calls > 3) usleep(5000);
    if (planted("stall") && calls % number("PLANT_EVERY") == 0 && calls / number("PLANT_EVERY") <= 5) usleep(500000);
  }
  return !planted("skip") || calls_since_barrier == 1;
}

// input is null where it is the output too.
static void after_call(int rank, const void *input, void *output, size_t bytes, void *stream) {
  if (rank != number("PLANT_RANK") || bytes == 0) return;
  int queued = calls_since_barrier > 1;
  if (planted("always") || ((planted("queued") || planted("thenhang")) && queued) ||
      (planted("rare") && calls % number("PLANT_EVERY") == 0)) {
    spoil_byte((char *)output + bytes / 2, stream);
    corrupted = 1;
  }
  if (planted("input") && input) spoil_byte((char *)input + bytes / 2, stream);
  if (planted("past")) spoil_byte((char *)output + bytes, stream);
  if (planted("before")) spoil_byte((char *)output - 1, stream);
}
