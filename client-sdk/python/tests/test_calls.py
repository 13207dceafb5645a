"""Every rank can make every rank's input, so it knows each right result."""

import functools
import gc
import weakref

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp, _functional_collectives

import tutti
from harness import SIZE, on_ranks

INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
ONLY_MOVED = [torch.float8_e4m3fn, torch.uint16, torch.uint64]
RANKS = range(SIZE)

LAYOUTS = {
    "dense": lambda tensor: tensor.clone(),
    "transposed": lambda tensor: tensor.T.contiguous().T,
    "strided": lambda tensor: torch.stack([tensor, tensor], 2)[:, :, 1],
    "offset": lambda tensor: torch.cat([tensor, tensor])[len(tensor) :],
}


def values(seed, dtype=torch.float32, shape=(6, 4)):
    numbers = torch.randint(0, 5, (2, *shape), generator=torch.Generator().manual_seed(seed))
    return (numbers[0] + 1j * numbers[1] if dtype.is_complex else numbers[0]).to(dtype)


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("async_op", [False, True])
@on_ranks
def test_data_of_any_type_and_layout_is_moved(rank, group, layout, async_op):
    def call(collective, *arguments, **named):
        work = collective(*arguments, **named, group=group, async_op=async_op)
        assert work.wait() if async_op else work is None

    def move(dtype):
        def of(seed):
            return LAYOUTS[layout](values(seed, dtype))

        def blanks():
            return [of(99) for _ in RANKS]

        call(dist.broadcast, tensor := of(rank), 1)
        same(tensor, of(1))
        call(dist.all_gather, parts := blanks(), of(rank))
        same(parts, [of(each) for each in RANKS])
        call(dist.all_gather_single, whole := LAYOUTS[layout](torch.cat(blanks())), of(rank))
        same(whole, torch.cat(parts))
        call(dist.gather, of(rank), gathered := blanks() if rank == 2 else None, dst=2)
        same(gathered, parts if rank == 2 else None)
        call(dist.scatter, tensor, parts if rank == 1 else None, src=1)
        same(tensor, of(rank))
        call(dist.all_to_all, parts, [of(10 * rank + each) for each in RANKS])
        same(parts, [of(10 * each + rank) for each in RANKS])
        call(dist.all_to_all_single, tensor, of(rank))
        same(tensor, torch.cat([of(each).chunk(SIZE)[rank] for each in RANKS]))

    for dtype in [*INTEGERS, *FLOATS, *COMPLEX, *ONLY_MOVED, torch.bool]:
        move(dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@on_ranks
def test_each_reduction_folds_the_types_that_have_it(rank, group, layout):
    for op, fold, dtypes in [
        (ReduceOp.SUM, torch.add, [*INTEGERS, *FLOATS, *COMPLEX, torch.bool]),
        (ReduceOp.PRODUCT, torch.mul, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.MIN, torch.minimum, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.MAX, torch.maximum, [*INTEGERS, *FLOATS, torch.bool]),
        (ReduceOp.BAND, torch.bitwise_and, [*INTEGERS, torch.bool]),
        (ReduceOp.BOR, torch.bitwise_or, [*INTEGERS, torch.bool]),
        (ReduceOp.BXOR, torch.bitwise_xor, [*INTEGERS, torch.bool]),
    ]:
        for dtype in dtypes:
            own = values(rank, dtype)
            total = functools.reduce(fold, (values(each, dtype) for each in RANKS))
            dist.all_reduce(tensor := LAYOUTS[layout](own), op, group)
            same(tensor, total)
            dist.reduce(tensor := LAYOUTS[layout](own), 1, op, group)
            same(tensor, total if rank == 1 else own)
            dist.reduce_scatter(part := LAYOUTS[layout](own[:2]), list(LAYOUTS[layout](own).chunk(SIZE)), op, group)
            same(part, total.chunk(SIZE)[rank])


@on_ranks
def test_floats_are_added_in_rank_order_at_every_size(rank, group):
    for count in (0, 1, 1000, 3_000_001):
        inputs = [torch.randn(count, generator=torch.Generator().manual_seed(each)) for each in RANKS]
        dist.all_reduce(tensor := inputs[rank].clone(), group=group)
        same(tensor, inputs[0] + inputs[1] + inputs[2])
    dist.all_reduce(scalar := torch.tensor(float(rank)), ReduceOp.AVG, group)
    assert scalar == 1


@on_ranks
def test_parts_may_be_uneven_or_views_of_the_result(rank, group):
    dist.all_gather(parts := [torch.empty(each) for each in RANKS], torch.full([rank], float(rank)), group)
    assert torch.cat(parts).tolist() == [1, 2, 2]
    dist.all_to_all_single(
        rows := torch.empty(3, 2), torch.full([3 * rank, 2], float(rank)), [0, 1, 2], [rank] * 3, group
    )
    assert rows.tolist() == [[1, 1], [2, 2], [2, 2]]
    whole = torch.full([SIZE], float(rank))
    dist.all_gather_single(whole, whole[rank : rank + 1], group)
    assert whole.tolist() == [0, 1, 2]
    dist.reduce_scatter_single(whole[rank : rank + 1], whole, group=group)
    assert whole[rank] == 3 * rank


@on_ranks
def test_a_result_may_overwrite_its_input(rank, group):
    whole = torch.arange(3.0) + 10 * rank
    dist.all_to_all_single(whole, whole, group=group)
    assert whole.tolist() == [rank, 10 + rank, 20 + rank]
    dist.reduce_scatter_single(whole[:1], whole, group=group)
    assert whole.tolist() == [3 + 30 * rank, 10 + rank, 20 + rank]


@on_ranks
def test_a_functional_collectives_result_and_an_expanded_root_are_taken(rank, group):
    total = _functional_collectives.all_reduce(torch.ones(2), "sum", group)
    dist.all_reduce(total, group=group)
    assert total.tolist() == [9, 9]
    dist.broadcast(tensor := torch.zeros(4) if rank else torch.ones(1).expand(4), 0, group, async_op=True).wait()
    assert tensor.tolist() == [1] * 4


@pytest.mark.parametrize("async_op", [False, True])
@on_ranks
def test_a_later_collective_ends_the_earlier_ones(rank, group, async_op):
    tensor, dropped = torch.ones(300, 200), torch.ones(9)
    dist.all_reduce(tensor.T, group=group, async_op=True)
    dist.all_reduce(dropped, group=group, async_op=True)
    dropped = weakref.ref(dropped)
    if work := dist.barrier(group, async_op):
        work.wait()
    assert tensor.unique().tolist() == [SIZE]
    assert dropped() is None


@on_ranks
def test_messages_and_objects_arrive(rank, group):
    after, before = (rank + 1) % SIZE, (rank - 1) % SIZE
    received = LAYOUTS["strided"](values(99))
    ring = [dist.P2POp(dist.isend, values(rank), after, group), dist.P2POp(dist.irecv, received, before, group)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    same(received, values(before))
    sending = dist.isend(values(rank), before, group, tag=7)
    assert dist.recv(received, group=group, tag=7) == after
    same(received, values(after))
    sending.wait()
    dist.all_gather_object(objects := [None] * SIZE, {"name": "é" * rank}, group)
    assert objects == [{"name": "é" * each} for each in RANKS]


@on_ranks
def test_calls_on_the_same_memory_keep_their_order(rank, group):
    tensor = torch.ones(64, 64)
    works = [dist.all_reduce(view, group=group, async_op=True) for view in (tensor, tensor.T, tensor, tensor.T)]
    for work in works:
        work.wait()
    same(tensor, torch.full((64, 64), 81.0))


@on_ranks
def test_a_call_holds_tensors_that_the_program_has_dropped(rank, group):
    for _ in range(40):
        dist.all_reduce(torch.ones(300_000), group=group, async_op=True)
    gc.collect()
    reused = [torch.zeros(300_000) for _ in range(40)]
    dist.barrier(group)
    assert not any(tensor.any() for tensor in reused)


@on_ranks
def test_a_future_completes_by_itself_and_its_callback_may_call_again(rank, group):
    def again(future):
        return dist.all_reduce(future.value()[0], group=group, async_op=True).get_future().wait()[0] + 1

    assert dist.all_reduce(torch.ones(1), group=group, async_op=True).get_future().then(again).wait() == 10


@on_ranks
def test_sparse_tensors_are_summed(rank, group):
    dist.all_reduce(tensor := values(rank).to_sparse(), group=group)
    same(tensor.to_dense(), sum(values(each) for each in RANKS))


@on_ranks
def test_subgroups_take_world_ranks_and_may_be_gloos(rank, group):
    for backend in ("tutti", "gloo"):
        outer = dist.new_group([0, 2], backend=backend)
        if rank != 1:
            dist.broadcast(tensor := torch.tensor([rank]), 2, outer)
            assert tensor == 2
            dist.destroy_process_group(outer)


@on_ranks
def test_what_is_not_served_is_refused_by_name_and_harms_nothing(rank, group):
    with pytest.raises(tutti.TuttiError, match="PREMUL_SUM"):
        dist.all_reduce(torch.ones(1), dist._make_nccl_premul_sum(2.0), group)
    with pytest.raises(tutti.TuttiError, match="BAND.*FLOAT32"):
        dist.all_reduce(torch.ones(1), ReduceOp.BAND, group)
    with pytest.raises(tutti.TuttiError, match="SUM is not defined on torch.float8_e4m3fn"):
        dist.all_reduce(torch.ones(1).to(torch.float8_e4m3fn), group=group)
    with pytest.raises(tutti.TuttiError, match="this one is on meta"):
        dist.broadcast(torch.ones(1, device="meta"), 0, group)
    with pytest.raises(tutti.TuttiError, match="dense tensors"):
        dist.broadcast(torch.ones(1).to_sparse(), 0, group)
    with pytest.raises(tutti.TuttiError, match="an expanded tensor"):
        dist.all_reduce(torch.ones(1).expand(4), group=group)
    freed = torch.ones(1000)[10:]
    freed.untyped_storage().resize_(0)
    with pytest.raises(tutti.TuttiError, match="is null"):
        dist.broadcast(freed, 0, group)
    dist.all_reduce(tensor := torch.ones(1), group=group)
    assert tensor == SIZE
