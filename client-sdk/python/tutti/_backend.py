"""PyTorch's calls, in terms of Tutti's."""

import functools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Backend

from . import _group, _sparse
from ._dynamo import never_compiled
from ._group import ALL_GATHER, ALL_REDUCE, ALL_TO_ALL, BROADCAST, GATHER, REDUCE, REDUCE_SCATTER, SCATTER, Group
from ._work import LONGEST_NANOS, Several, Work, nanos
from .errors import OperationTimeoutError, RankFailedError, TuttiError

NAME = "tutti"
ZERO = timedelta(0)
ORDINALS = {getattr(dist.ReduceOp, name): ordinal for ordinal, name in enumerate(_group.REDUCTIONS)}

Tensors = Sequence[Tensor]
Options = Any  # each call has a type of its own, and they share no base


def _reduction(opts: Options) -> int:
    try:
        return ORDINALS[opts.reduceOp.op]
    except KeyError:
        raise TuttiError(f"the tutti back end has no {opts.reduceOp.op.name}") from None


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise TuttiError(f"the tutti back end takes one tensor or list for each rank, not {len(items)}")
    return items[0]


def _count(tensor: Tensor) -> int:
    return tensor.numel() * (2 if tensor.is_complex() else 1)


def _row_counts(tensor: Tensor, splits: Sequence[int], size: int) -> list[int]:
    rows = len(tensor)
    if splits and sum(splits) != rows or not splits and rows % size:
        raise TuttiError(f"all_to_all_single: {rows} rows cannot be split {splits or 'evenly'} among {size} ranks")
    return [part * (_count(tensor) // max(rows, 1)) for part in splits or [rows // size] * size]


@never_compiled
class TuttiBackend(Backend):
    """A blocking call gives no work. A list of like tensors makes the same call as one, which Java ranks can meet."""

    # PyTorch looks each of these up until the stack overflows, unless a subclass has it.
    supports_coalescing = supports_reconfigure = supports_shrinking = supports_splitting = False
    supports_time_estimate = supports_window = False
    options = Backend.Options(NAME)

    def __init__(self, group: Group, *, ends_rank: bool) -> None:
        super().__init__(group.rank, group.size)
        self.group = group
        self.ends_rank = ends_rank

    def _run(self, kind: int, inputs: Tensors, outputs: Tensors, opts: Options, *rest: Any, **named: Any) -> Any:
        timeout = opts.timeout
        limit = nanos(timeout) if timeout > ZERO else self.group.timeout_nanos
        return self.group.call(kind, inputs, outputs, not opts.asyncOp, limit, *rest, **named)

    def _counts(self, tensors: Tensors, always: bool = False) -> Sequence[int]:
        """Returns the counts of a list with a tensor for each rank, or none if they are equal."""
        if len(tensors) != self.group.size:
            raise TuttiError(f"a list has {len(tensors)} tensors for {self.group.size} ranks")
        counts = [_count(tensor) for tensor in tensors]
        return counts if always or min(counts) != max(counts) else ()

    def _of_root(self, lists: Sequence[Tensors], opts: Options) -> Tensors:
        if opts.rootRank != self.group.rank:
            return ()
        tensors: Tensors = _only(lists)
        if counts := self._counts(tensors):
            raise TuttiError(f"the tensors of a gather or scatter must be equally long, not {counts}")
        return tensors

    def barrier(self, opts: Options) -> Any:
        return self._run(_group.BARRIER, (), (), opts)

    def broadcast(self, tensors: Tensors, opts: Options) -> Any:
        return self._run(BROADCAST, (), (_only(tensors),), opts, peer=opts.rootRank)

    def reduce(self, tensors: Tensors, opts: Options) -> Any:
        return self._run(REDUCE, (), (_only(tensors),), opts, _reduction(opts), opts.rootRank)

    def allreduce(self, tensors: Tensors, opts: Options) -> Any:
        if _only(tensors).is_sparse:
            return _sparse.all_reduce(self.group, tensors[0], _reduction(opts))
        return self._run(ALL_REDUCE, (), tensors, opts, _reduction(opts))

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: Tensors, opts: Options) -> Any:
        return self._run(ALL_REDUCE, (), tensors, opts, _reduction(opts))

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Options) -> Any:
        return self._run(GATHER, (_only(inputs),), self._of_root(outputs, opts), opts, peer=opts.rootRank)

    def gather_single(self, output: Tensor, own: Tensor, opts: Options) -> Any:
        root = opts.rootRank
        return self._run(GATHER, (own,), (output,) if root == self.group.rank else (), opts, peer=root)

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Options) -> Any:
        return self._run(SCATTER, self._of_root(inputs, opts), (_only(outputs),), opts, peer=opts.rootRank)

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Options) -> Any:
        parts = _only(outputs)
        return self._run(ALL_GATHER, (_only(inputs),), parts, opts, out_counts=self._counts(parts))

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Options) -> Any:
        return self._run(ALL_GATHER, (own,), (output,), opts)

    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Options) -> Any:
        if any(len(of_rank) != len(inputs) for of_rank in outputs):
            raise TuttiError(f"all_gather_coalesced: each rank's list must have {len(inputs)} tensors, as the input")
        parts = [self.allgather([[each[at] for each in outputs]], [own], opts) for at, own in enumerate(inputs)]
        return self._several(parts, [tensor for of_rank in outputs for tensor in of_rank], opts)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Options) -> Any:
        pairs = list(zip(outputs, inputs, strict=True))
        return self._several([self.all_gather_single(*pair, opts) for pair in pairs], outputs, opts)

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Options) -> Any:
        parts = _only(inputs)
        counts = self._counts(parts)
        return self._run(REDUCE_SCATTER, parts, (_only(outputs),), opts, _reduction(opts), in_counts=counts)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Options) -> Any:
        return self._run(REDUCE_SCATTER, (whole,), (output,), opts, _reduction(opts))

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Options) -> Any:
        pairs = list(zip(outputs, inputs, strict=True))
        return self._several([self.reduce_scatter_single(*pair, opts) for pair in pairs], outputs, opts)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Options) -> Any:
        sent, received = self._counts(inputs, True), self._counts(outputs, True)
        return self._run(ALL_TO_ALL, inputs, outputs, opts, in_counts=sent, out_counts=received)

    def all_to_all_single(
        self, output: Tensor, whole: Tensor, out_splits: Sequence[int], in_splits: Sequence[int], opts: Options
    ) -> Any:
        if not (in_splits or out_splits):
            return self._run(ALL_TO_ALL, (whole,), (output,), opts)
        sent, received = (
            _row_counts(whole, in_splits, self.group.size),
            _row_counts(output, out_splits, self.group.size),
        )
        return self._run(ALL_TO_ALL, (whole,), (output,), opts, in_counts=sent, out_counts=received)

    def send(self, tensors: Tensors, destination: int, tag: int) -> Any:
        group = self.group
        return group.call(_group.SEND, (_only(tensors),), (), False, group.timeout_nanos, peer=destination, tag=tag)

    def recv(self, tensors: Tensors, source: int, tag: int) -> Any:
        """As with Gloo, its time runs only while the program waits, so it may be posted early."""
        work = self.group.call(_group.RECV, (), (_only(tensors),), False, LONGEST_NANOS, peer=source, tag=tag)
        assert work is not None
        work.patience = self.group.timeout_nanos, functools.partial(self._give_up, source, tag)
        return work

    def _give_up(self, source: int, tag: int) -> TuttiError:
        late = [] if source == _group.ANY_SOURCE else [source]
        sender = f"rank {source}" if late else "any rank"
        why = f"rank {self.group.rank} timed out after {self.group.timeout}, waiting for tag {tag} from {sender}"
        self.group.abort(why)
        return OperationTimeoutError(why, late)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Any:
        return self.recv(tensors, _group.ANY_SOURCE, tag)

    def monitored_barrier(self, opts: Options, wait_all_ranks: bool = False) -> None:
        """Every barrier knows who is missing. This one also says so in Gloo's words, which programs look for."""
        timeout = self.group.timeout if opts.timeout < ZERO else opts.timeout
        try:
            self.group.call(_group.BARRIER, (), (), True, max(1, nanos(timeout)))
        except OperationTimeoutError as error:
            error.args = (f"{self._absence(error.missing_ranks, timeout, wait_all_ranks)}: {error}",)
            raise
        except RankFailedError as error:
            error.args = (f"{self._absence(error.failed_ranks, timeout, wait_all_ranks)}: {error}",)
            raise

    def _absence(self, absent: list[int], timeout: timedelta, all_of_them: bool) -> str:
        rank = self.group.rank
        if not timeout or rank in absent or not absent:
            return f"Rank {rank} timed out in monitoredBarrier"
        if rank != 0:
            waiting = "while waiting for send/recv from rank 0"
            return f"Rank {rank} successfully reached monitoredBarrier, but received errors {waiting}"
        who = "Ranks " + ", ".join(map(str, absent)) if all_of_them else f"Rank {absent[0]}"
        return f"{who} failed to pass monitoredBarrier"

    @staticmethod
    def _several(parts: Sequence[Work], outputs: Tensors, opts: Options) -> Any:
        return Several(parts, outputs) if opts.asyncOp else None

    def getBackendName(self) -> str:
        return NAME

    def set_timeout(self, timeout: timedelta) -> None:
        self.group.timeout = timeout

    def shutdown(self) -> None:
        if self.ends_rank:
            self.group.world.close()
        elif self.group is not self.group.world:
            self.group.close()

    def abort(self) -> None:
        self.group.abort("the process group was aborted")
        self.shutdown()
