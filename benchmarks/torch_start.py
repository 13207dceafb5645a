"""Prints what `init_process_group` takes, and a rank's memory once it has rested and made calls.

Usage: torchrun --nproc-per-node 2 torch_start.py BACKEND
"""

import importlib
import resource
import sys
import time

import torch
import torch.distributed as dist

CALLS = 5000
REST_SECONDS = 5  # in which Tutti warms its code up

if __name__ == "__main__":
    start = time.perf_counter()
    if sys.argv[1] == "tutti":
        importlib.import_module("tutti")
    dist.init_process_group(sys.argv[1])
    seconds = time.perf_counter() - start
    time.sleep(REST_SECONDS)
    tensor = torch.zeros(1 << 14)
    for _ in range(CALLS):
        dist.all_reduce(tensor)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"rank {dist.get_rank()}: started in {seconds:.2f} s, peak resident {peak} MiB")
    dist.destroy_process_group()
