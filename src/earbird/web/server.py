"""The app as a whole, on this computer's loopback interface."""

import mimetypes
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from earbird.analysis.whereabouts import Where, Whereabouts
from earbird.errors import EarbirdError, UsageError
from earbird.models.installed import find_model
from earbird.progress import QUIET
from earbird.review.identity import MovedError
from earbird.storage import StrPath
from earbird.web import exploring, identifying, reviewing, starting
from earbird.web.desk import Desk
from earbird.web.guard import Guard, refusal

USUAL_PORT, _LOOPBACK = 8741, "127.0.0.1"
_STOPPING_S = 5


def create_app(desk: Desk) -> FastAPI:
    # The pages that document an API load scripts from the internet.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.state.desk = desk
    for routes in (starting, identifying, exploring, reviewing):
        app.include_router(routes.router, prefix="/api")
    for kind in (EarbirdError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    # Some Windows registries call scripts plain text, and browsers then refuse them.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard)
    return app


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return refusal(422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
    if isinstance(error, OSError) and error.filename:
        return refusal(400, f"{error.filename}: {error.strerror}")
    return refusal(410, str(error), moved=True) if isinstance(error, MovedError) else refusal(400, str(error))


def serve(
    survey: StrPath | None = None,
    *,
    port: int | None = None,
    model: str | None = None,
    language: str | None = None,
    on_ready: Callable[[str], object] = lambda address: None,
    **where: Unpack[Where],
) -> None:
    """Run until interrupted. `on_ready` gets the page's address. The port 0 is any that is free."""
    find_model(model)
    if Whereabouts(QUIET, **where) and not survey:
        raise UsageError("a place, a date or a table of sites is for a SURVEY. Name one")
    with tempfile.TemporaryDirectory(prefix="earbird-") as uploads, _listening(port) as listener:
        desk = Desk(Path(uploads), None if survey is None else Path(survey), model, language, **where)
        config = uvicorn.Config(
            create_app(desk), log_level="warning", ws="none", timeout_graceful_shutdown=_STOPPING_S
        )
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/")
        try:
            uvicorn.Server(config).run([listener])
        finally:
            if desk.job:
                desk.job.stop()
                desk.job.thread.join()


def _listening(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        raise UsageError(f"the port {port} cannot be used ({error}). Choose another") from None
    # Without this, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
