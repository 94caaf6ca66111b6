import os
from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of real captures, which are other people's and so not in this repository."""
    folder = os.environ.get("RFPROMPT_TEST_DATA")
    if not folder:
        pytest.skip("RFPROMPT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture
def in_pytorch(monkeypatch):
    """From here on, classifiers use no exported graph."""
    monkeypatch.setattr("gr_rfprompt.model.backend.has_graph", lambda _: False)


@pytest.fixture
def checkpoint_each_epoch(monkeypatch):
    monkeypatch.setattr("gr_rfprompt.training.loop._LEAST_CHECKPOINT_SECONDS", 0)


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module


@pytest.fixture(autouse=True)
def support_in_subprocesses(monkeypatch):
    """Programs that a test starts can import the modules of tests/support too."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("support")), prepend=os.pathsep)
