"""Refuses a PyTorch that lacks one of the private APIs on which this package stands."""

import operator

import torch

TESTED = "2.14"

PRIVATE = (
    "_C._current_graph_task_id",
    "_C._distributed_c10d.Backend.all_gather_single",
    "_C._distributed_c10d.ProcessGroup._register_backend",
    "_C._distributed_c10d.ProcessGroup._set_default_backend",
    "_C._distributed_c10d._DistributedBackendOptions.process_group",
    "_C._dynamo.eval_frame._FrameAction",
    "_C._dynamo.eval_frame._FrameExecStrategy",
    "_C._dynamo.eval_frame.set_code_exec_strategy",
    "autograd.Variable._execution_engine.queue_callback",
    "autograd.graph._engine_run_backward",
)


def check() -> None:
    for name in PRIVATE:
        try:
            operator.attrgetter(name)(torch)
        except AttributeError:
            raise ImportError(
                f"tutti needs torch.{name}, which PyTorch {torch.__version__} lacks; it was tested on PyTorch {TESTED}"
            ) from None
