"""Writing audio."""

import wave
from typing import BinaryIO

import numpy as np

from earbird.audio.blocks import BLOCK_SAMPLES, Floats


def write_wav(file: BinaryIO, samples: Floats, *, rate_hz: int) -> None:
    """Mono, 16 bits. Samples beyond full scale are clipped."""
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate_hz, len(samples), "NONE", ""))
        for at in range(0, len(samples), BLOCK_SAMPLES):
            scaled = np.rint(samples[at : at + BLOCK_SAMPLES] * 32768)
            writer.writeframesraw(scaled.clip(-32768, 32767).astype(np.int16).tobytes())
