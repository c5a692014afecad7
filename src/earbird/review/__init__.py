"""Checking a survey's detections by ear, and all that is made from them. docs/review.md shows its use."""

from earbird.review.catalogue import write_verified
from earbird.review.clips import write_clips
from earbird.review.importing import import_results
from earbird.review.moving import relocate
from earbird.review.occupancy import Histories, histories
from earbird.review.queues import presence_queue, sample_queue
from earbird.review.report import write_report
from earbird.review.session import Review
from earbird.review.thresholds import fit_thresholds
from earbird.review.views import Filter, View

__all__ = [
    "Filter",
    "Histories",
    "Review",
    "View",
    "fit_thresholds",
    "histories",
    "import_results",
    "presence_queue",
    "relocate",
    "sample_queue",
    "write_clips",
    "write_report",
    "write_verified",
]
