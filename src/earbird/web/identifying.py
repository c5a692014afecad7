"""Routes that name the birds in a file that the user gives, or in what a microphone hears."""

import re
import secrets
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from earbird.audio.arrays import Samples
from earbird.audio.decoding import stated_duration_s
from earbird.audio.reader import Audio
from earbird.errors import AudioError, UsageError
from earbird.review.excerpts import picture, read_excerpt
from earbird.web.desk import AtDesk, Desk, Notices
from earbird.web.guard import Json

router = APIRouter()

LONGEST_MINUTES, LONGEST_PLAYED_S = 60, 180
_UPLOADS_KEPT, _SPECIES_SHOWN = 4, 8

Seconds = Annotated[float, Query(ge=0, le=1e8)]


@dataclass(frozen=True)
class Hearing:
    model: str | None = None
    lat: float | None = None
    lon: float | None = None
    date: str | None = None


Heard = Annotated[Hearing, Depends()]


@router.post("/uploads")
async def upload(request: Request, name: str, desk: AtDesk) -> Json:
    """The body is the file. It keeps its name as far as it safely can, since that may tell its date."""
    for old in sorted(desk.uploads.iterdir(), key=lambda each: each.stat().st_mtime)[: 1 - _UPLOADS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    (folder := desk.uploads / secrets.token_hex(8)).mkdir()
    safe = re.sub(r"[^\w .+\[\]-]", "_", name, flags=re.ASCII)[-150:].strip(" .") or "recording"
    try:
        with (folder / safe).open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
    except ClientDisconnect:
        shutil.rmtree(folder)
    return Json({"upload": folder.name})


def _uploaded(upload: str, desk: AtDesk) -> Path:
    if not (path := next((x for x in desk.uploads.glob("*/*") if x.parent.name == upload), None)):
        raise UsageError("this recording is no longer at hand. Choose it again")
    if stated_duration_s(path) > 60 * LONGEST_MINUTES + 1:
        raise UsageError(f"it is longer than {LONGEST_MINUTES} minutes. Scan it as a survey instead")
    return path


Uploaded = Annotated[Path, Depends(_uploaded)]


@router.get("/uploads/{upload}")
def identify(path: Uploaded, hearing: Heard, desk: AtDesk) -> Json:
    return Json(_identified(path, hearing, desk))


@router.get("/uploads/{upload}/picture")
def whole_picture(path: Uploaded, end_s: Annotated[float, Query(gt=0, le=120 * LONGEST_MINUTES)]) -> Response:
    return Response(picture(path, duration_s=end_s), media_type="image/png")


@router.get("/uploads/{upload}/sound")
def part(path: Uploaded, start_s: Seconds, end_s: Seconds) -> Response:
    excerpt = read_excerpt(path, start_s, min(end_s, start_s + LONGEST_PLAYED_S))
    return Response(excerpt.audible().wav(), media_type="audio/wav")


@router.post("/listen")
async def listen(request: Request, rate_hz: int, hearing: Heard, desk: AtDesk) -> Json:
    """The body is the last few seconds, as 16-bit samples. Nothing of it is kept."""
    samples = np.frombuffer(body := await request.body(), "<i2", len(body) // 2)
    return Json(await run_in_threadpool(_identified, Samples(samples, rate_hz), hearing, desk))


def _identified(audio: Audio, hearing: Hearing, desk: Desk) -> dict[str, Any]:
    [result] = desk.model(hearing.model).identify_all(
        [audio],
        listener=(told := Notices()),
        top=_SPECIES_SHOWN,
        lat=hearing.lat,
        lon=hearing.lon,
        date=hearing.date,
    )
    message = result.message.removeprefix(f"{audio}: ")
    if result.status == "failed":
        raise AudioError(message)
    return asdict(result) | {"file": "", "message": message, "notices": told.notices}
