/* The twin of HaloExchange.java. It times both usual forms of the exchange, and prints the quicker.
   Usage: mpi_halo SIZES (the bytes of a row, as a comma list). */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "stopwatch.h"

enum { LINE_DOUBLES = 64 / sizeof(double), ROWS = 2, UPWARD = 0, DOWNWARD = 1 };
static int rank, ranks, side, above, below;
static long steps;
static double *strips[2], *cells;

static double *row(int index) { return cells + (size_t)index * side; }

static void by_sendrecv(void) {
  MPI_Sendrecv(row(1), side, MPI_DOUBLE, above, UPWARD, row(ROWS + 1), side, MPI_DOUBLE, below, UPWARD,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(row(ROWS), side, MPI_DOUBLE, below, DOWNWARD, row(0), side, MPI_DOUBLE, above, DOWNWARD,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void by_waitall(void) {
  MPI_Request requests[4];
  MPI_Irecv(row(ROWS + 1), side, MPI_DOUBLE, below, UPWARD, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(row(0), side, MPI_DOUBLE, above, DOWNWARD, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(row(1), side, MPI_DOUBLE, above, UPWARD, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(row(ROWS), side, MPI_DOUBLE, below, DOWNWARD, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void write_row(double *values, int neighbour) {
  if (neighbour == MPI_PROC_NULL) return;
  for (int i = 0; i < side; i += LINE_DOUBLES) values[i] = steps + rank;
}

static void check_row(const double *values, int neighbour) {
  if (neighbour == MPI_PROC_NULL) return;
  for (int i = 0; i < side; i += LINE_DOUBLES)
    if (values[i] != steps + neighbour) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void (*exchange)(void);

static void run_steps(long count) {
  for (long i = 0; i < count; i++) {
    cells = strips[++steps % 2];
    write_row(row(1), above);
    write_row(row(ROWS), below);
    exchange();
    check_row(row(0), above);
    check_row(row(ROWS + 1), below);
  }
}

static void measure(long bytes) {
  side = bytes / sizeof(double);
  for (int i = 0; i < 2; i++) strips[i] = calloc(ROWS + 2, bytes);
  exchange = by_sendrecv;
  double blocking = seconds_per_call(run_steps);
  exchange = by_waitall;
  double waiting = seconds_per_call(run_steps);
  if (rank == 0) printf("halo,%d,%ld,%.3f\n", ranks, bytes, (blocking < waiting ? blocking : waiting) * 1e6);
  for (int i = 0; i < 2; i++) free(strips[i]);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc != 2) MPI_Abort(MPI_COMM_WORLD, 2);
  above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
  for (char *size = argv[1]; *size; size += *size == ',') measure(strtol(size, &size, 10));
  return MPI_Finalize();
}
