"""Downloading a model's files."""

from dataclasses import dataclass
from pathlib import Path

import requests

from earbird.errors import ModelError
from earbird.progress import Listener

_PATIENCE_S = 60
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Download:
    """A file's address, and its size in bytes. One that is not `exact` may be smaller."""

    url: str
    size: int
    exact: bool = True


def fetch(download: Download, folder: Path, listener: Listener) -> None:
    received, path = 0, folder / download.url.rpartition("/")[2]
    try:
        with requests.get(download.url, stream=True, timeout=_PATIENCE_S) as reply, path.open("wb") as file:
            if not reply.ok:
                raise _failure(download, f"the server answered {reply.status_code} {reply.reason}")
            for chunk in reply.iter_content(_CHUNK):
                if (received := received + file.write(chunk)) > download.size:
                    raise _failure(download, f"it is larger than the expected {download.size} bytes")
                detail = f"{received / 1e6:.0f} of {download.size / 1e6:.0f} MB"
                listener.advance("Downloading", received / download.size, detail)
    except requests.exceptions.ChunkedEncodingError:
        raise _failure(download, "it was cut off") from None
    except requests.RequestException as error:
        raise _failure(download, f"the connection failed ({type(error).__name__})") from None
    if download.exact and received < download.size:
        raise _failure(download, f"it was cut off at {received} of {download.size} bytes")


def _failure(download: Download, cause: str) -> ModelError:
    return ModelError(
        f"{download.url}: {cause}. Nothing was installed. Try again, or get the file another way and give "
        "its folder with --from"
    )
