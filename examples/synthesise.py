"""Write synthetic-great-tit.flac: sine waves in the pattern of a Great Tit's song. No bird was recorded."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 24_000
# The "tea-cher" phrase: each note's start and length in seconds, its pitch contour in Hz, and its level.
PHRASE = [
    (0.0, 0.12, [5600, 5250, 5150, 5150, 5050], 0.25),
    (0.17, 0.12, [4000, 3650, 3600, 3600, 3500], 0.3),
]
PHRASE_S = 0.38


def note(length_s, contour):
    place = np.linspace(0, 1, round(length_s * RATE))
    hertz = np.interp(place, np.linspace(0, 1, len(contour)), contour)
    return np.sin(2 * np.pi * np.cumsum(hertz) / RATE) * np.sin(np.pi * place) ** 0.7


def main():
    rng = np.random.default_rng(0)
    song = np.zeros(10 * RATE)
    for first_s in (1.0, 6.0):
        for repeat in range(7):
            for start_s, length_s, contour, level in PHRASE:
                samples = level * note(length_s, contour)
                start = round((first_s + repeat * PHRASE_S + start_s) * RATE)
                song[start : start + len(samples)] += samples
    echo = rng.normal(0, 0.01, RATE // 3) * np.exp(-np.linspace(0, 7, RATE // 3))
    outdoors = song + np.convolve(song, echo)[: len(song)] + rng.normal(0, 0.003, len(song))
    soundfile.write(Path(__file__).with_name("synthetic-great-tit.flac"), outdoors, RATE)


if __name__ == "__main__":
    main()
