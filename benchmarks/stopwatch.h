/* Times calls by the method in docs/performance.md. Every rank gets the same figures. */
#pragma once
#include <mpi.h>
#include <stdlib.h>

enum { BATCHES = 5 };
static const double BATCH_SECONDS = 0.05, WARM_UP_SECONDS = 0.3;

/* Seconds per call on the slowest rank. */
static double batch(void (*run)(long calls), long calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  run(calls);
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds / calls;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* The median batch's. */
static double seconds_per_call(void (*run)(long calls)) {
  long calls = 3;
  for (double spent = 0; spent < WARM_UP_SECONDS;) {
    double each = batch(run, calls);
    spent += each * calls;
    long fitting = BATCH_SECONDS / each;
    calls = fitting < 3 ? 3 : fitting > 10 * calls ? 10 * calls : fitting;
  }
  double times[BATCHES];
  for (int b = 0; b < BATCHES; b++) times[b] = batch(run, calls);
  qsort(times, BATCHES, sizeof *times, ascending);
  return times[BATCHES / 2];
}
