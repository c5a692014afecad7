"""What the app has at hand: models, open surveys and the job that is running."""

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Unpack

from fastapi import Depends, Request

from earbird.analysis.model import Model, load_model
from earbird.analysis.whereabouts import Where
from earbird.errors import EarbirdError, SurveyError, UsageError
from earbird.models.installed import default_model, installed_models
from earbird.progress import Listener
from earbird.review import Review
from earbird.storage import home, write_text
from earbird.survey.store import DATABASE, open_store

_RECENT, _MOST_RECENT, _MOST_OPEN, _MOST_NOTICES = "recent-surveys.json", 12, 3, 20
# During a scan, following it may take one part in this many of a core.
_REFRESH_SHARE = 5


class Notices(Listener):
    """Keeps the first few, for the page to show."""

    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, message: str) -> None:
        if len(self.notices) < _MOST_NOTICES and message not in self.notices:
            self.notices.append(message)


class _StoppedError(EarbirdError):
    pass


class Job(Notices):
    """Work in a thread of its own, which ends at its next report once it is told to stop."""

    def __init__(self, work: Callable[[Listener], object], survey: str) -> None:
        super().__init__()
        self.survey, self.error, self.seconds, self.ended_at = survey, "", 0.0, 0.0
        self._progress, self._is_stopping = ("Starting", 0.0, ""), False
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self.thread.start()

    def advance(self, stage: str, fraction: float, detail: str = "") -> None:
        if self._is_stopping:
            raise _StoppedError("Stopped. The same scan goes on from here.")
        self._progress = stage, fraction, detail

    def stop(self) -> None:
        self._is_stopping = True

    def report(self) -> dict[str, Any]:
        progress = dict(zip(("stage", "fraction", "detail"), self._progress, strict=True))
        state = {"running": self.thread.is_alive(), "error": self.error, "notices": self.notices}
        return progress | state | {"survey": self.survey, "stopped": self._is_stopping}

    def _run(self, work: Callable[[Listener], object]) -> None:
        started = time.monotonic()
        try:
            work(self)
        except (EarbirdError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger("earbird").exception("A job failed")
            self.error = f"earbird has a fault ({error!r}). The terminal shows more"
        self.ended_at = time.monotonic()
        self.seconds = self.ended_at - started


class Opened:
    """A survey that is read in the background, so that no view waits for a scan's news."""

    def __init__(self, folder: Path, **options: Any) -> None:
        self.folder, self._options, self._lock = folder, options, threading.Lock()
        self.review: Review | None = None
        self.reading = Job(self._read, "")

    def catch_up(self) -> None:
        with self._lock:
            last = self.reading
            has_rested = time.monotonic() - last.ended_at > (_REFRESH_SHARE - 1) * last.seconds
            if not last.thread.is_alive() and has_rested and (not self.review or self.review.is_behind):
                self.reading = Job(self._read, "")

    def _read(self, listener: Listener) -> None:
        if self.review:
            self.review.refresh()
        else:
            self.review = Review(self.folder, listener=listener, **self._options)


class Desk:
    """`where` holds for the `survey` that the app was started with."""

    def __init__(
        self,
        uploads: Path,
        survey: Path | None,
        model: str | None,
        language: str | None,
        **where: Unpack[Where],
    ) -> None:
        self.uploads, self.usual_model, self._language = uploads, model or default_model(), language
        self._open: dict[str, Opened] = {}
        self._known: dict[str, Path] = {}
        self._lock, self._loading = threading.RLock(), threading.Lock()
        self._load = lru_cache(2)(lambda name: load_model(name, language=language))
        self.job: Job | None = None
        self.first = self.open(survey) if survey else None
        self._where = {self.first: where}

    def models(self) -> list[str]:
        return list(dict.fromkeys([self.usual_model, *installed_models()]))

    def model(self, name: str | None) -> Model:
        """The page chooses among names. Only the command line may give a file."""
        if (name := name or self.usual_model) not in self.models():
            raise UsageError(f"{name}: no such model")
        with self._loading:
            return self._load(name)

    def recent(self) -> dict[str, Path]:
        """By their keys, the last one first."""
        paths: list[str] = []
        with suppress(OSError, ValueError):
            paths = json.loads((home("cache") / _RECENT).read_bytes())
        return {_key(Path(each)): Path(each) for each in paths} | self._known

    def open(self, folder: Path, *, is_new: bool = False) -> str:
        """Gives its key."""
        folder = (folder.parent if folder.name == DATABASE else folder).resolve()
        if not is_new:
            with open_store(folder):
                pass
        with self._lock, suppress(OSError):  # the list is a convenience
            self._known[_key(folder)] = folder
            paths = list(dict.fromkeys(map(str, (folder, *self.recent().values()))))
            home("cache").mkdir(parents=True, exist_ok=True)
            write_text(home("cache") / _RECENT, json.dumps(paths[:_MOST_RECENT]))
        return _key(folder)

    def opened(self, key: str) -> Opened:
        with self._lock:
            if not (opened := self._open.pop(key, None)):
                if not (folder := self.recent().get(key)):
                    raise UsageError("this survey is not open. Choose its folder again")
                opened = Opened(folder, language=self._language, **self._where.get(key, {}))
            self._open = dict([*self._open.items(), (key, opened)][-_MOST_OPEN:])
            return opened

    def start(self, folder: Path, work: Callable[[Listener], object]) -> Job:
        with self._lock:
            if self.job and self.job.thread.is_alive():
                raise UsageError("a scan or an import is running. Wait for it, or stop it")
            self.job = Job(work, self.open(folder, is_new=True))
            return self.job


def _key(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


AtDesk = Annotated[Desk, Depends(_desk)]


def _review(key: str, desk: AtDesk) -> Review:
    if not (opened := desk.opened(key)).review:
        opened.reading.thread.join()
    if not opened.review:
        raise SurveyError(opened.reading.error or "the survey is still being read")
    return opened.review


InReview = Annotated[Review, Depends(_review)]
