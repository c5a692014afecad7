"""From a list of species or a region to a folder of Xeno-canto's recordings with their catalogue."""

import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.audio.reader import Reader
from earbird.catalogue.cells import split_name
from earbird.catalogue.polite_client import DownloadError, PoliteClient
from earbird.catalogue.rows import REQUIRED
from earbird.catalogue.xeno_canto import KEY_VARIABLE, SERVER, Filters, Offer, search
from earbird.errors import AudioError, UsageError
from earbird.labels import Label, LabelIndex
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, remove_drafts, sole_writer, write_atomically
from earbird.tables import read_table, write_table

CATALOGUE = "recordings.csv"
PER_SPECIES = 50
_LARGEST_FILE = 2_000_000_000
_FAILURES_IN_A_ROW = 5
_FILES_PER_SAVE = 25
_AGAIN = "What has arrived is kept, and the same command goes on from there"


@dataclass(frozen=True)
class Download:
    """`species` counts the recordings that are there now, or would be after a dry run. `new` were fetched.

    `skipped` counts the recordings that were passed over, by their reason.
    """

    catalogue: Path
    species: dict[str, int]
    new: int
    skipped: dict[str, int]
    failures: tuple[str, ...]


def download(
    output: StrPath,
    species: str | Sequence[str] = (),
    filters: Filters | None = None,
    *,
    per_species: int = PER_SPECIES,
    max_recordings: int | None = None,
    dry_run: bool = False,
    key: str | None = None,
    server: str = SERVER,
    listener: Listener = QUIET,
) -> Download:
    """Fetch recordings of the species, or of all birds of the filters' region, and add them to a catalogue.

    The key is by default that in XENO_CANTO_API_KEY. What the folder holds already is not fetched again.
    """
    folder, filters = Path(output), filters or Filters()
    names = [species] if isinstance(species, str) else list(dict.fromkeys(species))
    if not names and not filters.has_region:
        raise UsageError("name some species, or a region: a country, an area or a box")
    if per_species < 1 or (max_recordings is not None and max_recordings < 1):
        raise UsageError("the number of recordings must be 1 or more")
    if not (key := (key or os.environ.get(KEY_VARIABLE, "")).strip()):
        raise UsageError(
            f"Xeno-canto needs a key. Get yours at {SERVER}/account, and set {KEY_VARIABLE} to it"
        )
    if folder.is_file() or folder.suffix.lower() == ".csv":
        raise UsageError(f"{folder}: a download needs a folder, and writes {CATALOGUE} in it")
    job = _Job(folder, PoliteClient(server, key, listener), listener)
    offers = job.find(names, filters) if names else job.find_in_region(filters)
    objections = {each.number: each.objection(filters) for each in offers}
    usable = [each for each in offers if not objections[each.number]]
    chosen = _choose(usable, job.present.keys(), per_species)[:max_recordings]
    for name in (
        sorted({each.label.id for each in offers} - {each.label.id for each in usable}) if names else ()
    ):
        why = Counter(objections[each.number] for each in offers if each.label.id == name)
        job.fail(f"{name}: no usable recording ({', '.join(f'{n} {text}' for text, n in why.items())})")
    if not dry_run and chosen:
        with sole_writer(folder, "download"):
            chosen = job.fetch_all(chosen)
    counts = Counter(sorted(each.label.id for each in chosen))
    skipped = Counter(filter(None, objections.values()))
    return Download(folder / CATALOGUE, dict(counts), job.new, dict(skipped), tuple(job.failures))


def _choose(offers: Iterable[Offer], present: Collection[int], per_species: int) -> list[Offer]:
    """Each species' first choice, then each one's second, and so on.

    Those that are there already lead. Then comes each recordist's best, since a model learns more from ten
    microphones than from one. The order among equals is arbitrary, and the same in every run.
    """

    def merit(offer: Offer) -> tuple[bool, str, int]:
        return offer.number not in present, offer.quality or "unrated", zlib.crc32(b"%d" % offer.number)

    turns: Counter[tuple[str, str]] = Counter()
    ranked = defaultdict(list)
    for offer in sorted(offers, key=merit):
        turns[owner := (offer.label.id, offer.recordist)] += 1
        ranked[offer.label.id].append(
            (offer.number not in present, turns[owner], merit(offer), offer.number, offer)
        )
    places = [
        (offer.number not in present, at, name, offer)
        for name, each in ranked.items()
        for at, (*_, offer) in enumerate(sorted(each)[:per_species])
    ]
    return [offer for *_, offer in sorted(places)]


class _Job:
    def __init__(self, folder: Path, client: PoliteClient, listener: Listener) -> None:
        self._folder, self._client, self._listener = folder, client, listener
        self.failures: list[str] = []
        self.new = 0
        self._renamed: dict[str, str] = {}
        self._unsaved: list[Offer] = []
        self._rows()
        files = ((re.fullmatch(r"XC(\d+)", path.stem), path) for path in folder.glob("audio/*/XC*"))
        self.present = {int(name[1]): path for name, path in files if name}

    def fail(self, message: str) -> None:
        self.failures.append(message)
        self._listener.notice(message)

    def find(self, names: Sequence[str], filters: Filters) -> list[Offer]:
        offers: dict[int, Offer] = {}
        for done, name in enumerate(names):
            self._listener.advance("Searching", done / len(names), f"{done} of {len(names)} species")
            try:
                offers = {each.number: each for each in self._find_species(name, filters)} | offers
            except DownloadError as error:
                if error.status != 400:
                    raise self._stop(error) from None
                self.fail(f"{name}: {error}")
        return list(offers.values())

    def find_in_region(self, filters: Filters) -> list[Offer]:
        try:
            offers = search(self._client, filters.tags() | {"grp": filters.group or "birds"}, self._listener)
        except DownloadError as error:
            raise self._stop(error) from None
        if not any(not each.objection(filters) for each in offers):
            self.fail(
                "Xeno-canto has no usable recording from this region. Check its spelling and the filters"
            )
        return offers

    def fetch_all(self, offers: Sequence[Offer]) -> list[Offer]:
        """Those that are there in the end. The catalogue is brought up to date however the job ends."""
        for folder in (self._folder, *self._folder.glob("audio/*/")):
            remove_drafts(folder)
        in_a_row = 0
        try:
            for done, offer in enumerate(offers):
                self._listener.advance("Downloading", done / len(offers), f"{done} of {len(offers)} files")
                try:
                    self._fetch(offer)
                    in_a_row = 0
                except DownloadError as error:
                    in_a_row += error.status not in (404, 410)
                    if error.status == 429 or in_a_row == _FAILURES_IN_A_ROW:
                        raise DownloadError(f"Xeno-canto: {error}. {_AGAIN}", error.status) from None
                    self.fail(f"XC{offer.number} ({offer.label.id}): {error}")
        finally:
            self._save()
        return [each for each in offers if each.number in self.present]

    def _stop(self, error: DownloadError) -> DownloadError:
        advice = f"Check {KEY_VARIABLE}" if error.status in (401, 403) else "Nothing was changed"
        return DownloadError(f"Xeno-canto: {error}. {advice}", error.status)

    def _find_species(self, name: str, filters: Filters) -> list[Offer]:
        """By its scientific name, else by its English one. The server also gives names that hold these."""
        first, common = split_name(name)
        if parts := re.fullmatch(r"([^,;\t(]+?) ?[,;\t(] ?([^,;\t()]+)\)?", name.strip()):
            first, common = parts[1], parts[2]
        seen: dict[Label, None] = {}
        queries = [
            ("sp", each) for each in (first, common) if re.fullmatch(r"\w+ [a-z]+|[A-Z]+ [A-Z]+", each)
        ]
        for tag, value in (*queries, ("en", common or first)):
            offers = search(self._client, {tag: value} | filters.tags(), self._listener)
            seen |= dict.fromkeys(each.label for each in offers)
            if (at := LabelIndex(list(seen)).find(value)) is None:
                continue
            theirs = list(seen)[at].id
            ours = first if tag == "en" and common and queries else theirs
            if ours != theirs:
                self._renamed[theirs] = ours
                self._listener.notice(f"{ours}: Xeno-canto calls the {common} {theirs}. Your name is kept")
            return [replace(e, label=replace(e.label, id=ours)) for e in offers if e.label.id == theirs]
        near = LabelIndex(list(seen)).nearest(name) or [each.common_name for each in seen][:3]
        advice = f"Nearest: {', '.join(near)}" if near else "If it was renamed, give its English name too"
        self.fail(f"{name}: Xeno-canto has no recording under this name that passes the filters. {advice}")
        return []

    def _fetch(self, offer: Offer) -> None:
        if offer.number not in self.present:
            species = re.sub(r"[^\w-]+", "_", offer.label.id)[:100]
            path = self._folder / "audio" / species / f"XC{offer.number}{offer.suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as file:
                self._client.fetch(offer.url, file, _LARGEST_FILE)
                file.flush()
                _check_audio(Path(file.name))
            self.present[offer.number], self.new = path, self.new + 1
            if self.new % _FILES_PER_SAVE == 0:
                self._save()
        self._unsaved.append(offer)

    def _rows(self) -> list[dict[str, str]]:
        table = self._folder / CATALOGUE
        return [row.cells for row in read_table(table, REQUIRED)] if table.exists() else []

    def _save(self) -> None:
        """The table is read anew and only added to, so that the user's corrections stay."""
        rows = self._rows()
        listed = {Path(row["file"].replace("\\", "/")).stem for row in rows}
        if added := [self._row(each) for each in self._unsaved if f"XC{each.number}" not in listed]:
            rows += sorted(added, key=lambda row: row["file"])
            write_table(self._folder / CATALOGUE, list(rows[0] | added[0]), rows)
        self._unsaved.clear()

    def _row(self, offer: Offer) -> dict[str, str]:
        return {
            "file": self.present[offer.number].relative_to(self._folder).as_posix(),
            "species": offer.label.id,
            "common_name": offer.label.common_name,
            "kind": offer.label.kind,
            "background": ";".join(self._renamed.get(name, name) for name in offer.background),
            "recordist": offer.recordist,
            "quality": offer.quality,
            "licence": offer.licence,
            **offer.cells,
        }


def _check_audio(path: Path) -> None:
    """A server in trouble may send a web page and call it a success."""
    try:
        with Reader(path, rate_hz=None) as reader:
            if len(reader.read(0, 1)):
                return
    except AudioError:
        pass
    raise DownloadError("what the server sent is not audio", 200)
