"""Launchers, coordinators, Java ranks and healing."""

import json

from harness import ROOT, eventually

JAVA_RANK = """
import io.tutti.*;
void main() {
  try (Group world = Tutti.init()) {
    float[] values = {10, 20};
    world.allReduce(values, ReduceOp.SUM);
    world.send(world.wrap(ArrayRange.of(values)), 0, 5);
    world.barrier();
  }
}
"""


def test_other_back_ends_and_a_second_start_share_the_process(rig):
    ranks = rig.ranks(
        2,
        """
        def total(group=None):
            dist.all_reduce(tensor := torch.tensor([rank + 1]), group=group, async_op=True).wait()
            return int(tensor)

        store = dist.TCPStore("127.0.0.1", int(os.environ["MASTER_PORT"]), 2, rank == 0)
        for index, backend in enumerate(["cpu:tutti,cuda:gloo", "gloo", "tutti"]):
            dist.init_process_group(backend, store=dist.PrefixStore(str(index), store), rank=rank, world_size=2)
            say(total(), total(dist.new_group(backend="tutti")))
            dist.destroy_process_group()
        """,
    )
    for child in ranks:
        assert child.finish() == "3 3\n" * 3


def test_a_job_of_java_and_python_ranks_shows_in_the_status(rig):
    coordinator = rig.tutti("coordinator", "--listen", "127.0.0.1:0", "--state", "memory")
    address = coordinator.expect(r"grpc=(\S+)")[1]
    job = {"TUTTI_COORDINATOR": address, "TUTTI_JOB": "mixed", "WORLD_SIZE": "2"}
    source = """
        dist.init_process_group("tutti", "tutti://")
        dist.all_reduce(own := torch.ones(2))
        dist.recv(theirs := torch.empty(2), 1, tag=5)
        say(own.tolist(), theirs.tolist())
        sys.stdin.read()
        dist.barrier()
        """
    python = rig.start(*rig.program(source), RANK="0", **job)
    (rig.folder / "Rank.java").write_text(JAVA_RANK)
    class_path = rig.tutti("classpath", "--embedded").finish().strip()
    jdk = rig.start("bash", "-c", 'source "$0/scripts/jdk.sh" && tutti_jdk', ROOT).finish().strip()
    java = rig.start(f"{jdk}/bin/java", "-cp", class_path, "Rank.java", RANK="1", TUTTI_WORKER="embedded", **job)

    def states():
        status = json.loads(rig.tutti("status", "--coordinator", address, "--json").finish())
        return [(each["name"], each["state"]) for each in status["jobs"]]

    python.expect(r"\[11.0, 21.0\] \[11.0, 21.0\]")
    assert states() == [("mixed", "running")]
    python.go_on()
    python.finish()
    java.finish()
    eventually(lambda: states() == [("mixed", "finished")], states)


def test_a_job_shrinks_and_is_restored_without_rank_0(rig):
    source = """
        dist.init_process_group("tutti", "tutti://")
        if not tutti.is_replacement():
            try:
                dist.barrier()
                if rank == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                dist.all_reduce(torch.ones(1))
            except tutti.RankFailedError:
                tutti.shrink()
            say("shrunk", rank, dist.get_rank(), dist.get_world_size())
            while not tutti.waiting_replacements():
                time.sleep(0.05)
            tutti.restore()
        dist.all_reduce(total := torch.tensor([rank + 1]), group=dist.new_group())
        say("restored", rank, dist.get_rank(), int(total), tutti.is_replacement(), tutti.is_draining())
        dist.destroy_process_group()
        """
    output = rig.tutti("run", "-n", "3", "--embedded", "--max-restarts", "1", "--", *rig.program(source)).finish()
    for line in ("shrunk 1 0 2", "shrunk 2 1 2", "restored 0 0 6 True False", "restored 2 2 6 False False"):
        assert line in output


def test_tutti_run_starts_a_program_that_was_written_for_torchrun(rig):
    source = """
        dist.init_process_group("tutti")
        dist.all_reduce(total := torch.tensor([rank + 1]))
        say("total", int(total))
        """
    assert rig.tutti("run", "-n", "2", "--", *rig.program(source)).finish().count("total 3") == 2
