"""Real scheduler and worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from bases import write_base, write_folders
from distributed import Client
from test_scan import tables
from tones import record, table

import earbird
from earbird.analysis.cluster import client as dispatch
from earbird.errors import ClusterError
from earbird.progress import Listener

FIRST, SECOND = "Avis prima", "Avis secunda"
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """A worker that dies is started again, as Dask's nanny or a queue would."""

    def __init__(self, folder):
        self.folder, self.workers, self.open = folder, {}, True
        self.fail()
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self.client = Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False, timeout=120)
        self.address = self.client.scheduler.address

    def _start(self, *words):
        variables = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
        words = [sys.executable, "-m", f"distributed.cli.dask_{words[0]}", *words[1:], *LOOPBACK]
        return subprocess.Popen(words, cwd=self.folder, env=variables, stderr=subprocess.DEVNULL)

    def keep(self, name):
        def attend():
            preload = Path(__file__).with_name("faulty_worker.py")
            while self.open:
                options = ("--name", name, "--nthreads", "1", "--no-nanny", "--preload", preload)
                self.workers[name] = self._start("worker", self.address, *options, "--local-directory", ".")
                self.workers[name].wait()

        threading.Thread(target=attend, daemon=True).start()

    def fail(self, **faults):
        (self.folder / "faults").write_text(json.dumps(faults))
        (self.folder / "log").write_text("")

    def log(self):
        return [tuple(line.split()) for line in (self.folder / "log").read_text().splitlines()]

    def close(self):
        self.open = False
        self.client.close()
        for process in (*self.workers.values(), self.scheduler):
            process.kill()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(started):
    for name in {"a", "b"} - started.workers.keys():
        started.keep(name)
    started.client.wait_for_workers(2, timeout=120)
    started.fail()
    return started


@pytest.fixture(scope="module")
def card(tmp_path_factory, ear):
    card = tmp_path_factory.mktemp("card")
    record(card / "long.wav", 900, *((FIRST, at, at + 2, 0.5) for at in range(5, 900, 117)))
    for number in range(12):
        record(card / f"short-{number}.mp3", 3, (SECOND, 1, 2, 0.5))
    (card / "empty.wav").touch()
    return card


@pytest.fixture(scope="module")
def local(card, ear, tmp_path_factory):
    return tables(earbird.scan(card, tmp_path_factory.mktemp("local"), ear).folder)


def test_workers_that_join_late_get_the_model(started, card, ear, local, tmp_path):
    class Late(Listener):
        def notice(self, message):
            if "no workers yet" in message:
                started.keep("a")
                started.keep("b")

    assert (
        tables(earbird.scan(card, tmp_path, ear, scheduler=started.address, listener=Late()).folder) == local
    )


def test_a_long_file_is_shared_and_the_queue_is_bounded(cluster, card, ear, local, tmp_path, monkeypatch):
    pending, submit = [], dispatch._Dispatch._submit
    monkeypatch.setattr(
        dispatch._Dispatch, "_submit", lambda it, task: (submit(it, task), pending.append(len(it._sent)))
    )
    assert tables(earbird.scan(card, tmp_path, ear, scheduler=cluster.address).folder) == local
    assert {name for name, file in cluster.log() if file == "long.wav"} == {"a", "b"}
    assert max(pending) == 5 < len(pending)


def test_a_killed_worker_loses_nothing(cluster, card, ear, local, tmp_path):
    class Killer(Listener):
        victim = cluster.workers["a"]

        def advance(self, stage, fraction, detail=""):
            if stage == "Scanning":
                self.victim.kill()

    assert (
        tables(earbird.scan(card, tmp_path, ear, scheduler=cluster.address, listener=Killer()).folder)
        == local
    )


DYING_CLIENT = """
import os, sys, earbird.progress, earbird.survey.scanning as scanning

class Dying(earbird.progress.Listener):
    def advance(self, stage, fraction, detail=""):
        if stage == "Scanning" and fraction > 0.3:
            os._exit(9)

scanning._COMMIT_EVERY_S = 0
scanning.scan(*sys.argv[2:], scheduler=sys.argv[1], listener=Dying())
"""


def test_a_killed_client_goes_on(cluster, card, ear, tones_path, local, tmp_path):
    words = [sys.executable, "-c", DYING_CLIENT, cluster.address, card, tmp_path, tones_path]
    assert subprocess.run(words).returncode == 9
    result = earbird.scan(card, tmp_path, ear, scheduler=cluster.address)
    assert 0 < result.heard_s < 700
    assert tables(result.folder) == local


@pytest.mark.parametrize(("blind", "status"), [("a", "ok"), ("ab", "failed")])
def test_a_path_that_workers_cannot_see(cluster, ear, tmp_path, blind, status):
    for name in ("seen", *(f"unseen-{number}" for number in range(4))):
        record(tmp_path / f"card/{name}.wav", 1)
    cluster.fail(blind=list(blind))
    rows = earbird.scan(tmp_path / "card", tmp_path / "s", ear, scheduler=cluster.address).files()
    assert [row["status"] for row in rows] == ["ok"] + [status] * 4
    assert ("no worker can see it" in rows[1]["message"]) == (status == "failed")


def test_another_version_is_refused(cluster, card, ear, tmp_path):
    cluster.fail(version="0.0.1")
    with pytest.raises(ClusterError, match=r"has earbird 0\.0\.1"):
        earbird.scan(card, tmp_path, ear, scheduler=cluster.address)


def test_a_file_that_kills_its_workers_gets_a_row(cluster, ear, tmp_path):
    for name in ("a", "b", "c", "crashing", "d", "e", "f", "g"):
        record(tmp_path / f"card/{name}.wav", 1, (FIRST, 0, 1, 0.5))
    result = earbird.scan(tmp_path / "card", tmp_path / "s", ear, scheduler=cluster.address)
    assert result.failures == (f"{tmp_path / 'card/crashing.wav'}: every worker that took it up has crashed",)
    assert len(table(tmp_path / "s/detections.csv")) == 7


def test_a_missing_scheduler_leaves_no_survey(card, ear, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "_CONNECT_S", 0.2)
    with socket.socket() as unused, pytest.raises(ClusterError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        earbird.scan(card, tmp_path / "s", ear, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert not (tmp_path / "s").exists()


def test_the_cluster_embeds_for_a_head_and_the_model_is_the_same(cluster, tmp_path, monkeypatch):
    base = write_base(tmp_path / "base.onnx")
    data = write_folders(tmp_path / "data", {"Avis nova": ("Avis nova", 4), "noise": ("", 4)})
    (data / "noise/empty.wav").touch()
    models = []
    for place, scheduler in (("here", None), ("there", cluster.address)):
        monkeypatch.setenv("EARBIRD_HOME", str(tmp_path / place))
        result = earbird.train(data, tmp_path / place / "run", base=base, scheduler=scheduler)
        assert len(result.failures) == 1 and bool(cluster.log()) == bool(scheduler)
        models.append(result.model_path.read_bytes())
    assert models[0] == models[1]
