"""Turns a folder or manifest into a corpus."""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from fracaug_tf.data import builtin, shards, splits
from fracaug_tf.data.audio import Header, UnreadableAudio, check_sample_rate
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import FileClips, count_clips, read_headers
from fracaug_tf.data.layouts import list_data
from fracaug_tf.data.listing import natural_order
from fracaug_tf.storage import PathLike

MAX_CLIP_SECONDS = 600
_DEFAULT_MAX_RATE = 22050
_DEFAULT_MAX_SECONDS = 10.0


def _numbered(values: Sequence[Hashable], names: Sequence[Hashable]) -> np.ndarray:
    number = {name: index for index, name in enumerate(names)}
    return np.array([number.get(value, -1) for value in values], np.int32)


def default_sample_rate(headers: Sequence[Header]) -> int:
    rates = sorted(header.sample_rate for header in headers)
    return min(rates[len(rates) // 2], _DEFAULT_MAX_RATE)


def _default_seconds(headers: Sequence[Header]) -> float:
    most = float(np.percentile([header.seconds for header in headers], 95))
    return min(max(math.ceil(most * 10 - 0.25) / 10, 0.1), _DEFAULT_MAX_SECONDS)


def load_corpus(
    path: PathLike | None = None,
    *,
    sample_rate: int | None = None,
    seconds: float | None = None,
    segment: bool | None = None,
    skip_unreadable: bool = False,
    require_labels: bool = True,
) -> Corpus:
    """Lists a data set and checks its files. Audio is decoded later, when it is needed.

    Args:
        path: Class folders, class/speaker folders, a CSV or TSV manifest, an UrbanSound8K or
            ESC-50 download, or the output of `augment` or `prepare`. None: the built-in set.
        sample_rate: By default the files' usual rate, up to 22,050 Hz.
        seconds: The clips' length. By default it holds 95% of the files whole, up to 10 s.
        segment: Whether a longer recording gives several clips, or only its start. By default
            those over 30 s give several.
        skip_unreadable: Leaves bad files out, and lists them in `corpus.skipped`.
        require_labels: False accepts files outside class folders, as the class `unlabelled`.
    """
    check_sample_rate(sample_rate)
    if seconds is not None and not 0.01 <= seconds <= MAX_CLIP_SECONDS:
        raise ValueError(f"seconds must be 0.01 to {MAX_CLIP_SECONDS}. Received {seconds}.")
    path = builtin.folder() if path is None else Path(path).expanduser()
    if shards.holds_shards(path):
        return _unchanged(shards.load_shards(path), path, sample_rate, seconds)

    listing = list_data(path)
    if require_labels and (loose := [entry.path for entry in listing.entries if not entry.label]):
        raise ValueError(
            f"{len(loose)} audio file(s) have no class, such as {loose[0]}. Put each in a folder "
            "named after its class, or list them in a manifest."
        )
    results = read_headers([entry.path for entry in listing.entries], verify=skip_unreadable)
    problems = [result for result in results if isinstance(result, UnreadableAudio)]
    if problems and not skip_unreadable:
        raise UnreadableAudio.listing(problems)
    pairs = [(e, h) for e, h in zip(listing.entries, results, strict=True) if isinstance(h, Header)]
    readable = {entry.path for entry, _ in pairs}
    pairs = [(entry, header) for entry, header in pairs if (entry.source or entry.path) in readable]
    if not pairs:
        raise ValueError(f"{path} holds no readable audio.")
    entries, headers = [entry for entry, _ in pairs], [header for _, header in pairs]

    defaults = listing.defaults
    originals = [header for entry, header in pairs if entry.source is None]
    rate = sample_rate or defaults.get("sample_rate") or default_sample_rate(originals)
    length = seconds or defaults.get("seconds") or _default_seconds(originals)
    segment = defaults.get("segment") if segment is None else segment
    counts = [count_clips(header.seconds, length, segment) for header in headers]
    files = np.repeat(np.arange(len(entries)), counts)
    segments = np.concatenate([np.arange(count) for count in counts])

    present = {entry.label for entry in entries}
    class_names = [name for name in listing.class_names if name in present]
    speaker_names = sorted({entry.speaker for entry in entries} - {""}, key=natural_order)
    fold_names = sorted({entry.fold for entry in entries} - {""}, key=natural_order)
    recordings = [entry.recording or entry.source or entry.path for entry in entries]
    labels = _numbered([entry.label for entry in entries], class_names)[files]
    speakers = _numbered([entry.speaker for entry in entries], speaker_names)[files]
    sources = _numbered(recordings, list(dict.fromkeys(recordings)))[files]
    is_copy = np.array([entry.source is not None for entry in entries])[files]
    folds = _numbered([entry.fold for entry in entries], fold_names)[files]
    if not fold_names:
        groups = splits.linked_groups(speakers, sources)
        # Dealing whole files keeps the folds the same for any clip length.
        dealt = ~is_copy & (segments == 0)
        by_group = np.zeros(groups.max() + 1, np.int32)
        by_group[groups[dealt]] = splits.deal_groups(
            labels[dealt], groups[dealt], splits.AUTOMATIC_FOLDS
        )
        folds = by_group[groups]
        fold_names = [str(number + 1) for number in range(folds.max() + 1)]

    samples = round(length * rate)
    corpus = Corpus(
        clips=FileClips(listing.root, entries, headers, files, segments, rate, samples),
        class_names=tuple(name or "unlabelled" for name in class_names),
        speaker_names=tuple(speaker_names),
        fold_names=tuple(fold_names),
        sample_rate=rate,
        samples=samples,
        rows=np.arange(len(files)),
        labels=labels,
        speakers=speakers,
        sources=sources,
        folds=folds,
        is_copy=is_copy,
        segment=segment,
        stored_features=defaults.get("stored_features"),
        skipped=tuple(map(str, problems)),
    )
    if corpus.stored_features:
        return _unchanged(corpus, path, defaults["sample_rate"], defaults["seconds"])
    return corpus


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


def as_corpus(
    data: Corpus | PathLike | None, sample_rate: int | None = None, seconds: float | None = None
) -> Corpus:
    if isinstance(data, Corpus):
        return data
    return load_corpus(data, sample_rate=sample_rate, seconds=seconds)
