"""The sum of sparse tensors, as DDP makes it for a sparse embedding. It blocks."""

import torch
from torch import Tensor

from ._group import ALL_GATHER, REDUCTIONS, Group
from ._work import Work
from .errors import MismatchError, TuttiError


def all_reduce(group: Group, tensor: Tensor, reduction: int) -> Work:
    if REDUCTIONS[reduction] != "SUM":
        raise TuttiError(f"sparse tensors have SUM, but no {REDUCTIONS[reduction]}")
    own = tensor.detach().coalesce()
    layout = hash((own.sparse_dim(), *own.shape))
    layouts, entries = _joined(group, torch.tensor([[layout, len(own.values())]]), [1] * group.size).T.tolist()
    if set(layouts) != {layout}:
        others = [rank for rank, theirs in enumerate(layouts) if theirs != layout]
        message = f"all_reduce: the sparse tensors of ranks {others} differ in shape from rank {group.rank}'s"
        group.abort(message)
        raise MismatchError(message)
    indices, values = _joined(group, own.indices().T, entries).T, _joined(group, own.values(), entries)
    with torch.no_grad():
        tensor.copy_(torch.sparse_coo_tensor(indices, values, own.shape, check_invariants=False).coalesce())
    work = Work({}, (tensor,), ())
    work.end(0)
    return work


def _joined(group: Group, own: Tensor, rows: list[int]) -> Tensor:
    """Returns all ranks' rows, in rank order."""
    joined = own.new_empty((sum(rows), *own.shape[1:]))
    width = own.shape[1:].numel() * (2 if own.is_complex() else 1)
    group.call(ALL_GATHER, (own,), (joined,), True, group.timeout_nanos, out_counts=[width * each for each in rows])
    return joined
