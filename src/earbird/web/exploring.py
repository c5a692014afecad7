"""Routes that show a survey through a filter, play its detections and export them."""

import datetime as dt
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from earbird.errors import UsageError
from earbird.review import Filter, Review, View, fit_thresholds, histories, relocate, write_report
from earbird.review.effort import NO_DAY, date_of
from earbird.review.excerpts import Excerpt, excerpt_of
from earbird.review.identity import check_in_place
from earbird.review.session import Reviewed
from earbird.review.thresholds import usable
from earbird.survey.formats import FORMATS, choose_formats
from earbird.survey.settings import Settings
from earbird.survey.store import FileState
from earbird.web.desk import AtDesk, InReview
from earbird.web.guard import Json
from earbird.web.identifying import LONGEST_PLAYED_S, Seconds
from earbird.web.starting import Folder, typed_path

router = APIRouter(prefix="/surveys/{key}")

_SPECIES_COMPARED, _MOST_FAILURES = 8, 500
# A survey that is small or was read before is there by the first answer.
_FIRST_READING_S = 0.2


def _filter(
    species: str | None = None,
    min_conf: float | None = None,
    site: str | None = None,
    first_day: dt.date | None = None,
    last_day: dt.date | None = None,
    unusual: bool | None = None,
    verdict: Literal["any", "not wrong", "right", "wrong", "none"] = "not wrong",
) -> Filter:
    return Filter([species] if species else None, min_conf, None, site, first_day, last_day, unusual, verdict)


Chosen = Annotated[Filter, Depends(_filter)]


@router.get("")
def status(key: str, desk: AtDesk) -> Json:
    """`version` changes with the detections. Until they are read, there is no `about`."""
    (opened := desk.opened(key)).catch_up()
    if not opened.review:
        opened.reading.thread.join(_FIRST_READING_S)
    job = desk.job.report() if desk.job and desk.job.survey == key else None
    facts = {
        "name": opened.folder.name,
        "folder": str(opened.folder),
        "reading": opened.reading.report(),
        "job": job,
    }
    if not opened.review:
        return Json(facts)
    index = opened.review.index
    days = (each := index.effort.stretches["day"])[each != NO_DAY]
    about = {
        "version": zlib.crc32(index.keys.tobytes()),
        "model": index.settings.model,
        "least": index.least,
        "files": len(index.files),
        "sites": index.effort.sites,
        "days": [date_of(int(days.min())), date_of(int(days.max()))] if len(days) else [],
        "remarks": index.effort.remarks,
    }
    return Json(facts | {"about": about})


@router.get("/view")
def view(review: InReview, chosen: Chosen) -> Json:
    """The list of species stays whole while one of them is chosen."""
    own = View(review, chosen)
    species = _species(review, own.reviewed, replace(chosen, species=None))
    richness = [sum(map(bool, counts)) for counts in zip(*(each["sites"] for each in species), strict=True)]
    shown = [each for each in species if not chosen.species or each["scientific_name"] in chosen.species]
    return Json(
        {
            "species": [each | {"sites": sum(map(bool, each["sites"]))} for each in species],
            "compared": shown[:_SPECIES_COMPARED],
            "richness": richness,
            "activity": own.activity(),
            "detections": len(own.rows),
            "hours": own.hours.sum(),
        }
    )


@lru_cache(1)
def _species(review: Review, _: Reviewed, chosen: Filter) -> list[dict[str, Any]]:
    """Kept for as long as only the chosen species changes."""
    return View(review, chosen).species()


@router.get("/detections")
def detections(
    review: InReview,
    chosen: Chosen,
    order: Literal["best", "worst", "time"] = "best",
    first: Annotated[int, Query(ge=0)] = 0,
    count: Annotated[int, Query(ge=1, le=500)] = 12,
) -> Json:
    rows = (own := View(review, chosen)).detections(order, first=first, count=count)
    return Json({"total": len(own.rows), "detections": rows})


@router.get("/failures")
def failures(review: InReview) -> Json:
    files = [file for file, _ in review.index.files if file.status != "ok"]
    failed = [each for each in files if each.done or each.error]
    rows = [{"file": x.path, "status": x.status, "message": x.message} for x in failed[:_MOST_FAILURES]]
    return Json({"total": len(failed), "waiting": len(files) - len(failed), "files": rows})


@router.get("/recordings/{recording}/{form}")
def clip(
    review: InReview, recording: str, form: Literal["sound", "picture"], start_s: Seconds, end_s: Seconds
) -> Response:
    if (at := (index := review.index).file_keys.get(recording)) is None:
        raise UsageError("this recording is no longer in the survey. Reload the page")
    check_in_place(file := index.files[at][0])
    excerpt = _excerpt(
        tuple(vars(file).values()), index.settings, start_s, min(end_s, start_s + LONGEST_PLAYED_S)
    )
    if form == "picture":
        return Response(excerpt.picture(), media_type="image/png")
    return Response(excerpt.audible().wav(), media_type="audio/wav")


@lru_cache(16)
def _excerpt(file: tuple[object, ...], settings: Settings, start_s: float, end_s: float) -> Excerpt:
    """Read once for both the picture and the sound."""
    return excerpt_of(FileState(*file), settings, start_s, end_s)  # type: ignore[arg-type]


@router.post("/relocate")
def find_moved(review: InReview, there: Folder) -> Json:
    found, missing = relocate(review.folder, typed_path(there.folder))
    review.refresh()
    return Json({"found": found, "missing": missing})


@router.get("/export")
def export(review: InReview, chosen: Chosen, form: str = "csv", precision: float | None = None) -> Response:
    if precision is not None:
        chosen = replace(chosen, thresholds=usable(fit_thresholds(review, precision)), verdict="any")
    layout = FORMATS[choose_formats([form])[0]]
    return download(
        layout.combined.format(model="earbird"), lambda path: View(review, chosen).export(path, form)
    )


@router.get("/report")
def report(review: InReview, chosen: Chosen) -> Response:
    return download("report.html", lambda path: write_report(review, path, chosen))


@router.get("/histories")
def occupancy(review: InReview, chosen: Chosen) -> Response:
    """What the prior calls unusual must not shape them either."""
    plain = replace(chosen, unusual=None, verdict="not wrong")
    found = histories(review, plain, verified=chosen.verdict == "right")

    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for table in found.write(path.with_suffix(".csv")):
                archive.write(table, table.name)

    return download("histories.zip", write)


def download(name: str, write: Callable[[Path], object]) -> Response:
    folder = Path(tempfile.mkdtemp(prefix="earbird-"))
    try:
        write(folder / name)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(folder / name, filename=name, background=BackgroundTask(shutil.rmtree, folder))
