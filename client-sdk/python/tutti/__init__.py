"""Tutti as a back end of torch.distributed: import this, and call `init_process_group("tutti")`."""

from . import _requirements

_requirements.check()

from ._healing import is_draining, is_replacement, restore, shrink, waiting_replacements  # noqa: E402
from ._registration import register  # noqa: E402
from .errors import MismatchError, OperationTimeoutError, RankFailedError, TuttiError  # noqa: E402

__all__ = [
    "MismatchError",
    "OperationTimeoutError",
    "RankFailedError",
    "TuttiError",
    "is_draining",
    "is_replacement",
    "register",
    "restore",
    "shrink",
    "waiting_replacements",
]

register()
