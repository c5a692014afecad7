"""WAV files put together by hand."""

import struct


def chunk(tag, body):
    return tag + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def wav(samples=bytes(100), *, before=b"", after=b"", rate=8_000, channels=1):
    """16 bits, with other chunks around the samples."""
    layout = struct.pack("<HHIIHH", 1, channels, rate, 0, 2 * channels, 16)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", layout) + before + chunk(b"data", samples) + after)


def comment(text):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode().ljust(384, b"\0")))


def with_size(content, size, tag=b"data", order="<"):
    at = content.index(tag) + 4
    return content[:at] + struct.pack(f"{order}I", size) + content[at + 4 :]
