"""Preloaded into a test's Dask workers. The file `faults` in their folder says what is to go wrong."""

import json
import os
from pathlib import Path

from distributed import get_worker

import earbird
from earbird.analysis.cluster import worker
from earbird.analysis.running import run_here
from earbird.audio.finding import content_stamp

VERSION = earbird.__version__


def faults():
    return json.loads(Path("faults").read_text())


def versioned():
    earbird.__version__ = faults().get("version", VERSION)
    return get_worker()


def stamp(path):
    blind = get_worker().name in faults().get("blind", ()) and "unseen" in path
    return ("", "No such file or directory") if blind else content_stamp(path)


def run(spans, *arguments, **options):
    spans = list(spans)
    with Path("log").open("a") as log:
        log.writelines(f"{get_worker().name} {Path(span.path).name}\n" for span in spans)
    if any("crashing" in span.path for span in spans):
        os._exit(1)
    return run_here(spans, *arguments, **options)


def dask_setup(_):
    worker.get_worker, worker.content_stamp, worker.run_here = versioned, stamp, run
