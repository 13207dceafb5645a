"""Makes the process groups that PyTorch asks for."""

import urllib.parse
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import Store, _DistributedBackendOptions
from torch.distributed.rendezvous import register_rendezvous_handler

from ._backend import NAME, TuttiBackend
from ._group import Group
from ._joining import UNKNOWN, join
from ._process_group import TuttiProcessGroup
from ._store import JobStore
from .errors import TuttiError

# The default process group's back end, which PyTorch keeps only in C++ if another serves other devices.
_default: TuttiBackend | None = None

# Set by "tutti://" and by healing, which have their group before PyTorch asks for one. C++ does not keep it alive.
_job_store: JobStore | None = None
_awaits_default = False


def register() -> None:
    """Adds the back end "tutti", and the `init_method` "tutti://". Importing the package does so."""
    if not hasattr(dist.Backend, NAME.upper()):
        dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu"])
        register_rendezvous_handler(NAME, _rendezvous)  # type: ignore[no-untyped-call]


def default_backend() -> TuttiBackend:
    if _default is None or not dist.is_initialized() or _default.group.is_closed():
        raise TuttiError('the default process group is not of the back end "tutti"')
    return _default


def store_for(group: Group) -> JobStore:
    """Has the next default process group be this one, and returns the store to make that with."""
    global _job_store, _awaits_default
    _job_store, _awaits_default = JobStore(group), True
    return _job_store


def _rendezvous(url: str, timeout: timedelta, **_: Any) -> Iterator[tuple[Store, int, int]]:
    given = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query))
    group = join(None, int(given.get("rank", UNKNOWN)), int(given.get("world_size", UNKNOWN)), timeout)
    yield store_for(group), group.rank, group.size


def _create(options: _DistributedBackendOptions, _: object) -> TuttiBackend | TuttiProcessGroup:
    global _default, _awaits_default
    rank, size, members = options.group_rank, options.group_size, options.global_ranks_in_group
    if not members:
        group = _job_store.group if _job_store and _awaits_default else join(options.store, rank, size, options.timeout)
        backend = _default = TuttiBackend(group, ends_rank=True)
        _awaits_default = False
    elif _default is not None and not _default.group.is_closed():
        backend = TuttiBackend(_default.group.derive("subgroup", options.timeout, *members), ends_rank=False)
    else:
        backend = TuttiBackend(join(options.store, rank, size, options.timeout, whole_launch=False), ends_rank=True)
    # PyTorch would drop the other devices' back ends for a process group of Tutti's own.
    alone = options.process_group is not None and options.process_group.name() == "custom"
    return TuttiProcessGroup(options.store, backend) if alone else backend
