"""Times a back end of torch.distributed by the method in docs/performance.md.

Usage: torch_sweep.py BACKEND OPS SIZES (comma lists), once for each rank, with torchrun's variables.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

BATCHES = 5
BATCH_SECONDS = 0.05
WARM_UP_SECONDS = 0.3
LAYERS, ROWS = 4, 32


def training_step(name: str, ranks: int, weights: int) -> Callable[[], object]:
    side = max(1, round((weights / LAYERS) ** 0.5))
    layers = [torch.nn.Linear(side, side) for _ in range(LAYERS)]
    model: torch.nn.Module = torch.nn.Sequential(*layers)
    if name == "fsdp":
        mesh = init_device_mesh("cpu", (ranks,))
        for module in (*layers, model):
            fully_shard(module, mesh=mesh)
    else:
        model = DistributedDataParallel(model)
    optimizer, rows = torch.optim.SGD(model.parameters(), 1e-3), torch.randn(ROWS, side)

    def train() -> None:
        model(rows).pow(2).mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return train


def operation(name: str, rank: int, ranks: int, count: int) -> Callable[[], object]:
    if name in ("ddp", "fsdp"):
        return training_step(name, ranks, count)
    source = torch.rand(count * ranks) + 1
    target = source.clone()
    one_in, one_out = source[:count], target[:count]
    sources, targets = list(source.chunk(ranks)), list(target.chunk(ranks))

    def send_recv() -> None:
        if rank == 0:
            dist.send(one_in, 1)
        elif rank == 1:
            dist.recv(one_out, 0)

    operations: dict[str, Callable[[], object]] = {
        "sendrecv": send_recv,
        "barrier": dist.barrier,
        "broadcast": lambda: dist.broadcast(one_out, 0),
        "reduce": lambda: dist.reduce(one_out, 0),
        "allreduce": lambda: dist.all_reduce(one_out),
        "scatter": lambda: dist.scatter(one_out, sources if rank == 0 else None, 0),
        "gather": lambda: dist.gather(one_in, targets if rank == 0 else None, 0),
        "allgather": lambda: dist.all_gather(targets, one_in),
        "reducescatter": lambda: dist.reduce_scatter(one_out, sources),
        "alltoall": lambda: dist.all_to_all_single(target, source),
    }
    return operations[name]


def batch(run: Callable[[], object], calls: int) -> float:
    """Seconds per call on the slowest rank."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    seconds = torch.tensor([time.perf_counter() - start], dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds) / calls


def sweep(backend: str, names: list[str], sizes: list[int]) -> None:
    if backend == "tutti":
        importlib.import_module(backend)
    torch.set_num_threads(1)
    dist.init_process_group(backend)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    for name in names:
        for size in [0] if name == "barrier" else sizes:
            run = operation(name, rank, ranks, size // 4)
            calls, spent = 3, 0.0
            while spent < WARM_UP_SECONDS:
                each = batch(run, calls)
                spent += each * calls
                calls = max(3, min(10 * calls, int(BATCH_SECONDS / each)))
            seconds = statistics.median(batch(run, calls) for _ in range(BATCHES))
            if rank == 0:
                print(f"{name},{ranks},{size},{seconds * 1e6:.3f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    sweep(sys.argv[1], sys.argv[2].split(","), [int(size) for size in sys.argv[3].split(",")])
