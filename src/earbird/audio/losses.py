"""Telling from a compressed file's packets how much of it is missing, so that later sound keeps its time."""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

import av

from earbird.audio.blocks import CUT_OFF

type Packet = av.Packet[av.AudioStream]
# A packet, or the seconds that were lost.
type Step = Packet | float

UNDECODABLE = "parts of it could not be decoded"
_ENDS_ABRUPTLY = "it breaks off in the middle of its sound"
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_FIRST_FLAC_FRAME = re.compile(rb"\xff[\xf8\xf9]..\0", re.DOTALL)
_LEAST_SKIPPED_BYTES, _LEAST_GAP_S, _ROUGH_S = 512, 0.05, 0.25
# No sound worth the name takes fewer bytes, which bounds the silence that lying timestamps can ask for.
_LEAST_BYTES_PER_S = 250


class Losses:
    """Goes by the packets' timestamps. `exact` ones count samples."""

    def __init__(self, path: Path, stream: av.AudioStream, *, exact: bool) -> None:
        self.damage = ""
        # Whether all packets so far hold the same number of samples, and may be passed without decoding.
        self.steady = False
        self._path, self._stream, self._exact = path, stream, exact
        self._tick_s, self._size = float(stream.time_base or 0), path.stat().st_size
        self._alone = len(stream.container.streams) == 1
        self._failed = False
        # How long the last packet was. A FLAC packet can claim the lost time after it, so its decoder says.
        self.decoded_ticks: int | None = None

    def steps(self, packets: Iterator[Packet]) -> Iterator[Step]:
        least_gap_s = _LEAST_GAP_S if self._alone else _ROUGH_S
        due, stop, allowance_s = None, 0, self._size / _LEAST_BYTES_PER_S
        is_flac = self._exact and self._stream.codec_context.name == "flac"
        for packet in packets:
            pts, at = due if packet.pts is None else packet.pts, packet.pos
            if due is not None and pts is not None and pts > due:
                gap_s = (pts - due) * self._tick_s
                # A recorder that pauses leaves a gap in the timestamps too, but none in the bytes.
                skipped = gap_s > least_gap_s and self._skipped(stop, at or 0)
                if skipped or self._exact or self._failed:
                    self.damage = UNDECODABLE
                    if gap_s <= allowance_s:
                        allowance_s -= gap_s
                        yield gap_s
            if packet.is_corrupt:
                self.damage = CUT_OFF
            self._failed, self.decoded_ticks = False, packet.duration or None
            yield packet
            if due is None and is_flac and _FIRST_FLAC_FRAME.match(bytes(packet)):
                pts = 0  # with a hole in it, it bears the time of the hole's end
            if packet.size:
                stop = (at or 0) + packet.size
                due = None if pts is None or self.decoded_ticks is None else pts + self.decoded_ticks
        self.damage = self._fault_of_end(due) or self.damage

    def give_up(self, packet: Packet) -> float:
        """Note that the last packet cannot be decoded. Returns the lost seconds that no later step covers."""
        self._failed, self.decoded_ticks, self.damage = True, 0, UNDECODABLE
        return 0

    def seconds(self, packet: Packet) -> float:
        return (packet.duration or 0) * self._tick_s

    def _skipped(self, stop: int, at: int) -> bool:
        return at - stop > _LEAST_SKIPPED_BYTES

    def _fault_of_end(self, due: int | None) -> str:
        stream, kind = self._stream, self._stream.container.format.name
        stated_s = (stream.duration or 0) * self._tick_s if kind.startswith(("flac", "mov")) else 0
        if kind.startswith("matroska"):
            # A film's picture may outlast its sound.
            own = re.match(r"(\d+):(\d\d):(\d\d\.\d+)", stream.metadata.get("DURATION", ""))
            own_s = int(own[1]) * 3600 + int(own[2]) * 60 + float(own[3]) if own else 0
            whole_s = (getattr(stream.container, "duration", 0) or 0) / av.time_base
            stated_s = whole_s if self._alone else min(own_s, whole_s)
        missing_s = 0 if due is None else stated_s - due * self._tick_s
        return CUT_OFF if missing_s > (0 if self._exact else _ROUGH_S) else ""

    def _read(self, at: int, count: int) -> bytes:
        if not self._size:  # a pipe cannot be read twice
            return b""
        with self._path.open("rb") as file:
            file.seek(at)
            return file.read(count)


class OggLosses(Losses):
    """FFmpeg drops damaged pages in silence, and its timestamps show that only a page later."""

    _LONGEST_PAGE = 65_307
    _has_lost_pages = False

    def steps(self, packets: Iterator[Packet]) -> Iterator[Step]:
        return super().steps(self._retimed(packets))

    def _retimed(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        # The packets of a page share its place.
        pages = (list(page) for _, page in groupby(packets, lambda packet: packet.pos))
        before: list[Packet] = []
        for page in pages:
            following: list[Packet] = []
            if before and self._pages_are_lost(before, page[0].pos or 0):
                self.damage, self._has_lost_pages = UNDECODABLE, True
                following, last = next(pages, []), page[-1]
                if following and following[0].pts is not None and last.pts is not None:
                    late = max(following[0].pts - last.pts - (last.duration or 0), 0)
                    for packet in page:
                        packet.pts = None if packet.pts is None else packet.pts + late
            yield from chain(page, following)
            before = following or page

    def _pages_are_lost(self, before: list[Packet], at: int) -> bool:
        start = before[0].pos or 0
        if not super()._skipped(start + sum(each.size for each in before), at):
            return False
        # The stream's serial number, then the page's.
        one, other = self._read(start + 14, 8), self._read(at + 14, 8)
        pages = int.from_bytes(other[4:], "little") - int.from_bytes(one[4:], "little")
        return one[:4] == other[:4] and pages > 1

    def _skipped(self, stop: int, at: int) -> bool:
        return self._has_lost_pages

    def _fault_of_end(self, due: int | None) -> str:
        """Phones and browsers often leave the last page without its mark, so a whole one will do."""
        tail = self._read(max(self._size - 2 * self._LONGEST_PAGE, 0), 2 * self._LONGEST_PAGE)
        if (at := tail.rfind(b"OggS\0")) < 0 or len(page := tail[at:]) < 27:
            return _ENDS_ABRUPTLY if tail else ""
        size, is_last = 27 + page[26] + sum(page[27 : 27 + page[26]]), page[5] & 4
        whole = size == len(page) or (size < len(page) and (is_last or page[size:].startswith(_TAGS)))
        return "" if whole else _ENDS_ABRUPTLY


class Mp3Losses(Losses):
    """An MP3 has no timestamps. Lost time is reckoned from lost bytes, exactly at a constant bit rate."""

    # Of a frame's first three bytes: the bits that are always set, and those that give its layer and rate.
    _SYNC, _KIND = 0xFFE000, 0xFFFE0C
    _LONGEST_FRAME, _LONGEST_PADDING = 2881, 4096
    _COUNTING_FRAME = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI\0\x01")

    def steps(self, packets: Iterator[Packet]) -> Iterator[Step]:
        # The decoder of MP2 carries its rounding errors along for ever.
        self.steady = self._stream.codec_context.name.startswith("mp3")
        sizes: dict[int, int] = {}
        first = stop = count = ticks = taken = 0
        is_whole = True
        for packet, header in self._frames(packets):
            at, size = packet.pos or 0, packet.size
            if not count:
                first = at
            elif at > stop and not self._read(stop, 16).startswith(_TAGS):
                self.damage = UNDECODABLE
                yield round((at - stop) * count / taken) * ticks / count * self._tick_s
            yield packet
            stop, count, ticks, taken = at + size, count + 1, ticks + (packet.duration or 0), taken + size
            is_whole = size >= sizes.setdefault(header, size)
        # Without a frame that counts the others, FFmpeg's duration is only a guess.
        if self._COUNTING_FRAME.search(self._read(max(first - 1500, 0), min(first, 1500))):
            is_short = ((self._stream.duration or 0) - ticks) * self._tick_s > _ROUGH_S
            self.damage = self.damage or (CUT_OFF if is_short else "")
        else:
            rest = self._read(stop, self._LONGEST_PADDING + 1)
            is_whole &= len(rest) <= self._LONGEST_PADDING or rest.startswith(_TAGS)
            self.damage = self.damage or ("" if is_whole else _ENDS_ABRUPTLY)

    def give_up(self, packet: Packet) -> float:
        self.damage = UNDECODABLE
        return self.seconds(packet)

    def _frames(self, packets: Iterator[Packet]) -> Iterator[tuple[Packet, int]]:
        """With their headers. Rubbish can look like one frame, but hardly like two in a row."""
        expected: tuple[int, int] | None = None
        held: tuple[tuple[int, int], tuple[Packet, int]] | None = None
        for packet in packets:
            if not 4 <= (size := packet.size) <= self._LONGEST_FRAME:
                continue
            if (header := int.from_bytes(memoryview(packet)[:3])) < self._SYNC:
                continue
            at, kind = packet.pos or 0, header & self._KIND
            if expected and (at, kind) != expected:
                before, held = held, ((at + size, kind), (packet, header))
                if not before or before[0] != (at, kind):
                    continue
                self.steady &= kind == expected[1]
                yield before[1]
            expected = at + size, kind
            yield packet, header


def watch_losses(path: Path, stream: av.AudioStream, *, exact: bool) -> Losses:
    kind = {"mp3": Mp3Losses, "ogg": OggLosses}.get(stream.container.format.name, Losses)
    return kind(path, stream, exact=exact)
