"""A sweep on a two-worker Dask cluster on loopback."""

import csv
import os
import sys

import pytest
from gr_rfprompt import cli
from study_data import TINY_RECIPE, signals, write

distributed = pytest.importorskip("distributed")

# The first worker to reach a third epoch dies on the spot, as a pre-empted node does.
MORTAL_METHOD = """
import os, signal
from gr_rfprompt.training import loop
from gr_rfprompt.study.methods.networks import IQNetwork
from gr_rfprompt.study.methods.supervised import learn

def method(task):
    if DIE:
        loop._LEAST_CHECKPOINT_SECONDS = 0

    def step(module, inputs):
        if module.training:
            with open(task.folder / "steps", "a") as steps:
                print(os.getpid(), file=steps)
            if task.seed == 1 and len((task.folder / "steps").read_text().split()) == 3 and DIE:
                os.kill(os.getpid(), signal.SIGKILL)

    network = IQNetwork(len(task.classes))
    network.register_forward_pre_hook(step)
    return learn(task, network, network)

DIE = {pid} != os.getpid()
"""


@pytest.mark.timeout(900)  # three more interpreters import torch, which is slow on a busy machine
def test_a_killed_worker_costs_one_epoch_and_changes_no_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mortal.py").write_text(MORTAL_METHOD.format(pid=os.getpid()))
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE.replace("epochs = 12", "epochs = 5"))
    write("data.npz", signals(("hiss", "keyed", "tone"), 20, seed=0))
    command = "sweep data.npz --stage b --methods mortal:method transfer-head frozen --budgets 2 --seeds 2"
    command += " --recipe tiny.toml --device cpu -o"

    def outcomes(folder):
        with open(f"{folder}/results.csv", newline="") as file:
            return [(row["method"], row["seed"], row["status"], row["accuracy"]) for row in csv.DictReader(file)]

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        assert cli.main([*command.split(), "spread", "--scheduler", cluster.scheduler_address]) == 0
    assert cli.main([*command.split(), "local"]) == 0

    assert len(outcomes("spread")) == 6
    assert outcomes("spread") == outcomes("local")
    steps = (tmp_path / "spread/runs/mortal+method_budget2_seed1/steps").read_text().split()
    assert steps == 3 * steps[:1] + 3 * steps[-1:]  # five epochs, the third of them twice
    assert steps[0] != steps[-1]
    assert not list(tmp_path.glob("spread/.inputs*"))
