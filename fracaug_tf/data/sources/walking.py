"""Finds the files below a folder, and the file that a table's cell means."""

import collections
import functools
import mimetypes
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from fracaug_tf.data.audio import is_audio
from fracaug_tf.data.decoders import AUDIO_SUFFIXES
from fracaug_tf.storage import MARKER

# How many files of an unfamiliar suffix are opened to see whether it stands for audio.
_TRIED = 3


class Survey(NamedTuple):
    audio: list[Path]
    others: list[Path]


def _sound_suffixes(paths: list[Path]) -> set[str]:
    by_suffix = collections.defaultdict(list)
    for path in paths:
        by_suffix[path.suffix.lower()].append(path)
    return {
        suffix
        for suffix, own in by_suffix.items()
        if suffix in AUDIO_SUFFIXES
        or (
            not (mimetypes.guess_type(own[0].name)[0] or "").startswith(("text", "image"))
            and any(map(is_audio, own[:: max(len(own) // _TRIED, 1)] if suffix else ()))
        )
    }


def survey(folder: Path) -> Survey:
    """The files below `folder`, without hidden ones and this package's own results."""
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    paths: list[Path] = []
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (MARKER in files and seen):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        paths += (Path(parent, name) for name in sorted(files) if name[0] != ".")
    sounding, found = _sound_suffixes(paths), Survey([], [])
    for path in paths:
        heard = path.suffix.lower() in sounding if path.suffix else is_audio(path)
        (found.audio if heard else found.others).append(path)
    return found


def no_audio(folder: Path) -> ValueError:
    return ValueError(f"{folder} holds no audio files, such as .wav, .flac, .ogg, .mp3 or .m4a.")


def audio_files(folder: Path) -> list[Path]:
    if not (found := survey(folder).audio):
        raise no_audio(folder)
    return found


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class FileFinder:
    """Finds files named as Windows or macOS would, where case and accents' form do not count."""

    def __init__(self, root: Path, audio: list[Path] | None = None) -> None:
        self.root, self._audio = root, audio
        self._names_in = functools.cache(self._list)

    def find(self, text: str, folder: Path, hints: Sequence[str] = ()) -> Path:
        """The file that a table in `folder` means, whether or not it exists.

        A name that leads nowhere is looked for below the root, with any suffix if it has none.
        Among several such files, `hints` picks those in a folder whose name holds the hint.
        """
        direct = Path(os.path.abspath(self._direct(text, folder)))
        if os.path.isfile(direct):
            return direct
        matches = self.matches(text)
        for hint in filter(None, hints):
            hinted = [
                x for x in matches if _key(hint) in _key(str(x.parent.relative_to(self.root)))
            ]
            matches = hinted or matches
        if len(matches) > 1:
            nearest = min(len(match.parts) for match in matches)
            # ESC-50 on Kaggle repeats its files in folders further down.
            top = [match for match in matches if len(match.parts) == nearest]
            if len(top) > 1 or not all(top[0].parent in match.parents for match in matches):
                raise ValueError(f"{text} could be {matches[0]} or {matches[1]}. Give its path.")
            return top[0]
        return matches[0] if matches else direct

    def matches(self, text: str) -> list[Path]:
        """The audio files below the root whose paths end as `text` does."""
        *folders, name = [_key(part) for part in PureWindowsPath(text).parts] or [""]
        found = self._by_ending.get((*folders[-1:], name), [])
        if len(folders) < 2:
            return found
        return [x for x in found if list(map(_key, x.parent.parts[-len(folders) :])) == folders]

    @functools.cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        index: dict[tuple[str, ...], list[Path]] = collections.defaultdict(list)
        for path in survey(self.root).audio if self._audio is None else self._audio:
            for name in map(_key, {path.name, path.stem}):
                index[name,].append(path)
                index[_key(path.parent.name), name].append(path)
        return index

    @staticmethod
    def _list(parent: Path) -> dict[str, list[str]]:
        names = collections.defaultdict(list)
        for name in os.listdir(parent) if os.path.isdir(parent) else ():
            names[_key(name)].append(name)
        return names

    def _follow(self, folder: Path, parts: Sequence[str]) -> Path:
        for part in parts:
            matches = self._names_in(folder).get(_key(part), ())
            folder /= matches[0] if len(matches) == 1 else part
        return folder

    def _direct(self, text: str, folder: Path) -> Path:
        if os.path.exists(folder / text):
            return folder / text
        written = PureWindowsPath(text)
        if not written.anchor:
            return self._follow(folder, written.parts)
        # A path from another computer: look for its longest tail beside the table.
        tails = (self._follow(folder, written.parts[n:]) for n in range(1, len(written.parts)))
        return next((tail for tail in tails if os.path.exists(tail)), Path(text))
