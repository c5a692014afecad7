"""A Dask cluster on this machine against a local scan, and what a survey's one writer can take.

Usage: python benchmarks/cluster_speed.py FOLDER [--hours H]

FOLDER's recordings are joined into WAVs of an hour. BirdNET must be installed.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from distributed import LocalCluster
from scan_speed import seconds, write_joined

import earbird
from earbird.analysis.cluster import client, worker
from earbird.audio.finding import find_recordings


def compare(card, work):
    scan = [
        Path(sys.executable).with_name("earbird"),
        "scan",
        card,
        "--model",
        "birdnet",
        "-o",
        work / "survey",
    ]
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        for _ in range(2):
            local = seconds([*scan, "--workers", "2"], work / "survey")
            remote = seconds([*scan, "--scheduler", cluster.scheduler_address], work / "survey")
            print(f"local {local:.1f} s, two workers {remote:.1f} s: {local / remote:.0%} of its speed")


def replay(spans, job, runtime, *, workers, units={}):  # noqa: B006
    """In the place of a worker's work: the results of the first hour, for every file."""
    from earbird.analysis.running import Span, run_here

    for span in spans:
        if not units:
            units.update(
                {each.cut.unit.start: each for each in run_here([Span(span.path)], job, runtime, workers=1)}
            )
        for start, each in units.items():
            if span.start <= start and (span.stop is None or start < span.stop):
                yield replace(each, cut=replace(each.cut, unit=replace(each.cut.unit, audio=span.path)))


def writer(hour, work, hours=300):
    """The client's processor time, with workers that answer at once."""
    (card := work / "links").mkdir()
    for number in range(hours):
        (card / f"{number}.wav").symlink_to(hour)
    spent, write = [], earbird.survey.scanning.write_outcomes

    def timed(*arguments):
        started = time.process_time()
        return write(*arguments), spent.append(time.process_time() - started)

    earbird.survey.scanning.write_outcomes = lambda *arguments: timed(*arguments)[0]
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        with client.connect(cluster.scheduler_address) as connection:
            connection.run(lambda: setattr(worker, "run_here", replay))
        earbird.scan(card, work / "written", "birdnet", scheduler=cluster.scheduler_address)
    print(f"the writer takes {hours / spent[0]:.0f} h in a second of one core")


if __name__ == "__main__":
    import earbird.survey.scanning

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (card := Path(name, "card")).mkdir()
        hour = write_joined(find_recordings(arguments.folder), card / "0.wav", 1)
        for number in range(1, arguments.hours):
            (card / f"{number}.wav").symlink_to(hour)
        compare(card, Path(name))
        writer(hour, Path(name))
