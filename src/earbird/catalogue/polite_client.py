"""Asking a web service slowly, and again when it is busy.

It is built on urllib because requests logs each address, and Xeno-canto takes the key in the address.
"""

import json
import ssl
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from typing import Any, BinaryIO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, quote_plus, urlencode, urlsplit

import certifi

from earbird.errors import EarbirdError, UsageError
from earbird.progress import Listener

PAUSE_S = 1.0
_BACK_OFF_S = (2, 8, 30, 120)
_LONGEST_WAIT_S = 900
_PATIENCE_S = 60
_LARGEST_REPLY = 50_000_000
_CHUNK = 1 << 18


class DownloadError(EarbirdError):
    """A request that failed. `status` is the server's last answer, or 0 if there was none."""

    def __init__(self, message: str, status: int = 0, wait_s: float = 0) -> None:
        super().__init__(message)
        self.status, self.wait_s = status, wait_s

    @property
    def may_pass(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500


class PoliteClient:
    """One request at a time. No message, exception or log record holds the key."""

    def __init__(self, server: str, key: str, listener: Listener) -> None:
        address = urlsplit(server)
        self.is_local = address.hostname in ("127.0.0.1", "::1", "localhost")
        if address.scheme != "https" and not (self.is_local and address.scheme == "http"):
            raise UsageError(f"{server}: the server must start with https://, since the key travels to it")
        self.server, self._key, self._listener, self._free_at = server.rstrip("/"), key, listener, 0.0
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({} if self.is_local else None),
            urllib.request.HTTPSHandler(context=_certificates()),
        )
        self._opener.addheaders = [("User-Agent", "earbird")]

    def ask(self, path: str, query: Mapping[str, object]) -> Any:
        """The reply to a query, which goes with the key."""
        reply = BytesIO()
        self.fetch(f"{self.server}{path}?{urlencode({**query, 'key': self._key})}", reply, _LARGEST_REPLY)
        with suppress(ValueError):
            return json.loads(reply.getvalue())
        raise DownloadError("the server's reply is not JSON", 200)

    def fetch(self, url: str, file: BinaryIO, largest: int) -> None:
        """Fill the file with what the address holds, up to `largest` bytes."""
        for back_off_s in (*_BACK_OFF_S, None):
            time.sleep(max(self._free_at - time.monotonic(), 0))
            file.seek(0)
            file.truncate()
            failure = self._try(url, file, largest)
            self._free_at = time.monotonic() + PAUSE_S
            if not failure:
                return
            if not failure.may_pass or back_off_s is None or failure.wait_s > _LONGEST_WAIT_S:
                raise failure
            wait_s = max(failure.wait_s, back_off_s)
            self._listener.notice(f"Trying again in {wait_s:.0f} s, as {failure}")
            self._free_at = time.monotonic() + wait_s

    def _try(self, url: str, file: BinaryIO, largest: int) -> DownloadError | None:
        """The failure is returned, so that it has no link to an exception that holds the address."""
        status, wait_s = 0, 0.0
        try:
            with self._opener.open(url, timeout=_PATIENCE_S) as reply:
                _copy(reply, file, largest)
            return None
        except HTTPError as error:
            with error:
                status, wait_s = error.code, _seconds_in(error.headers.get("Retry-After", ""))
                why = f"the server answered {status}{_complaint(error)}"
        except DownloadError as error:
            return error
        except (URLError, HTTPException, ConnectionError, TimeoutError, ssl.SSLError) as error:
            why = f"the connection failed ({getattr(error, 'reason', None) or type(error).__name__})"
        except ValueError:
            status, why = 400, "the address is not valid"
        for spelling in (self._key, quote_plus(self._key), quote(self._key)):
            why = why.replace(spelling, "***")
        return DownloadError(why[:400], status, wait_s)


def _certificates() -> ssl.SSLContext:
    # Python for macOS comes without the system's.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _copy(reply: HTTPResponse, file: BinaryIO, largest: int) -> None:
    while file.tell() + (reply.length or 0) <= largest and (chunk := reply.read(_CHUNK)):
        file.write(chunk)
    if file.tell() + (reply.length or 0) > largest:
        raise DownloadError(f"the reply is larger than {largest / 1e6:.0f} MB", 200)
    if reply.length:
        raise DownloadError("the reply was cut off")


def _complaint(error: HTTPError) -> str:
    with suppress(ValueError, LookupError, TypeError, OSError, HTTPException):
        said = json.loads(error.read(_CHUNK))
        return f" ({said['message'] if 'message' in said else said['error']['message']})"
    return ""


def _seconds_in(retry_after: str) -> float:
    with suppress(ValueError):
        if retry_after.isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
