import os

# The suite runs on several processes, which must not each claim every core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Every test runs on the CPU, but for those that hand this to a command of their own.
os.environ.setdefault("DISBENCH_TEST_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import gc
from pathlib import Path

import pytest
import torch
from helpers import command_here
from hypothesis import HealthCheck, settings
from paced import RUN, paced_sweep, scores

settings.register_profile(
    "quick",
    max_examples=15,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_collection_finish():
    """Every full garbage collection would otherwise walk all that the libraries hold."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    os.environ["DISBENCH_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def subnormals_kept():
    """A worker's code flushes them to zero, and Hypothesis refuses to draw floats after that."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DISBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    """A folder with dsprites/ and frames/ inside. They are other people's, so not in the repo."""
    if "DISBENCH_TEST_DATA" not in os.environ:
        pytest.skip("DISBENCH_TEST_DATA does not name a folder of real images")
    return Path(os.environ["DISBENCH_TEST_DATA"])


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The scores of the paced sweep."""
    folder = paced_sweep(tmp_path_factory.mktemp("undisturbed"), slowly=False)
    assert command_here(*RUN, cwd=folder).returncode == 0
    assert set(scores(folder)["engine"]) == {"recorded"}
    return scores(folder)
