"""Routes that lead to a survey: choosing folders, scanning, importing and opening."""

import os
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter

import earbird
from earbird.analysis.whereabouts import Where, Whereabouts
from earbird.audio.finding import AUDIO_SUFFIXES, is_litter
from earbird.errors import UsageError
from earbird.progress import QUIET
from earbird.review import import_results
from earbird.survey.store import DATABASE
from earbird.tables import TABLE_SUFFIXES
from earbird.web.desk import AtDesk
from earbird.web.guard import UPLOAD_MB, Json
from earbird.web.identifying import LONGEST_MINUTES

router = APIRouter()

_MOST_LISTED = 2000


@dataclass(frozen=True)
class Folder:
    folder: str


@dataclass(frozen=True)
class Start:
    """`folder` holds the recordings, and `results` BirdNET-Analyzer's tables."""

    output: str
    folder: str = ""
    results: str = ""
    model: str | None = None
    lat: float | None = None
    lon: float | None = None
    timezone: str | None = None
    sites: str = ""
    all_analysed: bool = False

    def where(self) -> Where:
        """Checked now, so that the form can say what is wrong."""
        sites = typed_path(self.sites) if self.sites else None
        Whereabouts(
            QUIET, **(where := Where(lat=self.lat, lon=self.lon, timezone=self.timezone, sites=sites))
        )
        return where


def typed_path(text: str, *, exists: bool = True) -> Path:
    """Windows puts quotes around a path that it copies."""
    if not (text := text.strip().strip('"')) or "\0" in text:
        raise UsageError("a folder is not named")
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
    if exists and not path.exists():
        raise UsageError(f"{path}: no such file or folder")
    return path


@router.get("/state")
def state(desk: AtDesk) -> Json:
    recent = [
        {"key": key, "name": folder.name, "folder": str(folder)}
        for key, folder in desk.recent().items()
        if (folder / DATABASE).is_file()
    ]
    limits = {"upload_mb": UPLOAD_MB, "longest_minutes": LONGEST_MINUTES}
    return Json({"models": desk.models(), "survey": desk.first, "recent": recent} | limits)


@router.get("/folders")
def folders(path: str = "") -> Json:
    """Names alone: no route serves a file by its path."""
    asked = typed_path(path or ".", exists=False).resolve()
    here = next(each for each in (asked, *asked.parents) if each.is_dir())
    with os.scandir(here) as listing:
        entries = sorted((x for x in listing if not is_litter(x.name)), key=lambda x: x.name.casefold())
    suffixes = [Path(each.name).suffix.lower() for each in entries]
    inside = [
        {"name": each.name, "path": each.path, "is_folder": each.is_dir()}
        | {"is_survey": os.path.isfile(Path(each.path, DATABASE))}  # noqa: PTH113 - False if it is forbidden
        for each, suffix in zip(entries, suffixes, strict=True)
        if each.is_dir() or suffix in TABLE_SUFFIXES
    ]
    places = {"path": str(here), "parent": str(here.parent), "home": str(Path.home())}
    recordings = sum(suffix in AUDIO_SUFFIXES for suffix in suffixes)
    return Json(places | {"entries": inside[:_MOST_LISTED], "recordings": recordings})


@router.post("/surveys")
def open_survey(chosen: Folder, desk: AtDesk) -> Json:
    return Json({"survey": desk.open(typed_path(chosen.folder))})


@router.post("/scan")
def scan(start: Start, desk: AtDesk) -> Json:
    folder, output, where = typed_path(start.folder), typed_path(start.output, exists=False), start.where()
    job = desk.start(
        output,
        lambda listener: earbird.scan(folder, output, desk.model(start.model), listener=listener, **where),
    )
    return Json(job.report())


@router.post("/import")
def import_(start: Start, desk: AtDesk) -> Json:
    results, output, where = typed_path(start.results), typed_path(start.output, exists=False), start.where()
    audio = typed_path(start.folder) if start.folder else None
    job = desk.start(
        output,
        lambda listener: import_results(
            results, output, audio=audio, all_analysed=start.all_analysed, listener=listener, **where
        ),
    )
    return Json(job.report())


@router.get("/job")
def job(desk: AtDesk) -> Json:
    return Json(desk.job and desk.job.report())


@router.delete("/job")
def stop(desk: AtDesk) -> Json:
    if desk.job:
        desk.job.stop()
    return job(desk)
