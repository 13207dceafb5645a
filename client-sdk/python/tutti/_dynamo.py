"""Keeps `torch.compile` out of methods that PyTorch's C++ calls while a compiled model runs."""

import inspect
from typing import TypeVar

import torch

Class = TypeVar("Class", bound=type)


def never_compiled(owner: Class) -> Class:
    """Unlike `torch.compiler.disable`, this costs nothing for each call, and does not import the compiler."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for method in filter(inspect.isfunction, vars(owner).values()):
        frames.set_code_exec_strategy(method.__code__, skip)
    return owner
