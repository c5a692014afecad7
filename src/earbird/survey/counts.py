"""A survey's summary by species."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from earbird.labels import Label
from earbird.survey.formats import Rows


class SpeciesCounts:
    """It takes detections in order of their files."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels, self._best = labels, np.zeros(len(labels))
        self._detections, self._files, self._unusual = np.zeros((3, len(labels)), int)
        self._last_file = np.full(len(labels), -1)

    def add(self, rows: Rows) -> None:
        found = rows.found["label"]
        np.add.at(self._detections, found, 1)
        np.add.at(self._unusual, found, rows.found["unusual"].astype(int))
        np.maximum.at(self._best, found, rows.scores(6))
        self._files[found] += self._last_file[found] != rows.file.id
        self._last_file[found] = rows.file.id

    def rows(self) -> list[dict[str, Any]]:
        """The most frequent first."""
        return [
            {
                "scientific_name": self._labels[at].id,
                "common_name": self._labels[at].common_name,
                "kind": self._labels[at].kind,
                "detections": int(self._detections[at]),
                "files": int(self._files[at]),
                "best_score": float(self._best[at]),
                "unusual": int(self._unusual[at]),
            }
            for at in np.lexsort((-self._best, -self._detections))[: np.count_nonzero(self._detections)]
        ]
