"""A survey's circumstances and prior: what it stores of them, and what holds for each recording."""

from collections.abc import Sequence
from pathlib import Path

from earbird.analysis.model import Model
from earbird.analysis.whereabouts import Whereabouts, settle
from earbird.audio.recorders import read_circumstances
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.models.installed import BIRDNET
from earbird.priors.prior import Prior
from earbird.priors.ranges import Ranges
from earbird.progress import Listener
from earbird.survey.sources import find_own_model
from earbird.survey.store import FileState, Store, open_store

type Placed = tuple[FileState, Circumstances]


def record_circumstances(
    store: Store, files: Sequence[FileState], told: Whereabouts, model: Model, listener: Listener
) -> None:
    """What a scan is told takes the place of what an earlier one was. One that is told nothing keeps it."""
    stored, placed, redated = store.circumstances(), False, 0
    told.check(each.path for each in files)
    for file in files:
        own, given = stored.get(file.id) or (read_circumstances(Path(file.path)), UNKNOWN)
        given = told.of(file.path) if told else given
        if stored.get(file.id) != (own, given):
            store.set_circumstances(file, own, given)
            redated += own.date not in (None, settle(given, own).date)
        placed |= own.lat is not None or given.lat is not None
    if redated:
        listener.notice(f"Recordings whose own date gives way to the one that you gave: {redated}")
    # The range model is large, so only a survey that needs it gets a copy.
    if placed and not store.settings().raw and not store.has_ranges() and model.prior.ranges:
        store.set_ranges(model.prior.ranges)


def with_circumstances(store: Store, files: Sequence[FileState], told: Whereabouts) -> list[Placed]:
    """What the survey is told now, over what its scan was told, over the recorder's word."""
    stored, placed = store.circumstances(), []
    for file in files:
        own, given = stored.get(file.id, (UNKNOWN, UNKNOWN))
        placed.append((file, settle(told.of(file.path), settle(given, own))))
    return placed


def stored_prior(folder: Path, store: Store) -> Prior:
    sightings, elevations, has_ranges = store.prior()

    def ranges() -> Ranges | None:
        with open_store(folder) as later:
            if later.has_ranges():
                return later.ranges()
            if has_ranges or (has_ranges is None and later.settings().model == BIRDNET):
                return find_own_model(folder, later).prior.ranges
        return None

    return Prior(len(store.classes().labels), sightings, elevations, ranges)
