"""Whether a file on disk is still the recording that a survey holds."""

import hashlib
import os

from earbird.audio.finding import content_mark, file_stamp
from earbird.errors import AudioError
from earbird.survey.store import FileState


class MovedError(AudioError):
    """A recording that is no longer where its survey says."""


def key_of(file: FileState) -> str:
    """A name for the recording that no later scan gives to another."""
    return hashlib.sha256(os.fsencode(f"{file.path}\0{file.stamp}")).hexdigest()[:16]


def problem_with(file: FileState) -> str:
    stamp, error = file_stamp(file.path)
    if error:
        return error if os.path.lexists(file.path) else "it has been moved, or its drive is not connected"
    return "" if content_mark(stamp) == content_mark(file.stamp) else "another file has taken its place"


def check_in_place(file: FileState) -> None:
    """Cards repeat file names, and a verdict on the wrong card's audio would be worse than none."""
    if problem := problem_with(file):
        raise MovedError(f"{file.path}: {problem}")
