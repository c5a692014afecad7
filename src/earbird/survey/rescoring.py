"""A new survey from another's embeddings, by a model that shares them. No audio is read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from earbird.analysis.gate import Fate
from earbird.analysis.model import Model, load_model
from earbird.analysis.whereabouts import Whereabouts
from earbird.audio.blocks import Floats
from earbird.errors import UsageError
from earbird.models.metadata import Metadata
from earbird.models.rescoring import open_rescorer
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, sole_writer
from earbird.survey.formats import choose_formats
from earbird.survey.places import record_circumstances
from earbird.survey.scanning import Scan, check_folder, join, stored_scores
from earbird.survey.selection import Options, Selection, split_options
from earbird.survey.settings import USUAL_FLOOR
from earbird.survey.sources import check_embeddings
from earbird.survey.store import FileState, Store, open_store


def rescore(
    survey: StrPath,
    output: StrPath,
    model: StrPath,
    *,
    formats: str | Sequence[str] = (),
    per_file: bool | None = None,
    listener: Listener = QUIET,
    **options: Unpack[Options],
) -> Scan:
    """Write the survey that a scan with this model would give. The same call picks up what is new."""
    source, folder, (choices, where) = Path(survey), Path(output), split_options(options)
    choose_formats(formats)
    check_folder(folder)
    if folder.resolve() == source.resolve():
        raise UsageError(f"{folder}: a survey holds one model's scores. Choose another folder")
    told, head = Whereabouts(listener, **where), load_model(model, device="cpu")
    assert head.path
    with open_store(source) as old:
        check_embeddings(source, old, head)
        settings, logits_of = old.settings(), open_rescorer(head.path)
        selection = Selection(head.classes, listener, raw=settings.raw, **choices)
        floor = min(selection.least_score, USUAL_FLOOR)
        settings = replace(
            settings, model=head.name, identity=head.metadata.identity, embeddings="", floor=floor
        )
        with sole_writer(folder, "scan"), open_store(folder, create=True) as new:
            floor = join(new, settings, head, folder).floor
            heard = _copy(old, new, logits_of, head, floor, listener)
            record_circumstances(new, new.files(), told, head, listener)
            new.commit()
            result = Scan(folder, selection, Whereabouts(listener), head.prior)
            result.heard_s, result.failures = heard / settings.rate_hz, ()
            result.tables = result.export(formats, per_file=per_file, listener=listener)
    return result


def _copy(
    old: Store,
    new: Store,
    logits_of: Callable[[Floats], Floats],
    head: Model,
    floor: float,
    listener: Listener,
) -> int:
    """Gives the samples of the files that were not there yet."""
    files, known, circumstances = old.files(), {each.path: each for each in new.files()}, old.circumstances()
    number, samples = max((each.id for each in known.values()), default=0), 0
    for at, file in enumerate(files):
        listener.advance("Rescoring", at / len(files), f"{at} of {len(files)} files")
        if earlier := known.get(file.path):
            if earlier.stamp == file.stamp and earlier.stop >= file.stop:
                continue
            new.remove(earlier)
        copy = replace(file, id=(number := number + 1))
        _copy_units(old, file, new, copy, logits_of, head.metadata, floor)
        if file.id in circumstances:
            new.set_circumstances(copy, *circumstances[file.id])
        samples += file.stop
    return samples


def _copy_units(
    old: Store,
    file: FileState,
    new: Store,
    copy: FileState,
    logits_of: Callable[[Floats], Floats],
    model: Metadata,
    floor: float,
) -> None:
    new.save(copy)
    for unit in old.whole_units(file):
        stored = unit.stored
        if unit.embeddings:
            logits, rows = (
                logits_of(unit.embeddings.embeddings()),
                np.flatnonzero(stored.fates <= Fate.NO_BIRD),
            )
            stored = replace(stored, scores=stored_scores(logits, rows, model, floor))
        new.add_unit(copy, replace(unit, stored=stored, embeddings=None))
