"""Surveys to review: a small one that is really scanned, and any number of made-up detections."""

import datetime as dt
import shutil
import signal
import struct
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
import tones

import earbird
from earbird.audio.finding import file_stamp
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.cli import main
from earbird.labels import Classes, Label
from earbird.models.importers.adding import Facts, add_model
from earbird.progress import QUIET
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.settings import Settings
from earbird.survey.store import FileState, Heard, open_store

FIRST, SECOND, VOICE = tones.TONES_HZ
HOSTILE = "<img src=x onerror=alert(1)>"
SITES = f"""file,site,lat,lon,timezone
marsh,Marsh,52.5,13.4,Europe/Berlin
wood,{HOSTILE},52.6,13.5,Europe/Berlin
"""


def listening_model(folder):
    """The stand-in of tones.py, to which the third tone is a human voice."""
    folder.mkdir(exist_ok=True)
    (folder / "labels.txt").write_text(tones.LABELS.replace("Engine", "Human vocal"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBIRD_HOME", str(folder))
        facts = Facts(folder / "labels.txt", tones.RATE, 1.0, "sigmoid")
        add_model("hearing", tones.network(folder / "network.onnx"), facts, QUIET)
    return folder / "models" / "hearing.onnx"


def record_season(folder):
    """Marsh: both birds and a voice on 1 May, nothing on 2 May, a dead microphone on 3 May, and the second
    bird just after the next midnight. Wood: the first bird on 2 May, and a file that cannot be read.
    """
    songs = [
        (FIRST, 1, 2, 0.45),
        (FIRST, 4, 5, 0.4),
        (SECOND, 4, 5, 0.38),
        (FIRST, 8, 9, 0.6),
        (VOICE, 9, 10, 0.3),
    ]
    tones.record(folder / "marsh" / "20250501_053000.wav", 12, *songs)
    tones.record(folder / "marsh" / "20250502_053000.wav", 6)
    soundfile.write(folder / "marsh" / "20250503_053000.wav", np.zeros(6 * tones.RATE), tones.RATE)
    tones.record(folder / "marsh" / "20250504_235956.wav", 8, (SECOND, 5, 6, 0.5))
    tones.record(folder / "wood" / "20250502_053000.wav", 6, (FIRST, 2, 3, 0.5), (FIRST, 4, 5, 0.42))
    (folder / "wood" / "broken.wav").write_text("no audio")
    (folder / "sites.csv").write_text(SITES)
    return folder


def scan_season(folder, model, **options):
    cards = record_season(folder / "cards")
    return earbird.scan(
        cards, folder / "survey", model, sites=cards / "sites.csv", workers=1, **options
    ).folder


def made_up_survey(folder, *, files, windows, species, sites=4, raw=True, rate_hz=tones.RATE):
    """Each window of 3 s has one species, with a score from 0.25 up. The recordings are silent."""
    rng = np.random.default_rng(0)
    labels = tuple(Label(f"Avis species{at}", f"Bird {at}") for at in range(species))
    pieces = np.rec.fromarrays([np.arange(windows), np.arange(windows) + 1], dtype=PIECES)
    pieces.view("i8")[:] *= 3 * rate_hz
    shares = 1 / np.arange(1, species + 1)
    (folder / "audio").mkdir(parents=True)
    with open_store(folder, create=True) as store:
        store.create(Settings("made-up", "made-up", "float32", raw, 0.0, 0.0, rate_hz / 2, rate_hz, 0.01))
        store.upgrade()
        store.set_classes(Classes("made-up", labels, (0.25,) * species, {}))
        for at in range(files):
            _sparse_wav(path := folder / "audio" / f"{at:06}.wav", 3 * rate_hz * windows, rate_hz, mark=at)
            file = FileState(
                at + 1, str(path), file_stamp(str(path))[0], True, 3 * rate_hz * windows, rate_hz
            )
            heard = rng.choice(species, windows, p=shares / shares.sum())
            scores = np.rec.fromarrays(
                [np.arange(windows), heard, rng.uniform(-1.09, 6, windows)], dtype=SCORES
            )
            store.add_unit(file, Heard(0, file.stop, Stored(pieces, np.zeros(windows, np.uint8), scores)))
            start = dt.datetime(2025, 4, 1, 4, 30, tzinfo=dt.UTC) + dt.timedelta(
                days=at // sites % 90, minutes=at // sites // 90
            )
            store.set_circumstances(
                file,
                UNKNOWN,
                Circumstances(f"Site {at % sites + 1}", 50 + at % sites / 10, 8.0).starting(start),
            )
        store.commit()
    return folder


def _sparse_wav(path, samples, rate_hz, *, mark):
    """It takes no room on disk. Its first samples tell it from the others."""
    with path.open("wb") as file:
        layout = b"WAVEfmt ", 16, 1, 1, rate_hz, 2 * rate_hz, 2, 16, b"data", 2 * samples
        file.write(struct.pack("<4sI8sIHHIIHH4sII", b"RIFF", 36 + 2 * samples, *layout, mark))
        file.truncate(44 + 2 * samples)


def in_process(capsys, *words):
    """A command's exit status, output and messages, without the seconds that a new Python takes."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "argv", ["earbird", *map(str, words)])
        main()
    return stopped.value.code, *capsys.readouterr()


@contextmanager
def serving(*words, **options):
    """The address of `earbird serve`, on a port that is free."""
    command = [sys.executable, "-m", "earbird", "serve", "--port", "0", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=list(flags))
