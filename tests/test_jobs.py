"""Training in a job queue: several processes, SIGTERM, and the job scripts."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from conftest import TINY_RECIPE

import earbird
from earbird.progress import QUIET, Listener
from earbird.training import trainer
from earbird.training.checkpoint import CHECKPOINT, read_state
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe
from earbird.training.run import Job, learn
from earbird.training.team import ALONE, Team

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="job queues run Linux")

# Without the random numbers that each process draws for itself. SGD's momentum is a sum of the gradients.
PLAIN = f"""
base = "{TINY_RECIPE}"
network.dropout = 0
augment = {{kind = "none", mix = 0.5, noise = 0.5}}
optimiser = {{kind = "sgd", learning_rate = 1e-4}}
schedule = {{epochs = 0.01, least_steps = 20}}
"""


def test_two_processes_are_ended_go_on_and_have_the_gradients_of_one(corpus, tmp_path, monkeypatch):
    (recipe := tmp_path / "plain.toml").write_text(PLAIN)
    two, one = tmp_path / "two", tmp_path / "one"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", Path(__file__).with_name("team_member.py"), "train"]
    command += [corpus / "birds.csv", "-o", two, "--recipe", recipe]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ended = subprocess.run(command, env=os.environ | {"END_AT": "3"}, capture_output=True, text=True)
    assert ended.stderr.count("Told to end") == 1, ended.stderr
    assert 3 < (saved := read_state(two / CHECKPOINT).step) < 20 and not (two / "model.onnx").exists()

    resumed = subprocess.run(command, capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count(f"Going on from step {saved},") == resumed.stdout.count("Wrote") == 1
    assert [each.name for each in two.rglob("*.safetensors")] == [CHECKPOINT]
    assert earbird.load_model(two).metadata.provenance["steps"] == 20

    monkeypatch.setattr(trainer, "has_bfloat16", lambda device: False)
    whole = prepare_corpus([corpus / "birds.csv"], [], load_recipe(recipe), QUIET)
    learn(one, load_recipe(recipe), Job(whole, torch.device("cpu"), ALONE, QUIET, False), 0)
    shared, alone = (safetensors.numpy.load_file(each / CHECKPOINT) for each in (two, one))
    assert sum(np.abs(alone[name]).sum() for name in alone if name.endswith("momentum_buffer")) > 1
    for name, value in alone.items():
        assert np.linalg.norm(shared[name] - value) <= 1e-3 * np.linalg.norm(value) + 1e-6, name


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_a_batch_is_shared_out_whole_and_evenly(size):
    shares = [Team(rank, size).share(np.arange(10, 15)) for rank in range(size)]
    assert {len(each) for each in shares} == {-(-5 // size)}
    assert set().union(*shares) == set(range(10, 15))


def test_sigterm_saves_the_step_that_it_came_in(corpus, tmp_path):
    class Queue(Listener):
        def advance(self, stage, fraction, detail=""):
            if stage == "Training" and round(fraction * 300) == 7:
                signal.raise_signal(signal.SIGTERM)

    passed_on = []
    usual = signal.signal(signal.SIGTERM, lambda *_: passed_on.append(read_state(tmp_path / CHECKPOINT).step))
    try:
        with pytest.raises(SystemExit, match="143"):
            earbird.train(corpus / "birds.csv", tmp_path, recipe=TINY_RECIPE, device="cpu", listener=Queue())
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert passed_on == [8]


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_saves_its_step_unless_it_is_pressed_twice(presses, corpus, tmp_path, request):
    class Keyboard(Listener):
        def advance(self, stage, fraction, detail=""):
            for _ in range(presses * (stage == "Training" and round(fraction * 300) == 7)):
                signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    with pytest.raises(KeyboardInterrupt):
        earbird.train(corpus / "birds.csv", tmp_path, recipe=TINY_RECIPE, device="cpu", listener=Keyboard())
    assert [read_state(each).step for each in tmp_path.glob(CHECKPOINT)] == [8] * (presses == 1)


@pytest.mark.parametrize(
    ("script", "send", "warning", "status", "after"),
    [
        ("train.sge", os.killpg, signal.SIGUSR1, 99, ""),
        ("train.sge", os.killpg, signal.SIGUSR2, 143, ""),
        ("train.slurm", os.kill, signal.SIGUSR1, 0, "requeue 7\n"),
        ("train.slurm", os.kill, signal.SIGTERM, 143, ""),
    ],
)
def test_a_job_script_lets_the_training_save(tmp_path, script, send, warning, status, after):
    training = (
        "trap 'sleep 0.1; echo saved; exit 143' TERM; sleep 0.2; echo \"${!#}\"; while sleep 0.02; do :; done"
    )
    for name, body in {"earbird": training, "torchrun": training, "scontrol": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    command = ["bash", Path(__file__).parents[1] / "examples/jobs" / script, "a b.csv"]
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True, process_group=0) as job:
        assert job.stdout.readline() == "a b.csv\n"
        send(job.pid, warning)
        assert (job.wait(), job.stdout.read()) == (status, f"saved\n{after}")
