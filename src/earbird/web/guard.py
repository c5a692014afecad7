"""The app has no password, so it answers only its own page on this computer."""

import json
import re
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_MB = 500

# Any port, since an SSH tunnel may use another. A foreign name that resolves to here is what must fail.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_BODY_MB = {"/api/uploads": UPLOAD_MB, "/api/listen": 10}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Json(JSONResponse):
    """In ASCII, because a file's name need not be valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def refusal(status: int, message: str, **more: object) -> Response:
    return Json({"error": message, **more}, status)


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await ((scope["type"] == "http" and _objection(scope)) or self._app)(scope, receive, with_headers)


def _objection(scope: Scope) -> Response | None:
    headers, path = Headers(scope=scope), scope["path"]
    if not _OWN_HOST.fullmatch(host := headers.get("host", "")):
        return refusal(403, "earbird answers only at localhost or 127.0.0.1")
    # A link from elsewhere may lead to the page, but to nothing behind it.
    is_foreign = path != "/" and headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
        return refusal(403, "earbird answers only its own page")
    if "transfer-encoding" in headers:
        return refusal(411, "a request must state its length")
    if int(headers.get("content-length", 0)) > (most_mb := _BODY_MB.get(path, 1)) * 1e6:
        return refusal(413, f"this is over the limit of {most_mb} MB")
    return None
