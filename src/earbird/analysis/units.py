"""Units of work: stretches of a recording on a fixed grid, each analysed by itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

from earbird.audio.reader import Audio, Reader
from earbird.cutters.windows import Piece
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
    def number(index: int, audio: Audio, model: Metadata) -> "Unit":
        length = max(UNIT_S * model.rate_hz // model.cutter.hop, 1) * model.cutter.hop
        return Unit(audio, index * length, (index + 1) * length)


@dataclass(frozen=True)
class CutUnit:
    """A unit's pieces. A recording's last unit is `final`, and its `damage` holds for the whole."""

    unit: Unit
    pieces: list[Piece]
    final: bool
    damage: str = ""
    error: AudioError | None = None


def cut_unit(unit: Unit, reader: Reader, model: Metadata) -> CutUnit:
    # One window past the range, so that a unit knows by itself whether another has any to cut.
    wanted = unit.stop + model.cutter.length - unit.start
    samples = reader.read(unit.start, unit.start + wanted)
    if not len(samples):
        raise AudioError(f"{unit.audio}: it holds no audio from {unit.start / model.rate_hz:.0f} s on")
    final = len(samples) < wanted
    return CutUnit(unit, model.cutter.cut(samples, offset=unit.start, final=final), final, reader.damage)


def cut_recordings(recordings: Iterable[Audio], model: Metadata) -> Iterator[CutUnit]:
    """Every unit of every recording, in order. One that cannot be read ends with an `error`."""
    for audio in recordings:
        unit = Unit.number(0, audio, model)
        try:
            with Reader(audio, rate_hz=model.rate_hz) as reader:
                for index in count():
                    unit = Unit.number(index, audio, model)
                    yield (cut := cut_unit(unit, reader, model))
                    if cut.final:
                        break
        except AudioError as error:
            yield CutUnit(unit, [], final=True, error=error)
