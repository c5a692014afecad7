"""Units of work: stretches of a recording on a fixed grid, each analysed by itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from earbird.audio.reader import Audio, Reader
from earbird.cutters.pieces import Piece
from earbird.cutters.windows import Windows
from earbird.errors import AudioError
from earbird.models.metadata import Metadata

UNIT_S = 120


@dataclass(frozen=True)
class Unit:
    """A recording and a range of samples at the model's rate. It owns the pieces that start there."""

    audio: Audio
    start: int
    stop: int

    @staticmethod
    def number(index: int, audio: Audio, *, rate_hz: int, hop: int) -> "Unit":
        length = max(UNIT_S * rate_hz // hop, 1) * hop
        return Unit(audio, index * length, (index + 1) * length)


@dataclass(frozen=True)
class CutUnit:
    """A unit's pieces, from the samples up to `stop`, which are `silent` if they are all alike.

    A recording's last unit is `final`, and its `damage` holds for the whole.
    """

    unit: Unit
    pieces: list[Piece]
    final: bool
    stop: int = 0
    silent: bool = False
    damage: str = ""
    error: AudioError | None = None


def cut_unit(unit: Unit, reader: Reader, windows: Windows, *, rate_hz: int) -> CutUnit:
    # One window past the range, so that a unit knows by itself whether another has any to cut.
    wanted = unit.stop + windows.length - unit.start
    samples = reader.read(unit.start, unit.start + wanted)
    if not len(samples):
        raise AudioError(f"{unit.audio}: it holds no audio from {unit.start / rate_hz:.0f} s on")
    final = len(samples) < wanted
    pieces = windows.cut(samples, offset=unit.start, final=final)
    return CutUnit(unit, pieces, final, unit.start + len(samples), not np.ptp(samples), reader.damage)


def cut_recordings(recordings: Iterable[Audio], model: Metadata) -> Iterator[CutUnit]:
    """Every unit of every recording, in order. One that cannot be read ends with an `error`."""
    for audio in recordings:
        try:
            with Reader(audio, rate_hz=model.rate_hz) as reader:
                yield from _cut_recording(audio, reader, model)
        except AudioError as error:
            yield CutUnit(Unit(audio, 0, 0), [], final=True, error=error)


def _cut_recording(audio: Audio, reader: Reader, model: Metadata) -> Iterator[CutUnit]:
    if not isinstance(cutter := model.cutter, Windows):
        # The papers' cutters go by a whole recording's statistics, so all of it is one unit.
        samples = reader.read_whole()
        unit = Unit(audio, 0, len(samples))
        yield CutUnit(unit, cutter.cut(samples), True, unit.stop, not np.ptp(samples), reader.damage)
        return
    for index in count():
        unit = Unit.number(index, audio, rate_hz=model.rate_hz, hop=cutter.hop)
        yield (cut := cut_unit(unit, reader, cutter, rate_hz=model.rate_hz))
        if cut.final:
            return
