import re
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel

import tutti
from harness import on_ranks

DEVIATIONS = {
    "count": (lambda group: dist.all_reduce(torch.ones(5), group=group), "5"),
    "shape": (lambda group: dist.all_reduce(torch.ones(3, 2), group=group), r"3, 2"),
    "dtype": (lambda group: dist.all_reduce(torch.ones(2, 3, dtype=torch.int32), group=group), "INT32"),
    "reduction": (lambda group: dist.all_reduce(torch.ones(2, 3), dist.ReduceOp.MAX, group), "MAX"),
    "call": (lambda group: dist.all_gather([torch.ones(2) for _ in range(3)], torch.ones(2), group), "(?i)allgather"),
}


@pytest.mark.parametrize("deviation", DEVIATIONS)
@on_ranks
def test_a_mismatch_is_raised_on_every_rank(rank, group, deviation):
    deviate, word = DEVIATIONS[deviation]
    with pytest.raises(tutti.MismatchError, match=word) as raised:
        deviate(group) if rank == 1 else dist.all_reduce(torch.ones(2, 3), group=group)
    assert isinstance(raised.value, dist.DistError)


@on_ranks
def test_work_and_its_future_raise_the_mismatch(rank, group):
    with pytest.raises(tutti.MismatchError):
        work = dist.all_reduce(torch.ones(1 + rank), group=group, async_op=True)
        work.get_future().wait()


@on_ranks
def test_a_late_rank_is_named(rank, group):
    if rank != 2:
        dist.distributed_c10d._set_pg_timeout(timedelta(milliseconds=300), group)
        with pytest.raises(tutti.OperationTimeoutError, match="rank 2") as raised:
            dist.all_reduce(torch.ones(1), group=group)
        assert raised.value.missing_ranks == [2]


@on_ranks
def test_a_receives_time_runs_only_while_it_is_waited_for(rank, group):
    if rank == 0:
        dist.distributed_c10d._set_pg_timeout(timedelta(milliseconds=300), group)
        early = dist.irecv(tensor := torch.zeros(1), 1, group)
        with pytest.raises(tutti.OperationTimeoutError, match="goes on"):
            early.wait(timedelta(milliseconds=600))
    dist.barrier()
    if rank == 1:
        dist.send(torch.ones(1), 0, group)
    elif rank == 0:
        early.wait(timedelta(seconds=60))
        assert tensor == 1
        with pytest.raises(tutti.OperationTimeoutError, match="tag 4 from rank 2") as raised:
            dist.recv(tensor, 2, group, tag=4)
        assert raised.value.missing_ranks == [2]


@on_ranks
def test_a_monitored_barrier_names_all_who_are_late(rank, group):
    if rank == 0:
        with pytest.raises(tutti.OperationTimeoutError, match="Ranks 1, 2 failed to pass"):
            dist.monitored_barrier(group, timedelta(milliseconds=300), wait_all_ranks=True)


@pytest.mark.parametrize("hooked", [False, True])
@on_ranks
def test_a_mismatch_comes_out_of_backward(rank, group, hooked):
    model = DistributedDataParallel(torch.nn.Linear(4, 4), process_group=group)
    if hooked:
        model.register_comm_hook(group, allreduce_hook)
    dist.barrier()  # or the mismatch could fail a slower rank's previous call
    with pytest.raises(tutti.MismatchError):
        dist.all_reduce(torch.ones(1), group=group) if rank == 0 else model(torch.ones(4)).sum().backward()


@on_ranks
def test_a_mismatch_comes_out_of_backward_after_the_hook_has_returned(rank, group):
    def hook(state, bucket):
        future = allreduce_hook(state, bucket)
        dist.barrier()  # holds rank 0 back until the call has started
        return future

    model = DistributedDataParallel(torch.nn.Linear(4, 4), process_group=group)
    model.register_comm_hook(group, hook)
    if rank == 0:
        dist.barrier()
    with pytest.raises(tutti.MismatchError):
        dist.all_reduce(torch.ones(1), group=group) if rank == 0 else model(torch.ones(4)).sum().backward()


def test_a_death_is_named_although_forked_children_live_on(rig):
    survivor, victim = rig.ranks(
        2,
        """
        dist.init_process_group("tutti")
        dist.barrier()
        if rank == 1:
            if os.fork() == 0:
                signal.pause()
            say("forked")
            signal.pause()
        try:
            dist.all_reduce(torch.ones(1))
        except tutti.RankFailedError as error:
            say(error.failed_ranks, error)
        """,
        TUTTI_LIVENESS_TIMEOUT="10m",  # rank 0's coordinator stays until it has seen the death too
    )
    victim.expect("forked")
    victim.process.kill()
    assert re.match(r"\[1] .*rank 1 failed: .* closed its connection", survivor.finish())


def test_peers_are_told_what_ended_a_program(rig):
    survivor, crashed = rig.ranks(
        2,
        """
        dist.init_process_group("tutti")
        dist.barrier()
        if rank == 1:
            raise KeyError("no such shard")
        dist.all_reduce(torch.ones(1))
        """,
    )
    crashed.finish(1)
    survivor.expect("RankFailedError: .*rank 1.*KeyError: 'no such shard'")
    survivor.finish(1)
