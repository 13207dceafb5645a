import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def shared_job():
    yield
    harness.job.stop()


@pytest.fixture
def rig(tmp_path):
    rig = harness.Rig(tmp_path)
    yield rig
    rig.stop()


@pytest.fixture
def rank():
    """`on_ranks` fills this in."""


@pytest.fixture
def group():
    """`on_ranks` fills this in."""
