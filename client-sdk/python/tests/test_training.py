"""Each way to train in parallel ends with the weights of one process that saw all the data."""

import pytest
import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Partial, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

from harness import SIZE, on_ranks

ROWS = 4 * SIZE


def new_model(sparse=False):
    torch.manual_seed(1)
    layers = torch.nn.Embedding(20, 8, sparse=sparse), torch.nn.Linear(8, 7), torch.nn.Tanh(), torch.nn.Linear(7, 2)
    return torch.nn.Sequential(*layers)


def trained(model, rows=slice(None)):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in range(4):
        batch = torch.randint(20, [ROWS], generator=torch.Generator().manual_seed(step))
        optimizer.zero_grad()
        model(batch[rows]).square().mean().backward()
        optimizer.step()
    return list(model.parameters())


@pytest.mark.parametrize("form", ["plain", "hook", "sparse", "unused", "compiled"])
@on_ranks
def test_ddp(rank, group, form):
    model = DistributedDataParallel(
        new_model(form == "sparse"),
        process_group=group,
        bucket_cap_mb=None if form == "compiled" else 1e-4,
        find_unused_parameters=form == "unused",
    )
    if form == "hook":
        model.register_comm_hook(group, allreduce_hook)
    if form == "compiled":
        model = torch.compile(model, backend="eager")
    torch.testing.assert_close(trained(model, slice(rank, None, SIZE)), trained(new_model()))


@on_ranks
def test_fsdp2(rank, group):
    model, mesh = new_model(), init_device_mesh("cpu", (SIZE,))
    for part in (model[1], model[3], model):
        fully_shard(part, mesh=mesh)
    shards = trained(model, slice(rank, None, SIZE))
    torch.testing.assert_close([shard.full_tensor() for shard in shards], trained(new_model()))


@on_ranks
def test_a_device_mesh_of_two_dimensions(rank, group):
    mesh = init_device_mesh("cpu", (1, SIZE), mesh_dim_names=("replica", "shard"))
    assert dist.get_backend(mesh.get_group("shard")) == "tutti"
    matrix = torch.arange(36.0).view(6, 6)
    left = distribute_tensor(matrix, mesh["shard"], [dist.tensor.Shard(1)])
    product = left @ left.redistribute(placements=[dist.tensor.Shard(0)])
    assert product.placements == (Partial(),)
    torch.testing.assert_close(product.full_tensor(), matrix @ matrix)
