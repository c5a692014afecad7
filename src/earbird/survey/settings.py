"""What decides a survey's stored scores, and so must be the same for every scan into it."""

from dataclasses import dataclass, replace

from earbird.analysis.method import Method
from earbird.audio.fourier import Band
from earbird.cutters.windows import Windows
from earbird.errors import UsageError
from earbird.models.metadata import Metadata, embedding_identity

USUAL_FLOOR = 0.01


@dataclass(frozen=True)
class Settings:
    """Positions count samples at `rate_hz`. Scores under `floor` are not stored."""

    model: str
    identity: str
    precision: str
    raw: bool
    overlap_s: float
    low_hz: float
    high_hz: float
    rate_hz: int
    floor: float
    channel: int | None = None
    # The identity of the embeddings that it keeps, if it keeps any.
    embeddings: str = ""

    def differences(self, new: Settings) -> list[str]:
        """Why a scan with the `new` settings cannot join a survey with these."""
        if new.identity != self.identity:
            now = "another of that name" if new.model == self.model else new.model
            return [f"its model was {self.model}, now {now}"]
        pairs = {
            "its precision (--fast)": (self.precision, new.precision),
            "--raw": tuple("on" if each.raw else "off" for each in (self, new)),
            "--channel": tuple(each.channel or "all" for each in (self, new)),
            "--embeddings": tuple("on" if each.embeddings else "off" for each in (self, new)),
            "--overlap": (self.overlap_s, new.overlap_s),
            "--fmin": (self.low_hz, new.low_hz),
            "--fmax": (self.high_hz, new.high_hz),
        }
        changes = [f"{name} was {old}, now {now}" for name, (old, now) in pairs.items() if old != now]
        return changes + [self.floor_problem()] * (new.floor < self.floor)

    def floor_problem(self) -> str:
        return f"it holds no audio scores under {self.floor:.3g}"


def scan_method(
    model: Metadata, *, overlap_s: float, low_hz: float, high_hz: float | None, raw: bool, channel: int | None
) -> Method:
    """Windows keep to one grid, whatever the model does in `identify`."""
    method = replace(Method.of(model).listening(raw=raw, channel=channel), whole=False)
    high_hz = None if high_hz is not None and high_hz >= model.top_hz else high_hz
    band = None if (low_hz, high_hz) == (0, None) else Band(low_hz, high_hz)
    if not isinstance(windows := model.cutter, Windows):
        if overlap_s or band:
            raise UsageError(f"{model.name} picks its own pieces, so it takes no overlap or frequency band")
        return method
    if not 0 <= low_hz < (top_hz := model.top_hz if high_hz is None else high_hz):
        raise UsageError(f"the band from {low_hz:g} to {top_hz:g} Hz is empty, or begins under 0")
    window_s = windows.length / model.rate_hz
    if not 0 <= overlap_s <= window_s - 1 / model.rate_hz:
        raise UsageError(f"the overlap is {overlap_s:g} s, not from 0 to under the window's {window_s:g} s")
    hop = windows.length - round(overlap_s * model.rate_hz)
    return replace(method, cutter=Windows(windows.length, hop, "padded"), band=band)


def settings_of(
    model: Metadata, method: Method, *, precision: str, least_score: float, embeddings: bool
) -> Settings:
    windows, band = method.cutter, method.band or Band()
    return Settings(
        model=model.name,
        identity=model.identity,
        precision=precision,
        raw=not method.gated,
        overlap_s=(windows.length - windows.hop) / model.rate_hz if isinstance(windows, Windows) else 0.0,
        low_hz=float(band.low_hz),
        high_hz=float(band.high_hz or model.top_hz),
        rate_hz=model.rate_hz,
        floor=min(least_score, USUAL_FLOOR),
        channel=method.channel if isinstance(method.channel, int) else None,
        embeddings=embedding_identity(model) if embeddings else "",
    )
