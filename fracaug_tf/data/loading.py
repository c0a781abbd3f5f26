"""Turns a folder or manifest into a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fracaug_tf.data import builtin, shards, splits
from fracaug_tf.data.audio import Header, check_sample_rate
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.decoders import UnreadableAudio
from fracaug_tf.data.defaults import check_seconds, default_sample_rate, default_seconds
from fracaug_tf.data.files import FileClips, clip_spans, read_headers, relative_path
from fracaug_tf.data.labels import label_columns, numbered, places_among, rarest
from fracaug_tf.data.sources.columns import Asked
from fracaug_tf.data.sources.entries import Entry, Listing, natural_order, some_of
from fracaug_tf.data.sources.listing import list_data
from fracaug_tf.data.sources.patterns import NamePattern
from fracaug_tf.data.twins import find_twins
from fracaug_tf.layers.settings import suggestion
from fracaug_tf.storage import PathLike

# How far an excerpt's stated end may lie past its file's.
_SLACK_SECONDS = 0.1


def within_file(entry: Entry, header: Header) -> Entry:
    if not entry.excerpt:
        return entry
    start, end = entry.excerpt
    if start < header.seconds and end <= header.seconds + _SLACK_SECONDS:
        return replace(entry, excerpt=(start, min(end, header.seconds)))
    # Some tables say where in a longer recording each file was cut from.
    if abs(end - start - header.seconds) <= _SLACK_SECONDS:
        return replace(entry, excerpt=None)
    raise ValueError(
        f"{entry.path} lasts {header.seconds:.2f} s, and its excerpt is {start:g} to {end:g} s. "
        "Give start and end in seconds within the file, or rename those columns."
    )


def _readable(entries: list[Entry], skip: bool) -> tuple[list[Entry], list[Header], list[str]]:
    """The entries with each file's excerpts together, their headers, and what was skipped."""
    paths = list(dict.fromkeys(entry.path for entry in entries))
    results = dict(zip(paths, read_headers(paths, verify=skip), strict=True))
    problems = [result for result in results.values() if isinstance(result, UnreadableAudio)]
    if problems and not skip:
        raise UnreadableAudio.listing(problems)
    headers = {path: result for path, result in results.items() if isinstance(result, Header)}
    kept = [
        within_file(entry, headers[entry.path])
        for entry in entries
        if entry.path in headers and (entry.source or entry.path) in headers
    ]
    place = {path: index for index, path in enumerate(paths)}
    kept.sort(key=lambda entry: place[entry.path])
    return kept, [headers[entry.path] for entry in kept], list(map(str, problems))


def _cut(
    root: Path, entries: list[Entry], headers: list[Header], rate: int, samples: int, crop: bool
) -> tuple[FileClips, float]:
    """The clips, in order of their place in each file, and the share of the audio in them."""
    rows, heard, total = [], 0, 0
    file_numbers = numbered([entry.path for entry in entries]).tolist()
    for number, (entry, header) in enumerate(zip(entries, headers, strict=True)):
        first, last = (round(time * rate) for time in entry.excerpt or (0, header.seconds))
        spans = clip_spans(entry, header, rate, samples, crop)
        rows += [(file_numbers[number], *span, number) for span in spans]
        heard += min(spans[-1][0] + samples, last) - first
        total += last - first
    _, starts_at, sizes, files = np.array(sorted(rows), np.int64).T
    clips = FileClips(root, entries, headers, files, starts_at, sizes, rate, samples, crop)
    return clips, heard / max(total, 1)


def _automatic_folds(clips: FileClips, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A fold per entry. Dealing whole files keeps the folds the same for any clip length."""
    dealt = np.array([entry.source is None for entry in clips.entries])
    by_group = np.zeros(groups.max() + 1, np.int32)
    by_group[groups[dealt]] = splits.deal_groups(labels[dealt], groups[dealt])
    return by_group[groups]


def load_corpus(
    path: PathLike | None = None,
    *,
    sample_rate: int | None = None,
    seconds: float | None = None,
    segment: bool | None = None,
    skip_unreadable: bool = False,
    require_labels: bool = True,
    pattern: str | None = None,
    label_column: str | None = None,
    speaker_column: str | None = None,
    multi_label: bool = False,
    exclude: Sequence[str] = (),
    classes: Sequence[str] | None = None,
) -> Corpus:
    """Lists a data set and checks its files. Audio is decoded later, when it is needed.

    Args:
        path: Class folders, a table of labels or a folder that holds some, a public data set as
            downloaded, or the output of `augment` or `prepare`. None: the built-in set.
        sample_rate: By default the files' usual rate, up to 22,050 Hz unless the sound is higher.
        seconds: The clips' length. By default it holds 95% of the files whole, up to 10 s.
        segment: Whether a longer recording gives several clips, or only its start. By default
            it gives several, except in UrbanSound8K.
        skip_unreadable: Leaves bad files out, and lists them in `corpus.skipped`.
        require_labels: False accepts files outside class folders, as the class `unlabelled`.
        pattern: Reads `label`, `speaker`, `fold` or `recording` from the end of each file's path,
            as in `"{speaker}_{label}_*.wav"`.
        label_column: With `speaker_column`, the table's own names for these. Rows with no such
            label are left out.
        multi_label: A clip may have several labels: in one cell, in several rows, or as copies of
            a file in several class folders.
        exclude: Classes to leave out.
        classes: Numbers the classes in this order, such as `model_info(model).class_names`.
    """
    check_sample_rate(sample_rate)
    check_seconds(seconds)
    asked = Asked(label_column, speaker_column, multi_label)
    path = builtin.folder() if path is None else Path(path).expanduser()
    if shards.holds_shards(path):
        corpus = _unchanged(shards.load_shards(path), path, sample_rate, seconds)
        if pattern or asked.columns or multi_label > corpus.is_multi_label:
            raise ValueError(f"{path} holds its labels already. Give such options to prepare.")
        corpus = corpus.without_classes(excluded_classes(exclude, corpus.class_names))
        return corpus if classes is None else corpus.with_classes(classes)

    listing = list_data(
        path, require_labels, asked, None if pattern is None else NamePattern(pattern)
    )
    listing = _without(listing, excluded_classes(exclude, listing.class_names))
    if require_labels and (loose := [entry.path for entry in listing.entries if not entry.label]):
        raise ValueError(
            f"{len(loose)} audio file(s) have no class, such as {loose[0]}. Put each in a folder "
            "named after its class, or list them in a manifest."
        )
    entries, headers, skipped = _readable(listing.entries, skip_unreadable)
    if not entries:
        raise ValueError(f"{path} holds no readable audio.")
    defaults = listing.defaults
    rate = sample_rate or defaults.get("sample_rate") or default_sample_rate(entries, headers)
    samples = round(
        (seconds or defaults.get("seconds") or default_seconds(entries, headers)) * rate
    )
    segment = defaults.get("segment") if segment is None else segment
    crop = defaults.get("crop", False) if segment is None else not segment
    clips, share = _cut(listing.root, entries, headers, rate, samples, crop)

    class_names = replace(listing, entries=entries).class_names
    speaker_names = sorted({entry.speaker for entry in entries} - {""}, key=natural_order)
    fold_names = sorted({entry.fold for entry in entries} - {""}, key=natural_order)
    multi_label = multi_label or defaults.get("multi_label", False)
    columns = label_columns([entry.labels for entry in entries], class_names, multi_label)
    speakers = numbered([entry.speaker for entry in entries], speaker_names)
    folds = numbered([entry.fold for entry in entries], fold_names)
    twins = find_twins(entries, headers)
    originals = [entry.source or entry.path for entry in entries]
    sounds = numbered([twins.get(original, original) for original in originals])
    if multi_label and twins and not clips.has_excerpts:
        shared = np.zeros_like(columns["label_sets"])
        np.logical_or.at(shared, sounds, columns["label_sets"])
        columns = {"labels": rarest(shared[sounds]), "label_sets": shared[sounds]}
    sources = splits.linked_groups(
        sounds,
        numbered([e.recording or original for e, original in zip(entries, originals, strict=True)]),
    )
    if len(fold_names) < 2:
        folds = _automatic_folds(clips, columns["labels"], splits.linked_groups(speakers, sources))
        fold_names = [str(number + 1) for number in range(folds.max() + 1)]

    how = "only each file's start" if crop else "longer files give several clips"
    notes = [
        *listing.notes,
        f"Audio used: {share:.0%}"
        + f" ({how})" * (share < 0.995 or len(clips.files) > len(entries)),
    ]
    if twins:
        twin, first = (relative_path(file, listing.root) for file in next(iter(twins.items())))
        notes.append(f"{len(twins)} files repeat another and stay with it, as {twin} does {first}")
    corpus = Corpus(
        clips=clips,
        class_names=tuple(name or "unlabelled" for name in class_names),
        speaker_names=tuple(speaker_names),
        fold_names=tuple(fold_names),
        sample_rate=rate,
        samples=samples,
        rows=np.arange(len(clips.files)),
        **{name: column[clips.files] for name, column in columns.items()},  # type: ignore[arg-type]
        speakers=speakers[clips.files],
        sources=sources[clips.files],
        folds=folds[clips.files],
        is_copy=np.array([entry.source is not None for entry in entries])[clips.files],
        segment=segment,
        stored_features=defaults.get("stored_features"),
        skipped=tuple(skipped),
        notes=tuple(notes),
    )
    if corpus.stored_features:
        _unchanged(corpus, path, defaults["sample_rate"], defaults["seconds"])
    return corpus if classes is None else corpus.with_classes(classes)


def excluded_classes(names: Sequence[str], class_names: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else names
    places = places_among(list(map(str, names)), class_names)
    for name in (name for name, place in zip(names, places, strict=True) if place < 0):
        raise ValueError(
            f"There is no class {name!r} to leave out. {suggestion(name, class_names)}"
        )
    if len(set(places)) == len(class_names):
        raise ValueError("Every class would be left out.")
    return [class_names[place] for place in places]


def _without(listing: Listing, excluded: list[str]) -> Listing:
    if not excluded:
        return listing
    entries = [
        replace(entry, label=kept[0], other_labels=kept[1:])
        for entry in listing.entries
        if (kept := tuple(label for label in entry.labels if label not in excluded))
    ]
    note = f"Left out the classes {some_of(excluded)}"
    return replace(listing, entries=entries, notes=[*listing.notes, note])


def _unchanged(
    corpus: Corpus, path: Path, sample_rate: int | None, seconds: float | None
) -> Corpus:
    rate = sample_rate or corpus.sample_rate
    if (rate, round((seconds or corpus.seconds) * rate)) != (corpus.sample_rate, corpus.samples):
        raise ValueError(
            f"{path} was stored with a fixed sample rate and clip length, which cannot change. "
            "Leave both out, or store it again with the new ones."
        )
    return corpus


def own_settings(corpus: Corpus) -> tuple[int, float]:
    """The rate and clip length that suit the audio, whatever it was loaded with."""
    if not isinstance(clips := corpus.clips, FileClips):
        return corpus.sample_rate, corpus.seconds
    return default_sample_rate(clips.entries, clips.headers), default_seconds(
        clips.entries, clips.headers
    )
