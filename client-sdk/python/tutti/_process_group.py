"""A process group that calls its back end directly.

PyTorch's own goes through its dispatcher, which takes longer than a small call, and hides all of a work but `wait`
and `get_future`.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import BarrierOptions, Store

from ._backend import NAME, TuttiBackend
from ._dynamo import never_compiled


class TuttiProcessGroup(dist.ProcessGroup):
    def __init__(self, store: Store, backend: TuttiBackend) -> None:
        super().__init__(store, backend.rank(), backend.size())
        self.backend = backend
        self._register_backend(torch.device("cpu"), self.BackendType.CUSTOM, backend)
        self._set_default_backend(self.BackendType.CUSTOM)
        # These have one form, which their back end's methods take.
        vars(self).update(send=backend.send, recv=backend.recv, recv_anysource=backend.recv_anysource)

    def getBackendName(self) -> str:
        return NAME

    def barrier(self, opts: Any = None, timeout: timedelta | None = None) -> Any:  # type: ignore[override]
        return self.backend.barrier(opts if isinstance(opts, BarrierOptions) else _options(opts or timeout))

    def monitored_barrier(self, timeout: timedelta | None = None, wait_all_ranks: bool = False) -> None:
        self.backend.monitored_barrier(_options(timeout), wait_all_ranks)


def _options(timeout: timedelta | None) -> BarrierOptions:
    options = BarrierOptions()
    if timeout is not None:
        options.timeout = timeout
    return options


def _direct(name: str) -> Callable[..., Any]:
    own, inherited = getattr(TuttiBackend, name), getattr(dist.ProcessGroup, name)

    def call(self: TuttiProcessGroup, *arguments: Any, **named: Any) -> Any:
        if named or not hasattr(arguments[-1], "asyncOp"):
            # PyTorch makes the options for a shorter form, and calls this again.
            return inherited(self, *arguments, **named)
        return own(self.backend, *arguments)

    return call


for _name in (
    "all_gather_single",
    "all_gather_single_coalesced",
    "all_to_all_single",
    "allgather",
    "allgather_coalesced",
    "allreduce",
    "allreduce_coalesced",
    "alltoall",
    "broadcast",
    "gather",
    "gather_single",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_single",
    "reduce_scatter_single_coalesced",
    "scatter",
):
    setattr(TuttiProcessGroup, _name, _direct(_name))
never_compiled(TuttiProcessGroup)
