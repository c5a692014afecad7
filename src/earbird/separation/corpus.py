"""Writing the thesis's prepared corpus: folders of signal segments, and one of noise."""

import json
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.audio.reader import Reader
from earbird.audio.writing import write_wav
from earbird.catalogue.folders import folder_name
from earbird.catalogue.reading import read_training_catalogue, report_problems
from earbird.catalogue.recordings import Recording
from earbird.catalogue.segments import segment_name
from earbird.catalogue.splits import RULES, assign_splits
from earbird.cutters.median_clipping import RATE_HZ, SEGMENT_S, SignalSegments
from earbird.errors import AudioError, TableError, UsageError
from earbird.parallel import each_recording
from earbird.progress import Listener, counted
from earbird.storage import write_text

CONFIGURATION = "conf.ini"
_FOLDERS = {"train": "train", "validation": "valid"}
_NOISE = "noise"
_TEMPLATE = """[MODEL]
ModelName = cuberun
InputDataMode = spectrogram

[PATHS]
TrainingDataDir = train
ValidationDataDir = valid
NoiseDataDir = noise
"""


@dataclass(frozen=True)
class PreparedCorpus:
    """`segments` counts those of "train", "valid" and "noise"."""

    segments: Counter[str]
    failures: tuple[str, ...]


def write_corpus(data: Sequence[Path], output: Path, listener: Listener, *, seed: int = 0) -> PreparedCorpus:
    """Test recordings are left out. After an interruption, the same call goes on."""
    catalogue = read_training_catalogue(data)
    report_problems(catalogue, listener)
    folders = {label.id: folder_name(label) for label in catalogue.labels}
    single = [each for each in catalogue.recordings if len(each.species) == 1]
    if not single:
        raise TableError(f"{', '.join(map(str, data))}: no recording has just one species")
    if left_out := len(catalogue.recordings) - len(single):
        listener.notice(f"Left out {counted(left_out, 'recording')} with no species, or several")
    recordings = assign_splits(single, replace(RULES["species"], seed=seed), classes=folders)
    plan = dict(zip(_unique_stems(recordings), recordings, strict=True))
    draft = _begin(output, {stem: [each.species[0], each.split] for stem, each in plan.items()})

    def write(stem: str) -> dict[str, int]:
        return _write_segments(plan[stem], stem, draft, folders[plan[stem].species[0]], listener)

    segments: Counter[str] = Counter()
    failures = list(catalogue.failures)
    for done, result in enumerate(each_recording(write, list(plan)), start=1):
        if isinstance(result, AudioError):
            listener.notice(str(result))
            failures.append(str(result))
        else:
            segments.update(result)
        listener.advance("Separating", done / len(plan), f"{done} of {len(plan)} files")
    write_text(draft / CONFIGURATION, _TEMPLATE)
    _finish(draft, output)
    return PreparedCorpus(segments, tuple(failures))


def _unique_stems(recordings: Sequence[Recording]) -> list[str]:
    """Noise segments of all species share one folder, on systems that ignore case too."""
    stems, used = [], set()
    for recording in recordings:
        stem, number = recording.path.stem.lstrip("."), 1
        while stem.casefold() in used:
            number += 1
            stem = f"{recording.path.stem.lstrip('.')}-{number}"
        used.add(stem.casefold())
        stems.append(stem)
    return stems


def _begin(output: Path, plan: dict[str, list[str]]) -> Path:
    """The folder to work in. A corpus moves from there when it is whole, so none trains on half of one."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} exists already. A corpus needs a new or empty folder")
    draft = output.resolve().with_name(f"{output.resolve().name}.unfinished")
    noted = draft / ".done" / ".plan.json"
    if draft.exists() and not (noted.exists() and json.loads(noted.read_bytes()) == plan):
        raise UsageError(f"{draft} holds the start of another corpus. Remove it, or choose another folder")
    for name in (*_FOLDERS.values(), _NOISE, ".done"):
        (draft / name).mkdir(parents=True, exist_ok=True)
    write_text(noted, json.dumps(plan))
    return draft


def _finish(draft: Path, output: Path) -> None:
    output.mkdir(exist_ok=True)
    # The configuration comes last, and the folder itself stays: it may be the working directory.
    for name in (*_FOLDERS.values(), _NOISE, CONFIGURATION):
        shutil.move(draft / name, output / name)
    shutil.rmtree(draft)


def _write_segments(
    recording: Recording, stem: str, root: Path, species: str, listener: Listener
) -> dict[str, int]:
    if not (done := root / ".done" / f"{stem}.json").exists():
        with Reader(recording.path, rate_hz=RATE_HZ) as reader:
            signal, noise = SignalSegments(SEGMENT_S * RATE_HZ).separate(reader.read_whole())
            if reader.damage:
                listener.notice(f"{recording.path}: {reader.damage}")
        part = _FOLDERS[recording.split]
        noise = noise if recording.split == "train" else []
        (root / part / species).mkdir(exist_ok=True)
        for folder, segments in ((root / part / species, signal), (root / _NOISE, noise)):
            for number, segment in enumerate(segments):
                with (folder / segment_name(stem, number)).open("wb") as file:
                    write_wav(file, segment.values, rate_hz=RATE_HZ)
        write_text(done, json.dumps({part: len(signal), _NOISE: len(noise)}))
    counts: dict[str, int] = json.loads(done.read_bytes())
    return counts
