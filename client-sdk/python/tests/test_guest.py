"""The JVM leaves the program as it was."""

import signal
import sys

from harness import PACKAGE

ALONE = 'dist.init_process_group("tutti", store=dist.HashStore(), rank=0, world_size=1)'


def test_signals_the_stack_and_forked_loaders_stay_the_programs(rig):
    first, second = rig.ranks(
        2,
        """
        import faulthandler, json
        signal.signal(signal.SIGUSR2, lambda *_: say("notified"))
        dist.init_process_group("tutti")
        faulthandler.enable()
        faulthandler.disable()
        os.kill(os.getpid(), signal.SIGUSR2)
        sys.setrecursionlimit(20_000)
        json.loads("[" * 9000 + "]" * 9000)

        total = 0
        for batch in torch.utils.data.DataLoader(torch.ones(300, 1), batch_size=3, num_workers=2):
            dist.all_reduce(batch)
            total += int(batch.sum())
        say("total", total)

        if os.fork() == 0:
            try:
                dist.barrier()
            except tutti.TuttiError as error:
                say("child:", error)
            sys.exit()
        os.wait()
        dist.barrier()
        try:
            say("ready")
            time.sleep(1000)
        except KeyboardInterrupt:
            dist.barrier()
            say("interrupted")
        """,
    )
    for child in (first, second):
        child.expect("(?s)notified.*total 600.*child: a process that was forked.*ready")
    for child in (first, second):
        child.process.send_signal(signal.SIGINT)
    for child in (first, second):
        assert child.finish().endswith("ready\ninterrupted\n")


def test_faulthandler_reports_a_real_crash(rig):
    source = f"""
import ctypes, faulthandler, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
{ALONE}
faulthandler.enable()
def crash():
    ctypes.string_at(8)
crash()
"""
    output = rig.start(*rig.program(source)).finish(-signal.SIGSEGV)
    assert "Segmentation fault" in output and "in crash" in output


def test_a_rank_may_exit_while_others_go_on(rig):
    ranks = rig.ranks(
        3,
        """
        dist.init_process_group("tutti")
        dist.broadcast(tensor := torch.full([1 << 20], float(rank + 1)), 0, async_op=rank == 0)
        if rank == 0:
            class Last:
                def __del__(self, write=os.write):
                    write(1, b"leaving\\n")
            last = Last()  # outlives every handler of atexit
        else:
            sys.stdin.read()
            pair = dist.new_group([1, 2], use_local_synchronization=True)  # needs rank 0's coordinator
            dist.all_reduce(tensor, group=pair)
            say(tensor.unique().tolist())
        """,
    )
    ranks[0].expect("leaving")
    for child in ranks:
        child.go_on()
    assert [child.finish() for child in ranks] == ["leaving\n", "[2.0]\n", "[2.0]\n"]


def test_rank_0_does_not_stay_for_the_others_when_it_has_failed(rig):
    failed, other = rig.ranks(
        2,
        """
        dist.init_process_group("tutti")
        dist.barrier()
        if rank == 0:
            dist.irecv(torch.ones(1), 1)
            raise SystemExit(3)
        sys.stdin.read()
        dist.destroy_process_group()
        """,
    )
    failed.finish(3)
    other.go_on()
    other.finish()


def test_a_pytorch_without_a_private_api_is_refused(rig):
    source = "import torch; del torch.autograd.graph._engine_run_backward; import tutti"
    output = rig.start(sys.executable, "-c", source, PYTHONPATH=str(PACKAGE)).finish(1)
    assert "ImportError: tutti needs torch.autograd.graph._engine_run_backward" in output
