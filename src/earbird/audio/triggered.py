"""AudioMoth's triggered files, in which a marker of 512 bytes stands for each stretch of silence.

A marker is 32 samples of +1 or -1, the bits of a count of such blocks from the lowest up, and then zeros.
"""

import re
from bisect import bisect_right
from collections.abc import Callable

_BLOCK_BYTES, _COUNT_BYTES, _SCANNED_BYTES = 512, 64, 1 << 20
# The recorder ends a file before it would expand to 4 GiB.
_MOST_BYTES = 1 << 32
_COUNT = re.compile(rb"(?:\x01\x00|\xff\xff){32}")
_ZEROS, _ALL_ZEROS = bytes(_BLOCK_BYTES - _COUNT_BYTES), re.compile(rb"\0*")
_NAME, _COMMENT = re.compile(r"\d{6}T(?![\dA-Za-z])"), re.compile(rb"AudioMoth|during deployment")
_TRIGGER = re.compile(rb"threshold|trigger", re.IGNORECASE)


def is_triggered(stem: str, comment: bytes) -> bool:
    """Files get renamed, and a power cut can lose the comment."""
    return bool(_NAME.search(stem) or (_COMMENT.search(comment) and _TRIGGER.search(comment)))


class Expanded:
    """The bytes that `read` would give had nothing been squeezed. Markers are sought as needed."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._scanned = read, size, 0
        self.is_damaged = False
        # Stretches of sound begin at these places, expanded and as stored. Each ends at the next marker.
        self._starts, self._stored = [0], [0]

    def read(self, at: int, count: int) -> bytes:
        while self._scanned < self._size and self._expanded(self._scanned) < at + count:
            self._scan()
        stop, parts = min(at + count, self._expanded(self._size)), []
        while at < stop:
            index = bisect_right(self._starts, at) - 1
            end, stored = stop, self._stored[index] + at - self._starts[index]
            sound = end - at
            if index + 1 < len(self._starts):
                end = min(stop, self._starts[index + 1])
                sound = min(end - at, max(self._stored[index + 1] - _BLOCK_BYTES - stored, 0))
            parts.append(self._read(stored, sound).ljust(end - at, b"\0"))
            at = end
        return b"".join(parts)

    def _expanded(self, stored: int) -> int:
        return stored + self._starts[-1] - self._stored[-1]

    def _scan(self) -> None:
        """Note the markers that begin in the next part of the file."""
        content, at = self._read(self._scanned, _SCANNED_BYTES + _BLOCK_BYTES), _COUNT_BYTES - 1
        while 0 <= (zeros := content.find(_ZEROS, at)) < _SCANNED_BYTES + _COUNT_BYTES - 1:
            begin = zeros + zeros % 2 - _COUNT_BYTES
            at = run.end() if (run := _ALL_ZEROS.match(content, zeros)) else len(content)
            if at >= begin + _BLOCK_BYTES and (count := _COUNT.match(content, begin)):
                blocks = sum((low == 1) << bit for bit, low in enumerate(count[0][::2]))
                self._add(self._scanned + begin, blocks * _BLOCK_BYTES)
        self._scanned += _SCANNED_BYTES

    def _add(self, stored: int, silent_bytes: int) -> None:
        if self._expanded(self._size) - _BLOCK_BYTES + silent_bytes > _MOST_BYTES:
            self.is_damaged = True
        elif silent_bytes:
            self._starts.append(self._expanded(stored) + silent_bytes)
            self._stored.append(stored + _BLOCK_BYTES)
