"""What Tutti raises. Ranks are those of the group that was called."""

from collections.abc import Iterable

from torch.distributed import DistBackendError


class TuttiError(DistBackendError):
    """A call was refused, or has failed."""


class MismatchError(TuttiError):
    """Ranks disagree on a call, or a message does not fit its receive."""


class RankFailedError(TuttiError):
    """A member died, froze, aborted, or left while it was needed."""

    def __init__(self, message: str, failed_ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.failed_ranks = sorted(failed_ranks)


class OperationTimeoutError(TuttiError):
    """A living member did not call in time."""

    def __init__(self, message: str, missing_ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.missing_ranks = sorted(missing_ranks)
