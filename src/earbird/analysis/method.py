"""How audio becomes a network's input."""

from dataclasses import dataclass

from earbird.audio.blocks import Floats
from earbird.audio.fourier import Band, keep_band, resample
from earbird.cutters.kinds import Cutter
from earbird.cutters.pieces import Piece
from earbird.cutters.windows import Windows
from earbird.models.metadata import Metadata


@dataclass(frozen=True)
class Method:
    """The papers' cutters take their statistics from the `whole` recording, or else from each unit."""

    rate_hz: int
    cutter: Cutter
    resamples_windows: bool = False
    whole: bool = True
    skips_silence: bool = False
    band: Band | None = None

    @staticmethod
    def of(model: Metadata) -> "Method":
        return Method(model.rate_hz, model.cutter, model.resampling == "window")

    def prepare(self, piece: Piece) -> Floats:
        """A window comes as the reader gave it, so that this work can be shared among the cores."""
        if not isinstance(self.cutter, Windows):
            return piece.values
        [(start, stop)] = piece.intervals
        samples = resample(piece.values, stop - start)
        return self.cutter.fill(keep_band(samples, self.band, rate_hz=self.rate_hz) if self.band else samples)
