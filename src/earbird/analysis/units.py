"""Units of work: stretches of a recording on a fixed grid, each analysed by itself."""

from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbird.analysis.gate import Fate, screen_whole
from earbird.analysis.method import Method
from earbird.audio.blocks import Floats
from earbird.audio.reader import Audio, Reader
from earbird.cutters.pieces import Piece
from earbird.cutters.windows import Windows
from earbird.errors import AudioError

UNIT_S = 120
# High rates and dense windows get shorter units, which bounds the memory, and the work that a kill loses.
_MOST_SAMPLES, _MOST_WINDOWS = 120 * 48_000, 160


@dataclass(frozen=True)
class Unit:
    """A recording and a range of samples at the model's rate. It owns the pieces that start there."""

    audio: Audio
    start: int
    stop: int


@dataclass(frozen=True)
class CutUnit:
    """A unit's pieces, from the samples up to `stop`.

    The gate judges each window by its `surroundings`, at `reader_hz`. A paper's pieces share one `fate`.
    A recording's last unit is `final`, and its `damage` holds for the whole. `rate_hz` is the file's own.
    """

    unit: Unit
    pieces: list[Piece] = field(default_factory=list)
    final: bool = True
    stop: int = 0
    damage: str = ""
    rate_hz: int = 0
    error: AudioError | None = None
    surroundings: list[Floats] = field(default_factory=list)
    reader_hz: int = 0
    fate: Fate = Fate.HEARD


def cut_recording(
    audio: Audio, method: Method, start: int = 0, stop: int | None = None
) -> Generator[CutUnit]:
    """The units that begin from `start` and before `stop`. If reading fails, the last has the `error`."""
    try:
        rate_hz = None if method.resamples_windows else method.rate_hz
        with Reader(audio, rate_hz=rate_hz, channel=method.channel) as reader:
            for at in count(start, length := unit_length(method, reader.own_rate_hz)):
                yield (cut := _cut_unit(Unit(audio, at, at + length), reader, method))
                if cut.final or at + length == stop:
                    return
    except AudioError as error:
        yield CutUnit(Unit(audio, start, start), error=error)


def unit_length(method: Method, own_rate_hz: int) -> int:
    """In samples at the model's rate, for a file of that rate."""
    length = UNIT_S * method.rate_hz
    if isinstance(windows := method.cutter, Windows):
        length = min(
            length,
            _MOST_SAMPLES * method.rate_hz // (own_rate_hz if method.resamples_windows else method.rate_hz),
        )
        length = min(max(length // windows.hop, 1), _MOST_WINDOWS) * windows.hop
    return length


def _cut_unit(unit: Unit, reader: Reader, method: Method) -> CutUnit:
    surroundings, fate = [], Fate.HEARD
    if isinstance(cutter := method.cutter, Windows):
        samples, stop, final = _read(unit, reader, method, ahead=cutter.length)
        ranges = cutter.ranges(unit.start, stop, final=final)
        places = _in_reader(np.array(ranges), reader, method) - _in_reader(unit.start, reader, method)
        pieces = [Piece(samples[a:b], (each,)) for (a, b), each in zip(places, ranges, strict=True)]
        # A short last window is too little to tell noise by.
        surroundings = [samples[max(b - (places[0, 1] - places[0, 0]), 0) : b] for _, b in places]
    elif method.whole:
        samples = reader.read_whole()
        pieces, stop, final = cutter.cut(samples), len(samples), True
    else:
        # A sliver at the end has no statistics of its own, so it goes with the unit before it.
        samples, stop, final = _read(unit, reader, method, ahead=(unit.stop - unit.start) // 4)
        samples = samples if final else samples[: unit.stop - unit.start]
        pieces = [each.moved(unit.start) for each in cutter.cut(samples)]
    if method.gated and not surroundings:
        fate = screen_whole(
            samples, rate_hz=reader.rate_hz, top_hz=min(method.top_hz, reader.own_rate_hz / 2)
        )
    facts = reader.damage, reader.own_rate_hz, None, surroundings, reader.rate_hz, fate
    return CutUnit(unit, pieces, final, stop, *facts)


def _read(unit: Unit, reader: Reader, method: Method, *, ahead: int) -> tuple[Floats, int, bool]:
    """The samples, where they stop, and whether the recording does.

    Reading `ahead` of its range tells a unit by itself whether another has anything to cut.
    """
    first, wanted = _in_reader(np.array([unit.start, unit.stop + ahead]), reader, method).tolist()
    if not len(samples := reader.read(first, wanted)):
        raise AudioError(f"{unit.audio}: it holds no audio from {unit.start / method.rate_hz:.0f} s on")
    if first + len(samples) == wanted:
        return samples, unit.stop + ahead, False
    return samples, max(round((first + len(samples)) * method.rate_hz / reader.rate_hz), unit.start + 1), True


def _in_reader(positions: ArrayLike, reader: Reader, method: Method) -> NDArray[np.int64]:
    """The reader's nearest samples to positions at the model's rate."""
    return np.rint(np.multiply(positions, reader.rate_hz) / method.rate_hz).astype(np.int64)
