"""Labels that a model strongly doubts."""

from collections.abc import Mapping, Sequence

import numpy as np

from earbird.analysis.embedding import cached_embeddings
from earbird.analysis.model import Model
from earbird.audio.blocks import Floats
from earbird.catalogue.recordings import Recording
from earbird.errors import AudioError
from earbird.evaluation.findings import Finding, finding
from earbird.labels import Label, LabelIndex
from earbird.models.pooling import Doubles, sigmoid
from earbird.progress import Listener

# A model that misses a bird says nothing against its label. It must be sure of another one too.
UNHEARD, SURE = 0.05, 0.7


def doubted_labels(
    recordings: Sequence[Recording], labels: Sequence[Label], model: Model, listener: Listener
) -> tuple[list[Finding], int]:
    """The doubts, and how many recordings had a label that the model could judge."""
    judge = _Judge(model, labels)
    judged = [each for each in recordings if judge.can_judge(each)]
    heard = cached_embeddings([each.path for each in judged], model.runtime, listener)
    findings, count = [], 0
    for recording, result in zip(judged, heard, strict=True):
        if not isinstance(result, AudioError):
            findings += judge.doubts(recording, result[1].spans_s, result[1].logits)
            count += 1
    return findings, count


class _Judge:
    def __init__(self, model: Model, labels: Sequence[Label]) -> None:
        self._model, self._index = model, LabelIndex(model.labels)
        self._labels: Mapping[str, Label] = {each.id: each for each in labels}
        self._is_bird = np.array([each.kind == "bird" for each in model.labels])

    def can_judge(self, recording: Recording) -> bool:
        return _says_no_bird(recording) or bool(self._known(recording.species + recording.absent))

    def doubts(self, recording: Recording, spans_s: Doubles, logits: Floats) -> list[Finding]:
        """`spans_s` has the (start, end) of each piece, and `logits` is of shape (pieces, classes)."""
        log_odds, found = np.nan_to_num(self._model.metadata.log_odds(logits), nan=-np.inf), []

        def best(spans: Sequence[tuple[float, float] | None], *, inside: bool = False) -> Doubles:
            """Each class's best score in the pieces that touch the spans, or that lie `inside` them."""
            first, last = spans_s.T if inside else spans_s.T[::-1]
            chosen = np.zeros(len(spans_s), bool)
            for start_s, end_s in (span or (0, np.inf) for span in spans):
                chosen |= (first >= start_s) & (last <= end_s)
            return sigmoid(log_odds[chosen].max(axis=0)) if chosen.any() else np.zeros(len(self._is_bird))

        rivals = self._is_bird.copy()
        rivals[list(self._known(recording.species + recording.background).values())] = False
        for name, at in self._known(recording.species).items():
            spans = [note.span_s for note in recording.annotations if name in note.species]
            scores = best([span for span in spans if span] or spans)
            if scores[at] < UNHEARD and (rival := self._sure_of(scores * rivals)):
                found.append((f"labelled {name}, which scores {scores[at]:.3f}, while {rival}", [name]))
        for name, at in self._known(recording.absent).items():
            score = best([note.span_s for note in recording.annotations if name in note.absent], inside=True)[
                at
            ]
            if score >= SURE:
                found.append((f"{name} is listed as absent, but scores {score:.2f}", [name]))
        if _says_no_bird(recording):
            scores = best([note.span_s for note in recording.annotations if note.complete], inside=True)
            if rival := self._sure_of(scores * rivals):
                found.append((f"labelled as no bird, while {rival}", []))
        return [
            finding("doubted", f"{recording.path}: {why}", [recording.path], names) for why, names in found
        ]

    def _known(self, names: Sequence[str]) -> dict[str, int]:
        found = {name: self._index.match(self._labels.get(name) or Label(name)) for name in names}
        return {name: at for name, at in found.items() if at is not None}

    def _sure_of(self, scores: Doubles) -> str:
        at = int(scores.argmax())
        return f"{self._model.labels[at].id} scores {scores[at]:.2f}" if scores[at] >= SURE else ""


def _says_no_bird(recording: Recording) -> bool:
    return recording.complete and not recording.species
