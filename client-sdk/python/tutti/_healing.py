"""Going on after a rank has died. Each call is about the default process group."""

from datetime import timedelta

import torch.distributed as dist

from ._engine import TRUE
from ._registration import default_backend, store_for


def restore(timeout: timedelta | None = None) -> None:
    """Waits for every survivor, and for a replacement for each other rank. The group then has the job's full size."""
    _mend("restore", timeout)


def shrink(timeout: timedelta | None = None) -> None:
    """Leaves out the ranks that are dead or do not call this in time, and numbers the rest anew, in the old order."""
    _mend("shrink", timeout)


def waiting_replacements() -> int:
    """Returns how many dead ranks have a replacement that waits for `restore`."""
    return int(default_backend().group.command("waiting-replacements")[0])


def is_replacement() -> bool:
    """Returns whether this process joined a running job, in the place of one that had ended."""
    return default_backend().group.command("is-replacement") == TRUE


def is_draining() -> bool:
    """Returns whether this rank has been asked to leave at a good moment."""
    return default_backend().group.command("is-draining") == TRUE


def _mend(how: str, timeout: timedelta | None) -> None:
    """Replaces the default process group, and destroys all others."""
    backend = default_backend()
    old = backend.group
    mended = old.derive(how, timeout or old.timeout)
    mended.timeout = old.timeout
    backend.ends_rank = False
    old.world.abort_all_but(mended)
    names = dist.get_backend()
    dist.destroy_process_group()
    dist.init_process_group(
        names, timeout=old.timeout, world_size=mended.size, rank=mended.rank, store=store_for(mended)
    )
