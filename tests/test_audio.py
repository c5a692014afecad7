import io

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from songs import encode

from earbird.audio.arrays import Samples
from earbird.audio.finding import find_recordings
from earbird.audio.reader import Reader
from earbird.errors import AudioError


def sweep(seconds, rate):
    """No two stretches are alike, so a shift of one sample shows."""
    time = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * (500 * time + 1200 * time**2 / seconds))).astype(np.float32)


def read(audio, rate, start=0, stop=None):
    with Reader(audio, rate_hz=rate) as reader:
        return reader.read(start, stop), reader.damage


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_U8", 8_000, 1),
        ("a.wav", "PCM_16", 44_100, 2),
        ("a.wav", "PCM_24", 384_000, 1),
        ("a.wav", "PCM_32", 22_050, 6),
        ("a.wav", "FLOAT", 48_000, 12),
        ("a.wav", "DOUBLE", 11_025, 3),
        ("a.wav", "ULAW", 8_000, 1),
        ("a.rf64", "PCM_16", 250_000, 1),
        ("a.flac", "PCM_24", 96_000, 8),
        ("a.aiff", "PCM_16", 32_000, 2),
        ("a.aiff", "PCM_24", 44_100, 1),
        ("a.aiff", "PCM_S8", 8_000, 1),
        ("a.aiff", "FLOAT", 48_000, 3),
        ("a.w64", "PCM_24", 48_000, 2),
        ("a.wavex", "PCM_24", 48_000, 4),
    ],
)
def test_lossless_files_read_as_libsndfile_and_soxr_do(tmp_path, name, subtype, rate, channels):
    written = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * rate + 7, channels))
    soundfile.write(tmp_path / name, written, rate, subtype)
    expected = soundfile.read(tmp_path / name, dtype="float32", always_2d=True)[0].mean(axis=1)
    samples, damage = read(tmp_path / name, 24_000)
    np.testing.assert_allclose(samples, soxr.resample(expected, rate, 24_000), atol=2e-6)
    assert not damage


@pytest.fixture(scope="module")
def long_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for name in ("a.wav", "a.flac", "a.aiff"):
        soundfile.write(folder / name, sweep(60, 22_050), 22_050)
    with soundfile.SoundFile(folder / "a.ogg", "w", 22_050, 1) as file:
        for part in np.array_split(sweep(60, 22_050), 60):
            file.write(part)
    soundfile.write(folder / "a.mp3", sweep(60, 44_100), 44_100)
    steady = {"bitrate_mode": "CONSTANT", "compression_level": 0.65}
    soundfile.write(folder / "steady.mp3", sweep(60, 44_100), 44_100, **steady)
    encode(folder / "a.opus", sweep(60, 48_000), 48_000, "libopus")
    encode(folder / "a.m4a", sweep(60, 32_000), 32_000, "aac")
    return {path.name: (path, read(path, 24_000)[0]) for path in folder.iterdir()}


FORMATS = ["a.wav", "a.flac", "a.aiff", "a.ogg", "a.mp3", "a.opus", "a.m4a"]


@pytest.mark.parametrize("name", FORMATS)
def test_samples_lie_where_they_were_recorded(long_files, name):
    samples, expected = long_files[name][1], sweep(60, 24_000)
    assert 0 <= len(samples) - len(expected) < 1024  # AAC fills its last frame
    # One sample's shift would give 0.15.
    assert np.std(samples[: len(expected)] - expected) < 0.03


@given(
    name=st.sampled_from(FORMATS),
    ranges=st.lists(st.tuples(st.integers(0, 130), st.integers(0, 200_000)), min_size=1, max_size=3),
)
def test_a_range_does_not_depend_on_earlier_reads(long_files, name, ranges):
    path, whole = long_files[name]
    with Reader(path, rate_hz=24_000) as reader:
        for place, length in ranges:
            start = place * 11_731
            samples = reader.read(start, start + length)
            np.testing.assert_allclose(samples, whole[start : start + length], atol=2e-6)
        assert not reader.damage
    np.testing.assert_array_equal(samples, read(path, 24_000, start, start + length)[0])


def test_blocks_follow_one_another(long_files):
    with Reader(long_files["a.mp3"][0], rate_hz=24_000) as reader:
        blocks = list(reader.blocks(1234, 500_000))
    assert [block.start for block in blocks] == [1234, *(block.stop for block in blocks[:-1])]
    assert blocks[-1].stop == 500_000


def mp3_without_length(samples, rate):
    soundfile.write(content := io.BytesIO(), samples, rate, format="MP3", bitrate_mode="VARIABLE")
    assert b"Xing" in content.getvalue()
    return content.getvalue().replace(b"Xing", bytes(4), 1)


def test_an_mp3_without_a_length_is_read_whole(tmp_path):
    # Its loud start has a high bit rate, so a length guessed from that is far too short.
    samples = np.r_[np.random.default_rng(0).normal(0, 0.2, 44_100), sweep(9, 44_100) / 100]
    (tmp_path / "a.mp3").write_bytes(mp3_without_length(samples, 44_100))
    assert len(read(tmp_path / "a.mp3", 44_100)[0]) >= 10 * 44_100


def test_joined_files_of_different_rates_are_read_whole(tmp_path):
    parts = [mp3_without_length(sweep(3, rate), rate) for rate in (44_100, 32_000)]
    (tmp_path / "both.mp3").write_bytes(b"".join(parts))
    samples, damage = read(tmp_path / "both.mp3", None)
    assert (len(samples) / 44_100, damage) == (pytest.approx(6, abs=0.2), "")
    np.testing.assert_array_equal(read(tmp_path / "both.mp3", None, 250_000)[0], samples[250_000:])


@pytest.mark.parametrize(
    ("name", "zeros"),
    [(name, zeros) for name in FORMATS for zeros in (0, 200_000) if name != "a.m4a"],
)
def test_a_cut_off_file_gives_what_it_has_and_says_so(long_files, tmp_path, name, zeros):
    path, whole = long_files[name]
    (tmp_path / name).write_bytes(path.read_bytes()[: path.stat().st_size // 2] + bytes(zeros))
    samples, damage = read(tmp_path / name, 24_000)
    np.testing.assert_allclose(samples[:400_000], whole[:400_000], atol=2e-6)
    assert "shorter than its header says" in damage or "breaks off" in damage


def test_an_m4a_without_its_index_is_refused_with_that_cause(long_files, tmp_path):
    (tmp_path / "a.m4a").write_bytes(long_files["a.m4a"][0].read_bytes()[:100_000])
    with pytest.raises(AudioError, match="index is missing"):
        read(tmp_path / "a.m4a", 24_000)


@pytest.mark.parametrize("rubbish", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "random"])
@pytest.mark.parametrize(
    ("name", "lost"),
    [("a.flac", 30_000), ("a.ogg", 9_000), ("a.opus", 200_000), ("a.m4a", 9_000), ("steady.mp3", 70_000)],
)
def test_damage_inside_does_not_move_later_samples(long_files, tmp_path, name, lost, rubbish):
    path, whole = long_files[name]
    content = bytearray(path.read_bytes())
    content[len(content) // 4 : len(content) // 4 + lost] = rubbish(lost)
    (tmp_path / name).write_bytes(content)
    samples, damage = read(tmp_path / name, 24_000)
    assert 0 <= len(samples) - len(whole) < 600  # an MP3 that lost frames keeps its encoder's padding
    # Any tenth of a second is either as it was, or lost; none is out of place.
    parts, right = samples[:1_440_000].reshape(600, -1), whole[:1_440_000].reshape(600, -1)
    wrong = np.std(parts - right, axis=1) > 0.02
    assert not wrong[400:].any()
    assert (wrong & (np.std(parts, axis=1) > 0.02)).sum() <= 4
    assert "could not be decoded" in damage
    # From before, inside and after the hole.
    for start in (*range(300_000, 660_000, 45_000), 1_200_000):
        part = read(tmp_path / name, 24_000, start, start + 150_000)[0]
        np.testing.assert_allclose(part, samples[start : start + 150_000], atol=2e-6)


@pytest.mark.parametrize("overwritten", [True, False], ids=["hole", "cut from a longer one"])
def test_a_flac_without_its_first_frames(long_files, tmp_path, overwritten):
    path, whole = long_files["a.flac"][0], read(long_files["a.flac"][0], None)[0]
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux()]
    content, first, last = path.read_bytes(), places[1] + 100 if overwritten else places[0], places[40]
    (tmp_path / "a.flac").write_bytes(content[:first] + bytes((last - first) * overwritten) + content[last:])
    samples, damage = read(tmp_path / "a.flac", None)
    assert (len(samples) == len(whole), bool(damage)) == (overwritten, overwritten)
    np.testing.assert_array_equal(samples[-900_000:], whole[-900_000:])
    np.testing.assert_array_equal(read(tmp_path / "a.flac", None, 500_000)[0], samples[500_000:])


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.wav", "a.aiff"])
@pytest.mark.parametrize("ending", [b"TAG" + bytes(125), bytes(1000)], ids=["tag", "padding"])
def test_a_tag_or_padding_at_the_end_is_no_damage(long_files, tmp_path, name, ending):
    path, whole = long_files[name]
    (tmp_path / name).write_bytes(path.read_bytes() + ending)
    samples, damage = read(tmp_path / name, 24_000, 1_400_000)
    assert (len(samples), damage) == (len(whole) - 1_400_000, "")


@pytest.mark.parametrize("name", ["a.mp3", "steady.mp3"])
def test_skipping_mp3_frames_gives_the_samples_of_decoding_them(long_files, name):
    whole = read(long_files[name][0], None)[0]
    for start in (100_001, 1_234_567, len(whole) - 5, len(whole) + 500_000):
        np.testing.assert_array_equal(read(long_files[name][0], None, start)[0], whole[start:])


def test_a_start_inside_a_packet_of_several_seconds(tmp_path):
    with av.open(tmp_path / "a.mka", "w") as container:
        stream = container.add_stream("flac", rate=8_000, layout="mono", options={"frame_size": "60000"})
        frame = av.AudioFrame.from_ndarray(sweep(20, 8_000)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 8_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    samples = read(tmp_path / "a.mka", None, 90_000)[0]
    np.testing.assert_allclose(samples, sweep(20, 8_000)[90_000:], atol=1e-4)


def test_non_numbers_become_silence(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.5, np.nan, np.inf, 4.0], 8_000, "FLOAT")
    samples, damage = read(tmp_path / "a.wav", 8_000)
    assert samples.tolist() == [0.5, 0, 0, 4]
    assert "not numbers" in damage


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"<html>Not found</html>", "not a known audio format")],
)
@pytest.mark.parametrize("name", ["bad.wav", "bad.mp3", "bad.flac"])
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(AudioError, match=f"{name}: .*{cause}"):
        read(tmp_path / name, 24_000)


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("other.wav", sweep(1, 8_000), 8_000)
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(AudioError, match="not a known audio format"):
        read("list.mp3", 8_000)


@given(name=st.sampled_from(FORMATS), changes=st.dictionaries(st.integers(0, 300), st.integers(0, 255)))
def test_a_mangled_header_gives_samples_or_a_message(long_files, name, changes):
    path = long_files[name][0]
    content = bytearray(path.read_bytes()[:30_000])
    for at, value in changes.items():
        content[at] = value
    path.with_stem("mangled").write_bytes(content)
    try:
        assert np.isfinite(read(path.with_stem("mangled"), 24_000, 0, 100_000)[0]).all()
    except AudioError as error:
        assert "mangled" in str(error)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, 0.5, -0.5]),
        np.array([0, 16384, -16384], np.int16),
        np.array([128, 192, 64], np.uint8),
        np.array([[0, 1, -1], [0, 0, 0]], float),
        np.array([[0, 0], [1, 0], [0, -1]], float),
    ],
)
def test_arrays_of_any_layout(values):
    with Reader(Samples(values, 8_000), rate_hz=None, channel="mean") as reader:
        assert reader.read().tolist() == [0, 0.5, -0.5]


def test_finding_skips_litter(tmp_path):
    litter = ("._a.mp3", ".Trashes/c.wav", "$Recycle.Bin/d.wav", "@eaDir/a.mp3", "notes.txt")
    for name in ("b/a.WAV", "a.mp3", "c.MOV", *litter):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_recordings(tmp_path) == [tmp_path / "a.mp3", tmp_path / "b/a.WAV", tmp_path / "c.MOV"]


def test_finding_follows_links_but_not_in_circles(tmp_path):
    for name in ("birds", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.wav").touch()
    (tmp_path / "birds/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "birds")
    assert find_recordings(tmp_path / "birds") == [tmp_path / "birds/linked/a.wav"]
