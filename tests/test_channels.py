import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from songs import RATE, song

from earbird.audio.arrays import Samples
from earbird.audio.reader import Reader
from earbird.errors import AudioError

rng = np.random.default_rng(0)
BIRD, OTHER = song("Avis ascendens", 6, rng), song("Avis aliena", 6, rng)
HISS = rng.normal(0, BIRD.std(), (len(BIRD), 5))
HUM = sum(np.sin(2 * np.pi * 50 * k * np.arange(len(BIRD)) / RATE) / k for k in range(1, 40))
CLICKS = (rng.random(len(BIRD)) < 0.002) * rng.normal(0, 5, len(BIRD))


def mixed(frames, channel="auto"):
    with Reader(Samples(frames, RATE), rate_hz=None, channel=channel) as reader:
        return reader.read()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e8])
@pytest.mark.parametrize(
    "frames",
    [
        np.c_[BIRD, -BIRD],
        np.c_[BIRD + 0.4, -0.9 * BIRD + HISS[:, 0] / 10],
        np.c_[BIRD, -BIRD, -BIRD, BIRD],
        np.c_[BIRD, np.r_[BIRD[: 3 * RATE], -BIRD[3 * RATE :]]],
        np.c_[0 * BIRD, BIRD],
        np.c_[HISS, BIRD],
        np.c_[HISS[:, :2], BIRD, HISS[:, 2:]],
        np.c_[BIRD, 30 * HISS[:, 0]],
        np.c_[HUM, BIRD],
        np.c_[BIRD, CLICKS],
    ],
    ids=range(10),
)
def test_a_faulty_channel_does_not_hide_the_bird(frames, scale):
    assert abs(np.corrcoef(mixed(frames * scale), BIRD)[0, 1]) > 0.98


@pytest.mark.parametrize(
    "frames",
    [
        np.c_[BIRD, BIRD],
        np.c_[BIRD, 0.3 * BIRD] + HISS[:, :2],
        np.c_[BIRD, np.roll(BIRD, 9)] + HISS[:, :2] / 5,
        np.c_[BIRD, OTHER],
        np.c_[BIRD, 0.2 * OTHER],
        np.c_[BIRD + HISS[:, 0] / 5, HISS[:, 1] / 5],
        HISS,
        0 * HISS,
    ],
    ids=range(8),
)
def test_sound_microphones_are_averaged(frames):
    np.testing.assert_array_equal(mixed(frames), mixed(frames, "mean"))


def test_a_channel_can_be_chosen():
    frames = np.c_[BIRD, OTHER, -BIRD]
    np.testing.assert_array_equal(mixed(frames, 2), OTHER)
    np.testing.assert_allclose(mixed(frames, "mean"), OTHER / 3, atol=1e-7)
    for channel in (0, 4, "left"):
        with pytest.raises(AudioError, match=f"no channel {channel}, only 1 to 3"):
            mixed(frames, channel)


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    """A minute in which the wiring changes, out of step with the mixer's grid."""
    quiet = HISS[:, 1] / 10
    parts = [(BIRD, -BIRD), (BIRD, HISS[:, 0]), *[(quiet, HISS[:, 0])] * 3, (HUM, OTHER), (BIRD, OTHER)]
    frames = np.concatenate([np.column_stack(each)[:-777] for each in parts + parts[:3]]) / 4
    folder = tmp_path_factory.mktemp("changing")
    for name in ("a.wav", "a.flac", "a.mp3"):
        soundfile.write(folder / name, frames, RATE)
    wholes = {}
    for path in folder.iterdir():
        with Reader(path, rate_hz=None) as reader:
            wholes[path.name] = path, reader.read()
    return wholes


@given(
    name=st.sampled_from(["a.wav", "a.flac", "a.mp3"]),
    ranges=st.lists(st.tuples(st.integers(0, 62), st.integers(0, 50_000)), min_size=1, max_size=3),
)
def test_the_mix_does_not_depend_on_earlier_reads(changing, name, ranges):
    path, whole = changing[name]
    with Reader(path, rate_hz=None) as reader:
        for second, length in ranges:
            start = second * RATE
            np.testing.assert_array_equal(reader.read(start, start + length), whole[start : start + length])


@given(length=st.integers(2, 1500), rate=st.sampled_from([1_000, 48_000, 1_000_000]))
def test_the_shortest_recordings_are_mixed(length, rate):
    with Reader(Samples(np.c_[BIRD, OTHER][:length], rate), rate_hz=None) as reader:
        assert np.isfinite(reader.read()).sum() == length
