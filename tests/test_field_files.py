"""Uncompressed files as recorders leave them."""

import io
import struct
from itertools import islice

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from waves import chunk, comment, wav, with_size

from earbird.audio.reader import Reader
from earbird.errors import AudioError

SOUND = np.random.default_rng(0).integers(100, 9000, 20_000).astype("<i2")
FLOATS = SOUND / np.float32(32768)
GUANO = chunk(b"guan", b"GUANO|Version: 1.0\n")


def read(folder, content, name="a.wav", start=0, stop=None):
    (folder / name).write_bytes(content)
    with Reader(folder / name, rate_hz=None, channel="mean") as reader:
        return reader.read(start, stop), reader.damage


def written(kind, subtype, channels=1):
    soundfile.write(content := io.BytesIO(), np.tile(FLOATS[:, None], channels), 8_000, subtype, format=kind)
    return content.getvalue()


def unclosed(content, kind):
    if kind == "RF64":
        return content[:20] + bytes(24) + content[44:]
    if kind == "W64":
        at = content.index(b"data") + 16
        return content[:at] + bytes(8) + content[at + 8 :]
    return with_size(content, 0, b"SSND", ">") if kind == "AIFF" else with_size(content, 0)


@pytest.mark.parametrize("zeros", [0, 1_500_000])
@pytest.mark.parametrize(
    ("kind", "subtype", "channels"),
    [
        ("WAV", "PCM_16", 1),
        ("WAV", "PCM_U8", 2),
        ("WAVEX", "PCM_24", 2),
        ("WAV", "FLOAT", 3),
        ("RF64", "PCM_24", 1),
        ("W64", "PCM_16", 2),
        ("AIFF", "PCM_16", 2),
        ("AIFF", "FLOAT", 1),
    ],
)
def test_an_unclosed_file_gives_all_its_sound_and_says_so(tmp_path, kind, subtype, channels, zeros):
    content = written(kind, subtype, channels)
    samples, damage = read(tmp_path, unclosed(content, kind) + bytes(zeros))
    whole, no_damage = read(tmp_path, content)
    np.testing.assert_array_equal(samples, whole)
    assert ("never completed" in damage, len(whole), no_damage) == (True, len(SOUND), "")


@pytest.mark.parametrize("subtype", ["ULAW", "IMA_ADPCM"])
@pytest.mark.parametrize("size", [0, 5000])
def test_so_does_a_compressed_wav(tmp_path, subtype, size):
    samples, damage = read(tmp_path, with_size(content := written("WAV", subtype), size))
    np.testing.assert_array_equal(samples, read(tmp_path, content)[0])
    assert damage


@pytest.mark.parametrize("after", [b"", GUANO])
@pytest.mark.parametrize("size", [0, 2, 10_000, 2**31 - 1, 2**32 - 1])
def test_a_wrong_size_neither_loses_sound_nor_adds_metadata_to_it(tmp_path, size, after):
    samples, damage = read(tmp_path, with_size(wav(SOUND.tobytes(), after=after), size))
    np.testing.assert_array_equal(samples, FLOATS)
    assert damage


@pytest.mark.parametrize(
    "content",
    [
        wav(SOUND.tobytes(), before=chunk(b"iXML", b"odd"), after=GUANO + chunk(b"own ", b"1")),
        wav(SOUND.tobytes(), before=chunk(b"iXML", b"odd")[:-1]),
        wav(SOUND.tobytes(), after=GUANO)[:-5],
        wav(SOUND.tobytes()) + bytes(100_000),
        with_size(wav(SOUND.tobytes()), 0, b"RIFF"),
        with_size(wav(SOUND.tobytes(), before=chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"Lavf"))), 2**32 - 1),
        with_size(wav(SOUND.tobytes()), 0x7FFF_F000),
        wav(SOUND.tobytes()).replace(b"\2\0\x10\0data", b"\4\0\x10\0data"),
    ],
    ids=["chunks", "no pad", "cut metadata", "reserved", "outer size", "FFmpeg", "SoX", "frame size"],
)
def test_whole_sound_is_not_called_damaged(tmp_path, content):
    samples, damage = read(tmp_path, content)
    np.testing.assert_array_equal(samples, FLOATS)
    assert not damage


@pytest.mark.parametrize("stated", [40_000, 2**32 - 1])
def test_a_wav_past_4_gib_is_read_to_its_end(tmp_path, stated):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(with_size(wav(b""), stated))
        file.seek(2**32, 1)  # a hole, which takes no space
        file.write(SOUND.tobytes() + GUANO)
    with Reader(tmp_path / "a.wav", rate_hz=None) as reader:
        np.testing.assert_array_equal(reader.read(2**31), FLOATS)
        assert not reader.damage


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (wav(b""), "no samples"),
        (wav(b"") + bytes(50_000), "no samples"),
        (wav(rate=999), "sample rate is 999"),
        (wav(rate=2**31), "sample rate is"),
        (wav(bytes(1300), channels=65), "65 channels"),
    ],
    ids=range(5),
)
def test_what_is_past_a_limit_is_refused(tmp_path, content, cause):
    with pytest.raises(AudioError, match=f"a.wav: .*{cause}"):
        read(tmp_path, content)


def test_a_length_past_the_limit_is_refused(tmp_path):
    content = bytearray(written("FLAC", "PCM_16"))
    content[21] |= 0x0F  # the top of the count of samples
    with pytest.raises(AudioError, match="hours, and the limit is 1000"):
        read(tmp_path, content)


def marker(blocks):
    return struct.pack("<32h", *(1 if blocks >> bit & 1 else -1 for bit in range(32))) + bytes(448)


@given(
    parts=st.lists(st.tuples(st.sampled_from([0, 1, 256, 20_000]), st.integers(1, 3000)), max_size=4),
    lead=st.sampled_from([1, 524_000, 524_260, 524_287, 524_288, 524_289]),
    ranges=st.lists(st.tuples(st.integers(0, 2_000_000), st.integers(0, 900_000)), max_size=3),
)
def test_squeezed_silence_is_expanded(tmp_path_factory, parts, lead, ranges):
    """The leads put a marker on each side of the place where the search for them takes its next step."""
    stored, expected = [np.resize(SOUND, lead).tobytes()], [np.resize(FLOATS, lead)]
    for sound, blocks in parts:
        stored += [marker(blocks), SOUND[:sound].tobytes()]
        expected += [np.zeros(256 * blocks), FLOATS[:sound]]
    path, whole = tmp_path_factory.getbasetemp() / "20240514_053000T.WAV", np.concatenate(expected)
    path.write_bytes(wav(b"".join(stored), after=GUANO))
    with Reader(path, rate_hz=None) as reader:
        for start, length in [*ranges, (0, 10**8)]:
            assert np.array_equal(reader.read(start, start + length), whole[start : start + length])
        assert not reader.damage


def test_a_renamed_triggered_file_is_known_by_its_comment(tmp_path):
    samples = SOUND.tobytes() + marker(64) + SOUND.tobytes()
    said = comment("Recorded by AudioMoth 1. Amplitude threshold was 512.")
    assert len(read(tmp_path, wav(samples, before=said))[0]) == 40_000 + 64 * 256
    assert len(read(tmp_path, wav(samples))[0]) == 40_000 + 256


@pytest.mark.parametrize("blocks", [2**23, 2**32 - 1])
def test_a_lying_marker_adds_no_silence(tmp_path, blocks):
    samples, damage = read(tmp_path, wav(marker(blocks) + SOUND.tobytes()), "053000T.WAV")
    np.testing.assert_array_equal(samples[256:], FLOATS)
    assert "marker" in damage


HEADERS = [written(kind, "PCM_24")[:3000] for kind in ("WAV", "WAVEX", "RF64", "W64", "AIFF")]


@settings(max_examples=300)
@given(
    content=st.sampled_from(HEADERS),
    changes=st.dictionaries(st.integers(4, 110), st.sampled_from([0, 1, 3, 64, 127, 128, 255]), max_size=8),
    length=st.sampled_from([3000, 3000, 3000, 100, 50, 30]),
)
def test_a_mangled_header_gives_no_more_than_the_file_holds(tmp_path_factory, content, changes, length):
    path = tmp_path_factory.getbasetemp() / "mangled.wav"
    path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(content[:length])))
    try:
        with Reader(path, rate_hz=None) as reader:
            blocks = [block.samples for block in islice(reader.blocks(), 100)]
    except AudioError as error:
        assert "mangled.wav" in str(error)
    else:
        assert all(np.isfinite(each).all() for each in blocks)
        assert 0 < sum(map(len, blocks)) <= 32 * length
