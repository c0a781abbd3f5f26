"""What some public data sets mean, beyond what their tables and folders say."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fracaug_tf.data.sources.columns import is_common_voice
from fracaug_tf.data.sources.entries import Entry, Listing, natural_order
from fracaug_tf.data.sources.tables import Table

# The columns that mark each set, and the settings of its usual protocol. Their files are already
# cut, so UrbanSound8K's start and end mark no excerpt.
_TABLES: list[tuple[set[str], dict[str, Any]]] = [
    ({"slice_file_name", "fsID", "classID"}, {"sample_rate": 22050, "seconds": 3.0, "crop": True}),
    ({"filename", "target", "category", "src_file"}, {"crop": False}),
]
# Speech Commands keeps its noise here, and names its files speaker_nohash_take.wav.
NOISE_FOLDER, _SPEAKER_END = "_background_noise_", "_nohash_"


def without_pools(tables: list[Table]) -> list[Table]:
    """Common Voice lists its clips in splits, and again by how they were voted on."""
    voted = [table for table in tables if is_common_voice(table.header)]
    split = [table for table in voted if table.path.stem in ("train", "dev", "test") and table.rows]
    kept = split or [table for table in voted if table.path.stem == "validated"] or voted
    return [table for table in tables if table in kept or table not in voted]


def recognise(table: Table) -> dict[str, Any] | None:
    return next((settings for columns, settings in _TABLES if columns <= set(table.header)), None)


def adapted(listing: Listing, table: Table) -> Listing:
    """With a known set's class order and settings, and without the folds that are not there."""
    if not (defaults := recognise(table)):
        return listing
    present = {entry.fold for entry in listing.entries if entry.path.is_file()}
    entries = [entry for entry in listing.entries if entry.fold in present or not present]
    absent = sorted({entry.fold for entry in listing.entries} - present, key=natural_order)
    notes = [f"Folds with no audio here: {', '.join(absent)}"] * bool(absent and present)
    columns = [
        table.column(table.places[c]) for c in ("label", "class_number") if c in table.places
    ]
    number_of = dict(zip(*columns, strict=True)) if len(columns) == 2 else {}
    order = sorted(number_of, key=lambda label: natural_order(number_of[label]))
    return Listing(listing.root, entries, listing.notes + notes, order, defaults, listing.columns)


def with_named_speaker(entry: Entry) -> Entry:
    speaker, found, _ = entry.path.stem.partition(_SPEAKER_END)
    return replace(entry, speaker=speaker) if found and not entry.speaker else entry


def is_noise(path: Path, root: Path) -> bool:
    return NOISE_FOLDER in path.relative_to(root).parts
