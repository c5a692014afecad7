"""Finding the recordings in a folder."""

from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aifc", ".aiff", ".caf", ".flac", ".m4a", ".mp3", ".mp4", ".oga", ".ogg", ".opus"}
    | {".w64", ".wav", ".wave", ".webm"}
)


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that an operating system left, such as `._a.wav`."""
    return name.startswith(".") or name in {"__MACOSX", "$RECYCLE.BIN", "System Volume Information"}


def find_recordings(folder: Path) -> list[Path]:
    """The audio files at any depth under a folder, in order."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in AUDIO_SUFFIXES
        and not path.is_dir()
        and not any(map(is_litter, path.relative_to(folder).parts))
    )
