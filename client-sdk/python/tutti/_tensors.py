"""Describes tensors to Java, which reads and writes their own memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import TuttiError

# In the order of Java's DType.
_SHARED = ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "bool")
TYPES = {getattr(torch, name): ordinal for ordinal, name in enumerate(_SHARED)}

_OF_WIDTH = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_OWN_MEMORY = Tensor.__torch_dispatch__


def is_plain(tensor: Tensor) -> bool:
    """Tells whether Java can take a tensor as it is."""
    return (
        tensor.is_cpu
        and tensor.dtype in TYPES
        and tensor.layout is torch.strided
        and tensor.is_contiguous()
        and not tensor.is_neg()
        and type(tensor).__torch_dispatch__ is _OWN_MEMORY
    )


def unwrapped(tensor: Tensor) -> Tensor:
    """Returns the result that a functional collective's tensor stands for, or else the tensor itself."""
    inner: Tensor = tensor.trigger_wait() if hasattr(tensor, "trigger_wait") else tensor
    if type(inner).__torch_dispatch__ is not _OWN_MEMORY:
        raise TuttiError(f"the tutti back end takes tensors with memory of their own, not a {type(inner).__name__}")
    return inner


def describe(words: list[int], tensors: Sequence[Tensor], counts: Sequence[int]) -> None:
    """Appends one side of a call, whose tensors are plain."""
    words.append(len(tensors))
    for tensor in tensors:
        shape = tensor.shape
        words += (tensor.data_ptr(), TYPES[tensor.dtype], len(shape), *shape)
    words += (len(counts), *counts)


class Staging:
    """Plain stand-ins for one call's tensors: views where they will do, and otherwise copies."""

    def __init__(self, reduction: str | None) -> None:
        self._reduction = reduction
        self.written: list[tuple[Tensor, Tensor]] = []

    def stand_in(self, tensor: Tensor) -> Tensor:
        return _of_shared_type(self._dense(tensor))

    def written_stand_in(self, tensor: Tensor, *, apart: bool) -> Tensor:
        """With `apart`, the call reads nothing from it, and it is new memory."""
        dense = torch.empty_like(self._dense(tensor)) if apart else self._dense(tensor)
        steps = zip(tensor.stride(), tensor.shape, strict=True)
        if tensor.numel() and any(stride == 0 and length > 1 for stride, length in steps):
            raise TuttiError("an expanded tensor cannot take a result, since its elements share memory: clone it")
        if dense.data_ptr() != tensor.data_ptr():
            self.written.append((tensor, dense))
        return _of_shared_type(dense)

    def copy_back(self) -> None:
        with torch.inference_mode():
            for tensor, dense in self.written:
                tensor.copy_(dense)

    def _dense(self, tensor: Tensor) -> Tensor:
        if not tensor.is_cpu:
            raise TuttiError(f"the tutti back end serves CPU tensors, and this one is on {tensor.device}")
        if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
            raise TuttiError(f"this call takes dense tensors, not one of {tensor.dtype} in {tensor.layout}")
        adds = tensor.is_complex() and self._reduction in ("SUM", "AVG")
        if self._reduction is not None and tensor.dtype not in TYPES and not adds:
            raise TuttiError(f"{self._reduction} is not defined on {tensor.dtype}")
        return tensor.detach().resolve_conj().resolve_neg().contiguous()


def _of_shared_type(dense: Tensor) -> Tensor:
    if dense.is_complex():
        return torch.view_as_real(dense)
    return dense if dense.dtype in TYPES else dense.view(_OF_WIDTH[dense.itemsize])


def overlap(some: Sequence[Tensor], others: Sequence[Tensor]) -> bool:
    """Takes plain tensors."""
    return share_memory(some, others) and any(
        one.data_ptr() < other.data_ptr() + other.nbytes and other.data_ptr() < one.data_ptr() + one.nbytes
        for one in some
        for other in others
    )


def share_memory(some: Sequence[Tensor], others: Sequence[Tensor]) -> bool:
    return not _storages(some).isdisjoint(_storages(others))


def _storages(tensors: Sequence[Tensor]) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.layout is torch.strided}
