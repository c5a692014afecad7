"""Histories, clips, reports and catalogues."""

import base64
import io
import re

import av
import numpy as np
import pytest
import soundfile
import tones
from seasons import FIRST, HOSTILE, SECOND, in_process, listening_model, scan_season

import earbird
from earbird.audio.reader import Reader
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.timeline import Timeline
from earbird.errors import UsageError
from earbird.priors.prior import Prior
from earbird.review import (
    Filter,
    Review,
    View,
    excerpts,
    histories,
    presence_queue,
    write_clips,
    write_report,
    write_verified,
)


@pytest.fixture(scope="module")
def hearing(tmp_path_factory):
    return earbird.load_model(listening_model(tmp_path_factory.mktemp("hearing")))


@pytest.fixture
def review(tmp_path, hearing):
    return Review(scan_season(tmp_path, hearing))


def clip_at(review, species, site, start_s):
    rows = View(review, Filter([species], site=site, verdict="any")).detections()
    return next(each for each in rows if each["start_s"] == start_s)


def test_histories_tell_not_recorded_from_not_heard(review, tmp_path, capsys):
    def written(*options):
        assert in_process(capsys, "histories", review.folder, "-o", tmp_path / "h.csv", *options)[0] == 0
        return [" ".join(list(row.values())[3:]) for row in tones.table(tmp_path / "h.csv")]

    assert written() == ["NA 1 NA NA NA", "1 0 NA 0 0", "NA 0 NA NA NA", "1 0 NA 0 1"]
    assert list(tones.table(tmp_path / "h.effort.csv")[1].values()) == [
        "Marsh",
        "0.0033",
        "0.0017",
        "0.0",
        "0.0011",
        "0.0011",
    ]
    review.judge(clip_at(review, SECOND, "Marsh", 5), "other", FIRST)
    assert written("--site", "Marsh") == ["1 0 NA 0 1", "1 0 NA 0 0"]
    assert written("--site", "Marsh", "--verified") == ["NA 0 NA 0 1", "NA 0 NA 0 0"]
    assert written("--site", "Marsh", "--days", 2, "--from", "2025-04-29") == ["NA 1 0 1", "NA 1 0 0"]
    assert written("--site", "Marsh", "--min-minutes", 0.09)[0] == "1 0 NA NA NA"
    assert written("--long")[5] == "2025-05-01 1 0.0033"
    assert in_process(capsys, "histories", review.folder, "-o", review.folder / "files.csv")[0] == 2


def test_the_prior_moves_no_history(tmp_path, hearing, monkeypatch):
    tones.record(tmp_path / "cards" / "20250501_050000.wav", 4, (FIRST, 1, 2, 0.33), (SECOND, 2, 4, 0.28))
    monkeypatch.setattr(Prior, "shifts", lambda *_: np.array([-3, 1.15, 0]))
    review = Review(earbird.scan(tmp_path / "cards", tmp_path / "survey", hearing).folder)
    chosen = Filter([FIRST, SECOND], 0.5)
    assert [each["scientific_name"] for each in View(review, chosen).species()] == [SECOND]
    assert histories(review, chosen).heard.ravel().tolist() == [1, 0]
    assert [clip["score"] for clip in presence_queue(review, Filter([FIRST], 0.5)).clips] == [None]


def test_clips_hold_their_windows_and_keep_clear_of_voices(review, tmp_path):
    def starts(**options):
        rows = write_clips(review, tmp_path / "clips", Filter([FIRST], site="Marsh"), **options)
        assert sorted(map(str, (tmp_path / "clips").rglob("*.wav"))) == sorted(
            str(tmp_path / "clips" / x["clip"]) for x in rows
        )
        return [row["start_s"] for row in rows]

    assert starts(voices=True) == [8, 1, 4]
    assert starts(pad_s=3.5) == [1]
    assert starts() == [1, 4]
    [best, _] = tones.table(tmp_path / "clips" / "clips.csv")
    samples, rate = soundfile.read(tmp_path / "clips" / best["clip"])
    assert np.array_equal(samples, soundfile.read(tmp_path / "cards" / best["recording"])[0][rate : 2 * rate])
    assert str(tmp_path) not in (tmp_path / "clips" / "clips.csv").read_text()
    review.judge(clip_at(review, SECOND, "Marsh", 4), "other", "Human vocal")
    assert starts() == [1]
    assert all("<" not in row["clip"] for row in write_clips(review, tmp_path / "all"))


def test_a_report_stands_alone_and_gives_nothing_away(review, tmp_path):
    write_report(review, tmp_path / "report.html", clips=9)
    page = (tmp_path / "report.html").read_text()
    text = re.sub(r'"data:[^"]*"', "", page)
    assert not re.search(r"https?:|<script|<img src=x|52\.[56]\b|13\.[45]\b", re.sub(r' d="[^"]*"', "", text))
    assert str(tmp_path) not in page and "wood/broken.wav" in text and "&lt;img src=x" in text
    sounds = re.findall(r"data:audio/mpeg;base64,([^\"]*)", page)
    assert len(sounds) == 6
    with av.open(io.BytesIO(base64.b64decode(sounds[0]))) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()])
    assert np.abs(np.fft.rfft(samples, 32_000)).argmax() == tones.TONES_HZ[FIRST]


@pytest.mark.parametrize("filtered", [False, True])
def test_a_survey_that_cannot_tell_voices_embeds_no_audio(tmp_path, ear, hearing, capsys, filtered):
    folder = scan_season(tmp_path, hearing, low_hz=400) if filtered else scan_season(tmp_path, ear)
    status, _, messages = in_process(capsys, "report", folder, "-o", tmp_path / "a.html")
    assert status == 0 and "cannot tell where people speak" in messages
    assert "data:audio" not in (tmp_path / "a.html").read_text()
    assert "cannot tell" in in_process(capsys, "clips", folder, "-o", tmp_path / "clips")[2]
    in_process(capsys, "report", folder, "-o", tmp_path / "a.html", "--voices")
    assert "data:audio" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("clips", [False, True])
def test_verdicts_teach_what_they_say_and_no_more(review, tmp_path, clips):
    with pytest.raises(UsageError, match="no verdict"):
        write_verified(review, tmp_path / "verified.csv")
    review.judge(clip_at(review, FIRST, "Marsh", 1), "wrong")
    review.judge(clip_at(review, FIRST, "Marsh", 4), "right")
    review.judge(clip_at(review, FIRST, "Marsh", 8), "right")
    review.judge(clip_at(review, FIRST, HOSTILE, 2), "other", "Avis nova")
    review.judge(clip_at(review, FIRST, HOSTILE, 4), "unsure")
    write_verified(review, tmp_path / "verified.csv", clips=clips)
    taught = set()
    for recording in read_catalogue([tmp_path / "verified.csv"]).recordings:
        assert recording.path.is_file()
        timeline = Timeline(recording, {FIRST: 0, SECOND: 1, "Avis nova": 2})
        for note in recording.annotations:
            target, known = timeline.label(*(note.span_s or (0, 1)))
            taught.add(
                "".join(
                    "?" if not sure else str(int(value)) for value, sure in zip(target, known, strict=True)
                )
            )
    # The window beside the voice is the one that clips leave out.
    assert taught == {"0??", "1?0", "0?1"} | (set() if clips else {"100"})


@pytest.mark.parametrize(("suffix", "codec"), [(".opus", "libopus"), (".m4a", "aac")])
def test_a_late_clip_of_a_lossy_file_is_read_without_all_before_it(tmp_path, ear, monkeypatch, suffix, codec):
    samples = tones.record(tmp_path / "plain.wav", 40, (FIRST, 35.25, 35.75, 0.6), rate=16_000).astype(
        np.float32
    )
    with av.open(path := tmp_path / f"a{suffix}", "w") as container:
        stream = container.add_stream(
            codec,
            16_000,
            layout="mono",
            bit_rate=24_000,
            options={"aac_coder": "fast"} if codec == "aac" else {},
        )
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    index = Review(earbird.scan(path, tmp_path / "survey", ear).folder).now().index
    opened = []
    monkeypatch.setattr(
        excerpts, "Reader", lambda audio, **options: opened.append(audio) or Reader(audio, **options)
    )
    quick, exact = (
        excerpts.excerpt_of(index.files[0][0], index.settings, 35, 36),
        excerpts.read_excerpt(path, 35, 36),
    )
    assert str(opened[0]) == "<array>"
    assert np.abs(quick.samples - exact.samples).max() < 0.02


def test_a_window_that_the_gate_doubts_counts_for_no_history(tmp_path, ear, monkeypatch):
    tones.record(tmp_path / "20250501_050000.wav", 4, (FIRST, 1, 3, 0.35))
    monkeypatch.setattr(
        "earbird.analysis.scoring.holds_no_bird", lambda logits, *_: np.ones(len(logits), bool)
    )
    review = Review(
        earbird.scan(tmp_path / "20250501_050000.wav", tmp_path / "survey", ear).folder, min_conf=0.04
    )
    assert View(review, Filter(min_conf=0.04)).detections()[0]["audio_score"] > 0.7
    assert histories(review, Filter([FIRST], 0.5)).heard.ravel().tolist() == [0]


def test_a_table_follows_the_verdicts(review, tmp_path, capsys):
    def written(*options):
        assert in_process(capsys, "detections", review.folder, "-o", tmp_path / "d.csv", *options)[0] == 0
        return [(float(row["start_s"]), row["verdict"]) for row in tones.table(tmp_path / "d.csv")]

    review.judge(clip_at(review, FIRST, "Marsh", 1), "wrong")
    review.judge(clip_at(review, FIRST, "Marsh", 4), "right")
    (tmp_path / "first.txt").write_text(FIRST)
    assert [start for start, _ in written("--site", "Marsh", "--species-list", tmp_path / "first.txt")] == [
        4,
        8,
    ]
    assert written("--verified") == [(4, "right")]
    raven = ("detections", review.folder, "--format", "raven", "--verified", "-o")
    assert in_process(capsys, *raven, tmp_path / "d.txt")[0] == 0
    assert [row["File Offset (s)"] for row in tones.table(tmp_path / "d.txt", "\t")] == ["4.0"]
    assert in_process(capsys, *raven, tmp_path / "d.csv")[0] == 2
    assert in_process(capsys, "detections", review.folder, "-o", review.folder / "detections.csv")[0] == 2


def test_a_confirmed_bird_counts_however_low_its_score(tmp_path, hearing):
    tones.record(tmp_path / "cards/a.wav", 3, (FIRST, 1, 2, 0.27))
    review = Review(earbird.scan(tmp_path / "cards", tmp_path / "survey", hearing).folder)
    assert not View(review).detections()
    review.judge(View(review, Filter(min_conf=0.1)).detections()[0], "right")
    assert [each["start_s"] for each in View(review, Filter(verdict="right")).detections()] == [1]
    assert not View(review, Filter(min_conf=0.5, verdict="right")).detections()
