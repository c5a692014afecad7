"""A few seconds of a recording, to hear and to see."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import av
import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from earbird.audio.arrays import Samples
from earbird.audio.blocks import Floats
from earbird.audio.channels import Channel, chosen_channel
from earbird.audio.reader import Audio, Reader
from earbird.audio.writing import write_wav
from earbird.errors import AudioError
from earbird.plots.spectrogram import overview
from earbird.review.identity import check_in_place
from earbird.survey.settings import Settings
from earbird.survey.store import FileState

# Browsers play no higher rate than this everywhere.
_PLAYED_HZ, _MP3_HZ, _MP3_BITS = 48_000, 32_000, 96_000
_PEAK, _MOST_GAIN = 0.7, 30
_SHADES, _LEAST_RANGE_DB, _MOST_RANGE_DB = 64, 30, 65
# From near black through purple and orange to pale yellow, as on the page's live picture.
_MAGMA = "08060f 1d1147 51127c 822681 b73779 e75263 fc8961 fec488 fcfdbf"
_NOTE_ROWS, _RUMBLE_ROWS = 12, 5
_JUMP_FROM_S, _SETTLING_S, _SAME_LENGTH_S = 30, 1, 0.2
_TIMED_FORMATS = {"format_whitelist": "ogg,mov,matroska"}


@dataclass(frozen=True)
class Excerpt:
    samples: Floats
    rate_hz: int

    def wav(self) -> bytes:
        write_wav(content := io.BytesIO(), self.samples, rate_hz=self.rate_hz)
        return content.getvalue()

    def audible(self, rate_hz: int | None = None) -> Excerpt:
        """Louder, since most birds are far from the recorder, and at a rate that browsers play."""
        samples, rate_hz = self.samples - self.samples.mean(), rate_hz or min(self.rate_hz, _PLAYED_HZ)
        samples = soxr.resample(samples, self.rate_hz, rate_hz) if rate_hz != self.rate_hz else samples
        gain = _PEAK / max(float(np.abs(samples).max(initial=0)), _PEAK / _MOST_GAIN)
        return Excerpt(np.asarray(samples * gain, np.float32), rate_hz)

    def mp3(self) -> bytes:
        frame = av.AudioFrame.from_ndarray(self.audible(_MP3_HZ).samples[None], format="fltp", layout="mono")
        frame.sample_rate, content = _MP3_HZ, io.BytesIO()
        with av.open(content, "w", format="mp3") as container:
            stream = container.add_stream("mp3", _MP3_HZ, layout="mono", bit_rate=_MP3_BITS)
            container.mux([*stream.encode(frame), *stream.encode(None)])
        return content.getvalue()

    def picture(self) -> bytes:
        return picture(Samples(self.samples, self.rate_hz), duration_s=len(self.samples) / self.rate_hz)


def picture(audio: Audio, *, duration_s: float) -> bytes:
    """A spectrogram from 0 to 12 kHz as PNG, dark up to the level of the background."""
    levels = overview(audio, duration_s=duration_s).levels_db[:0:-1]
    # The background at each frequency. A median over its neighbours spares a bird's steady note.
    steady = np.pad(np.percentile(levels, 30, axis=1), _NOTE_ROWS, "edge")
    steady = np.median(sliding_window_view(steady, 2 * _NOTE_ROWS + 1), axis=1)
    # Rows above the recording's own band are empty and have no say. Wind and traffic are toned down.
    background = np.median(steady[steady > np.percentile(steady, 85) - 40])
    levels = levels - 0.75 * (steady - background).clip(0)[:, None]
    top = levels[:-_RUMBLE_ROWS].max()
    low = max(background - 2, top - _MOST_RANGE_DB)
    shades = ((levels - low) / max(top - low, _LEAST_RANGE_DB)).clip(0, 1) * (_SHADES - 1)
    image, content = Image.fromarray(shades.astype(np.uint8)), io.BytesIO()
    image.putpalette(_palette())
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()


@cache
def _palette() -> bytes:
    colours = np.frombuffer(bytes.fromhex(_MAGMA), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(colours) - 1, _SHADES)
    return np.array(
        [np.interp(places, range(len(colours)), each) for each in colours.T], np.uint8
    ).T.tobytes()


def read_excerpt(audio: Audio, start_s: float, end_s: float, channel: Channel = "auto") -> Excerpt:
    with Reader(audio, rate_hz=None, channel=channel) as reader:
        samples = reader.read(round(max(start_s, 0) * reader.rate_hz), round(end_s * reader.rate_hz))
    if not len(samples):
        raise AudioError(f"{audio}: it has no audio at {start_s:g} s")
    return Excerpt(samples, reader.rate_hz)


def excerpt_of(file: FileState, settings: Settings, start_s: float, end_s: float) -> Excerpt:
    """From the channel that the model heard. Raises MovedError if the recording is not in its place."""
    check_in_place(file)
    channel = chosen_channel(settings.channel, raw=settings.raw)
    if start_s > _JUMP_FROM_S and file.status == "ok":
        with suppress(av.FFmpegError):
            if near := _by_timestamps(file, file.stop / settings.rate_hz, start_s, end_s):
                return read_excerpt(near, 0, end_s - start_s, channel)
    return read_excerpt(file.path, start_s, end_s, channel)


def _by_timestamps(file: FileState, duration_s: float, start_s: float, end_s: float) -> Samples | None:
    """A scan counts a lossy file's samples from its start. The ear can do with timestamps, to a few ms.

    They are trusted only if they add up to the length that the scan found.
    """
    with open(file.path, "rb") as opened, av.open(opened, "r", container_options=_TIMED_FORMATS) as container:  # noqa: PTH123
        stream, stated_s = container.streams.audio[0], (container.duration or 0) / av.time_base
        if abs(stated_s - duration_s) > _SAME_LENGTH_S or not stream.time_base:
            return None
        origin_s = float(max(stream.start_time or 0, 0) * stream.time_base)
        container.seek(round((origin_s + start_s - _SETTLING_S) / stream.time_base), stream=stream)
        converter, first_s, parts = av.AudioResampler("fltp", rate=file.rate_hz), None, []
        for frame in container.decode(stream):
            if frame.time is None or frame.time - origin_s >= end_s + 0.1:
                break
            first_s = frame.time - origin_s if first_s is None else first_s
            parts += [each.to_ndarray() for each in converter.resample(frame)]
    if first_s is None or first_s > start_s or len({len(each) for each in parts}) != 1:
        return None
    samples = np.concatenate(parts, axis=1).T[round((start_s - first_s) * file.rate_hz) :]
    return Samples(samples, file.rate_hz) if len(samples) > samples.shape[1] else None
