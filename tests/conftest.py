import fcntl
import os
from pathlib import Path

import pytest
from hypothesis import settings

from steadypose_device.networks.choice import Choice
from steadypose_models import store
from tests.support import HostProcess

# The tests start hundreds of processes, each of which would otherwise compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The workers inherit this, as a command sets it. Spinning threads would take the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test that runs alone comes first, when it has no long test to wait for."""
    items.sort(key=lambda it: not it.get_closest_marker("alone"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        try:
            return (yield)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # A forked process may still have the file open.


@pytest.fixture(scope="session")
def footage():
    Choice().files()  # now, so that no test sees the download's progress
    return store.footage("two-people")


@pytest.fixture
def start_host(tmp_path):
    """Starts real `steadypose host` processes on free ports, and kills what is left of them."""
    hosts = []

    def start(rig, *options, listen="127.0.0.1:0", **particulars):
        if calibration := rig and tmp_path / "rig.toml":
            rig.save(calibration)
        hosts.append(HostProcess(calibration, tmp_path / "runs", listen, *options, **particulars))
        return hosts[-1]

    yield start
    for host in hosts:
        host.kill()
