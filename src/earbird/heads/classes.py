"""The classes of a head, and what the base knows of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags
from earbird.labels import Label, LabelIndex
from earbird.models.head_graph import LOG_ODDS
from earbird.models.metadata import Metadata


@dataclass(frozen=True)
class HeadClasses:
    """`columns` leads from a catalogue's name to a class.

    For each class, `same` has its position in the base, and `sources` that of the class whose logit it
    starts from. They differ for `Parus major song`, which starts from `Parus major`.
    """

    labels: tuple[Label, ...]
    columns: Mapping[str, int]
    same: tuple[int | None, ...]
    sources: tuple[int | None, ...]

    @staticmethod
    def of(named: Sequence[Label], base: Metadata) -> HeadClasses:
        index = LabelIndex(base.labels)
        completed = {label.id: _completed(label, index, base) for label in named}
        labels = {label.id: label for label in sorted(completed.values(), key=lambda each: each.id)}
        places = {name: at for at, name in enumerate(labels)}
        same = tuple(map(index.match, labels.values()))
        sources = tuple(
            index.match(Label(" ".join(name.split()[:2]))) if at is None else at
            for name, at in zip(labels, same, strict=True)
        )
        columns = places | {name: places[label.id] for name, label in completed.items()}
        return HeadClasses(tuple(labels.values()), columns, same, sources)

    @property
    def known(self) -> Flags:
        return np.array([at is not None for at in self.sources])

    def heard(self, logits: Floats, base: Metadata) -> Floats:
        """From the base's logits, its log-odds for these classes; 0 for one that it lacks."""
        columns = [at or 0 for at in self.sources]
        log_odds = base.log_odds(logits)[:, columns] if base.output == "softmax" else logits[:, columns]
        return np.asarray(log_odds.clip(*LOG_ODDS) * self.known, np.float32)


def _completed(label: Label, index: LabelIndex, base: Metadata) -> Label:
    """With what the base knows of it. A folder called `Great Tit` becomes Parus major."""
    if (at := index.match(label)) is None:
        return label
    theirs = base.labels[at]
    return replace(
        label,
        id=theirs.id if index.match(Label(label.id)) == at else label.id,
        common_name=label.common_name or theirs.common_name,
        kind=theirs.kind if label.kind == "bird" else label.kind,
        code=label.code or theirs.code,
    )
