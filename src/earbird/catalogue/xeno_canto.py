"""Searching Xeno-canto through version 3 of its API."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urljoin, urlsplit

from earbird.audio.finding import AUDIO_SUFFIXES
from earbird.catalogue.cells import kind_in, recordist_in
from earbird.catalogue.polite_client import DownloadError, PoliteClient
from earbird.errors import UsageError
from earbird.labels import Label
from earbird.progress import Listener
from earbird.tables import duration_in

SERVER = "https://xeno-canto.org"
KEY_VARIABLE = "XENO_CANTO_API_KEY"
QUALITIES = ("A", "B", "C", "D", "E")
_PER_PAGE, _MOST_PAGES = 500, 400
_NO_SPECIES = {"Mystery mystery", "Sonus naturalis"}
_COLUMNS = {"lat": "lat", "lon": "lon", "elevation_m": "alt", "date": "date", "time": "time"}


@dataclass(frozen=True)
class Filters:
    """Which recordings may be taken. `quality` is the worst rating, and E takes unrated ones too.

    `box` is (south, west, north, east). `allow_nd` takes those whose licence forbids derivatives.
    """

    country: str = ""
    area: str = ""
    box: tuple[float, float, float, float] | None = None
    group: str = ""
    sound_type: str = ""
    quality: str = "C"
    min_length_s: float = 3
    max_length_s: float = 120
    allow_nd: bool = False

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise UsageError(f"the quality is {self.quality!r}, but ratings run from A to E")
        if not 0 <= self.min_length_s <= self.max_length_s < math.inf:
            raise UsageError("the least and the greatest length must be seconds from 0 up, in that order")
        if self.box and not (-90 <= self.box[0] < self.box[2] <= 90 and all(abs(x) <= 180 for x in self.box)):
            raise UsageError("a box is south, west, north and east in degrees, in that order")

    @property
    def has_region(self) -> bool:
        return bool(self.country or self.area or self.box)

    def tags(self) -> dict[str, str]:
        worse = QUALITIES[QUALITIES.index(self.quality) + 1 :]
        return {
            "cnt": self.country,
            "area": self.area,
            "box": ",".join(f"{degrees:g}" for degrees in self.box or ()),
            "grp": self.group,
            "type": self.sound_type,
            "q": f">{worse[0]}" if worse else "",
            "len": f"{math.floor(self.min_length_s)}-{math.ceil(self.max_length_s)}",
        }


@dataclass(frozen=True)
class Offer:
    """One recording in a reply. `url` is "" if its audio is restricted, and `cells` go into a catalogue."""

    number: int
    label: Label
    background: tuple[str, ...]
    recordist: str
    quality: str
    length_s: float
    licence: str
    url: str
    suffix: str
    cells: Mapping[str, str]

    def objection(self, filters: Filters) -> str:
        """Why it is not taken, or ""."""
        rating = self.quality if self.quality in QUALITIES else QUALITIES[-1]
        may_change = bool(re.match(r"CC0|CC BY(-NC)?(-SA)?( |$)", self.licence))
        objections = {
            "of no known species": self.label.id in _NO_SPECIES or " " not in self.label.id,
            "restricted": not self.url,
            "with a licence that does not allow derivatives": not (may_change or filters.allow_nd),
            "of too low a quality": rating > filters.quality,
            "too short or too long": not filters.min_length_s <= self.length_s <= filters.max_length_s,
        }
        return next((why for why, holds in objections.items() if holds), "")


def search(client: PoliteClient, tags: Mapping[str, str], listener: Listener) -> list[Offer]:
    """All pages of one query."""
    query = " ".join(f"{tag}:{_quoted(value)}" for tag, value in tags.items() if value)
    offers: dict[int, Offer] = {}
    page, pages = 0, 1
    while (page := page + 1) <= pages:
        reply = client.ask("/api/3/recordings", {"query": query, "per_page": _PER_PAGE, "page": page})
        try:
            pages, found = int(reply["numPages"]), [_offer(each, client) for each in reply["recordings"]]
        except LookupError, TypeError, ValueError, AttributeError:
            raise DownloadError("the server's reply is not a page of recordings", 200) from None
        if pages > _MOST_PAGES:
            raise UsageError(
                f"more than {_MOST_PAGES * _PER_PAGE:,} recordings match. Name species, or a smaller region"
            )
        offers |= {each.number: each for each in found}
        if "sp" not in tags and "en" not in tags:
            listener.advance("Searching", page / max(pages, 1), f"{len(offers)} recordings")
    return list(offers.values())


def _quoted(value: str) -> str:
    """A value can hold no quote, so it cannot add a tag of its own."""
    plain = " ".join(re.sub(r'["\\]', " ", value).split())
    return plain if re.fullmatch(r"[-\w.,]+", plain) else f'"{plain}"'


def _offer(record: Mapping[str, Any], client: PoliteClient) -> Offer:
    def text(name: str) -> str:
        return "" if record.get(name) is None else " ".join(str(record[name]).split())

    number, suffix = abs(int(record["id"])), PurePosixPath(text("file-name")).suffix.lower()
    name, kind = f"{text('gen')} {text('sp')}".strip(), kind_in(text("grp") or "bird") or "animal"
    return Offer(
        number,
        Label(name, text("en"), kind),
        tuple(" ".join(str(each).split()[:2]) for each in record.get("also") or () if each),
        recordist_in(text("rec")),
        text("q"),
        duration_in(text("length")),
        _licence(text("lic")),
        _audio_url(text("file"), client),
        suffix if suffix in AUDIO_SUFFIXES else ".mp3",
        {ours: text(theirs) for ours, theirs in _COLUMNS.items()}
        | {"country": text("cnt"), "locality": text("loc"), "type": text("type")}
        | {"source": f"{SERVER}/{number}"},
    )


def _licence(url: str) -> str:
    if not (parts := re.search(r"creativecommons\.org/\w+/([a-z-]+)/?([\d.]*)", url.lower())):
        return url
    return f"{'CC0' if parts[1] == 'zero' else f'CC {parts[1].upper()}'} {parts[2]}".strip()


def _audio_url(given: str, client: PoliteClient) -> str:
    """Xeno-canto's own files come from the server that was asked, and no reply leads off a local one."""
    url = urlsplit(urljoin(client.server, given))
    own = (url.hostname or "").removeprefix("www.") in (
        urlsplit(each).hostname for each in (SERVER, client.server)
    )
    if not given or not url.path.strip("/"):
        return ""
    if own:
        return client.server + url._replace(scheme="", netloc="").geturl()
    return url.geturl() if url.scheme == "https" and not client.is_local else ""
