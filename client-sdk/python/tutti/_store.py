"""The job's store, as PyTorch's."""

from datetime import timedelta

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from ._engine import TRUE, Field
from ._group import Group
from .errors import OperationTimeoutError


class JobStore(Store):
    """The coordinator holds it, so it outlives any rank, and Java ranks share it."""

    timeout: timedelta

    def __init__(self, group: Group) -> None:
        super().__init__()
        self.group = group

    def _ask(self, name: str, *fields: Field, timeout: timedelta | None = None) -> list[bytes]:
        try:
            return self.group.world.command(name, *fields, timeout=timeout or self.timeout)
        except OperationTimeoutError as error:
            raise dist.DistStoreError(str(error)) from None

    def set(self, key: str, value: str | bytes) -> None:
        self._ask("set", key, value)

    def get(self, key: str) -> bytes:
        return self._ask("get", key)[0]

    def add(self, key: str, value: int) -> int:
        return int(self._ask("add", key, value)[0])

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self._ask("get", key, timeout=timeout)

    def check(self, keys: list[str]) -> bool:
        return all(self._ask("check", key) == TRUE for key in keys)

    def compare_set(self, key: str, expected_value: str | bytes, desired_value: str | bytes) -> bytes:
        changed = not expected_value and self._ask("create", key, desired_value) == TRUE
        if changed or self._ask("replace", key, expected_value, desired_value) == TRUE:
            return _bytes(desired_value)
        return self.get(key) if self.check([key]) else _bytes(expected_value)

    def delete_key(self, key: str) -> bool:
        return self._ask("delete", key) == TRUE

    def num_keys(self) -> int:
        return len(self._ask("keys", ""))


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value
