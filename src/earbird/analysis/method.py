"""How audio becomes a network's input."""

import math
from dataclasses import dataclass, replace

from earbird.audio.blocks import Floats
from earbird.audio.channels import Channel, chosen_channel
from earbird.audio.fourier import Band, keep_band, resample
from earbird.cutters.kinds import Cutter
from earbird.cutters.pieces import Piece
from earbird.cutters.windows import Windows
from earbird.errors import UsageError
from earbird.models.metadata import Metadata


@dataclass(frozen=True)
class Method:
    """The papers' cutters take their statistics from the `whole` recording, or else from each unit.

    With `gated`, the network skips pieces in which nothing is to be heard up to `top_hz`.
    """

    rate_hz: int
    cutter: Cutter
    resamples_windows: bool = False
    whole: bool = True
    gated: bool = False
    band: Band | None = None
    channel: Channel = "auto"
    top_hz: float = math.inf

    @staticmethod
    def of(model: Metadata) -> Method:
        return Method(model.rate_hz, model.cutter, model.resampling == "window", top_hz=model.top_hz)

    @property
    def needs_whole(self) -> bool:
        return self.whole and not isinstance(self.cutter, Windows)

    def listening(self, *, raw: bool, channel: int | None) -> Method:
        """As `identify` and `scan` listen."""
        if channel is not None and channel < 1:
            raise UsageError(f"the channel is {channel}, but channels count from 1")
        return replace(self, gated=not raw, channel=chosen_channel(channel, raw=raw))

    def prepare(self, piece: Piece) -> Floats:
        """A window comes as the reader gave it, so that this work can be shared among the cores."""
        if not isinstance(self.cutter, Windows):
            return piece.values
        samples = at_model_rate(piece).values
        return self.cutter.fill(keep_band(samples, self.band, rate_hz=self.rate_hz) if self.band else samples)


def at_model_rate(window: Piece) -> Piece:
    [(start, stop)] = window.intervals
    return Piece(resample(window.values, stop - start), window.intervals)
