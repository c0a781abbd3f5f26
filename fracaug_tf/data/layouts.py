"""Recognises how a data set is laid out on disk."""

import os
import unicodedata
from pathlib import Path

from fracaug_tf.data.audio import AUDIO_SUFFIXES
from fracaug_tf.data.listing import SPLIT_NAMES, Entry, Listing, natural_order, ordered_classes
from fracaug_tf.data.manifest import read_manifest, read_rows
from fracaug_tf.storage import MARKER, read_marker

# Each known set's metadata file, where its audio lies, and the settings of its usual protocol.
_KNOWN_SETS = {
    "metadata/UrbanSound8K.csv": (
        "audio/fold{fold}/{path}",
        {"sample_rate": 22050, "seconds": 3.0},
    ),
    "meta/esc50.csv": ("audio/{path}", {}),
}


def audio_files(folder: Path) -> list[Path]:
    """Every audio file below `folder`, without hidden files and this package's own results."""
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    found: list[Path] = []
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (MARKER in files and seen):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        paths = (Path(parent, name) for name in sorted(files) if name[0] != ".")
        found += [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]
    if not found:
        raise ValueError(f"{folder} holds no audio files ({', '.join(sorted(AUDIO_SUFFIXES))}).")
    return found


def _list_folders(root: Path) -> list[Entry]:
    files = audio_files(root)
    places = [
        [unicodedata.normalize("NFC", name) for name in path.relative_to(root).parts[:-1]]
        for path in files
    ]
    by_split = all(len(place) > 1 and place[0].casefold() in SPLIT_NAMES for place in places)
    entries = []
    for path, place in zip(files, places, strict=True):
        fold = SPLIT_NAMES[place.pop(0).casefold()] if by_split else ""
        label, speaker, *_ = *place, "", ""
        entries.append(Entry(path, label, fold, speaker))
    return entries


def _list_known_set(root: Path, metadata: str) -> Listing:
    pattern, defaults = _KNOWN_SETS[metadata]
    rows = list(read_rows(root / metadata))
    entries = [
        Entry(root / pattern.format(**row), row["label"], row["fold"], "", row.get("recording", ""))
        for row in rows
    ]
    # Part of a download is still a data set: a fold counts if its folder is there.
    present = [entry for entry in entries if entry.path.parent.is_dir()]
    numbers = {row["label"]: row.get("class_number", row["label"]) for row in rows}
    labels = sorted({entry.label for entry in present}, key=lambda x: natural_order(numbers[x]))
    return Listing(root, present, labels, defaults)


def list_data(path: Path) -> Listing:
    """Lists a manifest, a known data set, class folders, or one audio file."""
    if not path.exists():
        raise FileNotFoundError(f"There is no folder or manifest at {path}.")
    path = Path(os.path.abspath(path))
    for metadata in _KNOWN_SETS:
        root = path if path.is_dir() else path.parent.parent
        if (root / metadata).is_file() and path in (root, root / metadata):
            return _list_known_set(root, metadata)

    root = path if path.is_dir() else path.parent
    marker = read_marker(root)
    manifests = [
        file for file in root.glob("*") if file.name.lower() in ("manifest.csv", "manifest.tsv")
    ]
    if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file():
        entries = [Entry(path, "")]
    elif path.is_file():
        entries = read_manifest(path)
    elif len(manifests) > 1:
        raise ValueError(f"{root} holds more than one manifest. Name the one to use.")
    elif manifests:
        entries = read_manifest(manifests[0])
    elif marker.get("kind") == "augment":
        raise ValueError(f"{root} is unfinished. Run the same augment command again to finish it.")
    else:
        entries = _list_folders(root)
    class_names = ordered_classes(entries)
    if sorted(marker.get("class_names", [])) == sorted(class_names):
        class_names = marker["class_names"]
    return Listing(root, entries, class_names, marker.get("corpus", {}))
