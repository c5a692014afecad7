"""Routes that hand out clips, take verdicts and show what follows from them."""

import os
import shlex
from dataclasses import asdict, dataclass

import numpy as np
from fastapi import APIRouter, Response

from earbird.review import fit_thresholds, presence_queue, sample_queue, write_verified
from earbird.review.curves import SCORES
from earbird.review.thresholds import curve_of, write_thresholds
from earbird.review.verdicts import Answer
from earbird.web.desk import InReview, Notices
from earbird.web.exploring import Chosen, download
from earbird.web.guard import Json

router = APIRouter(prefix="/surveys/{key}")


@dataclass(frozen=True)
class Judgement:
    recording: str
    start_s: float
    end_s: float
    scientific_name: str
    answer: Answer
    instead: str = ""


@router.get("/presence")
def presence(review: InReview, chosen: Chosen, skipped: str = "") -> Json:
    return Json(vars(presence_queue(review, chosen, skipped=skipped.split(","))))


@router.get("/sample")
def sample(review: InReview, species: str, skipped: str = "") -> Json:
    return Json(vars(sample_queue(review, species, skipped=skipped.split(","))))


@router.post("/verdicts")
def judge(review: InReview, said: Judgement) -> Json:
    return Json({"number": review.judge(vars(said), said.answer, said.instead)})


@router.delete("/verdicts/{number}")
def undo(review: InReview, number: int) -> Json:
    return Json({"undone": 0 < number < 2**63 and review.undo(number)})


@router.get("/labels")
def labels(review: InReview) -> Json:
    """Those that the survey has most of come first."""
    index = review.index
    order = np.argsort(-np.bincount(index["label"], minlength=len(index.labels)), kind="stable")
    return Json([(index.labels[at].id, index.labels[at].common_name) for at in order])


@router.get("/curve")
def curve(review: InReview, species: str, precision: float) -> Json:
    fitted = curve_of(review.now(), review.species_number(species))
    arrays = {name: values.round(4).tolist() for name, values in vars(fitted).items()}
    return Json(arrays | {"scores": SCORES.tolist(), "threshold": asdict(fitted.threshold(precision))})


@router.get("/thresholds")
def thresholds(review: InReview, precision: float) -> Response:
    return download("thresholds.csv", lambda path: write_thresholds(path, fit_thresholds(review, precision)))


@router.post("/catalogue")
def catalogue(review: InReview) -> Json:
    """Beside the survey, since its paths are relative."""
    written = write_verified(review, path := review.folder / "verified.csv", listener=(told := Notices()))
    quoted = f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
    return Json({"quoted": quoted, "windows": len(written.recordings), "notices": told.notices})
