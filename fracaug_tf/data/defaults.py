"""The sample rate and clip length that suit a set of files."""

import collections
import contextlib
import math
import statistics

import numpy as np

from fracaug_tf.data.audio import Header, UnreadableAudio, read_spans
from fracaug_tf.data.sources.entries import Entry
from fracaug_tf.data.threads import ordered_map

_USUAL_MAX_RATE = 22050
_MAX_SECONDS = 10.0
_LISTENED_FILES, _LISTENED_PER_CLASS, _LISTENED_SAMPLES = 60, 3, 1 << 21
_FRAME = 512


def default_seconds(entries: list[Entry], headers: list[Header]) -> float:
    spans = [
        e.excerpt or (0, h.seconds) for e, h in zip(entries, headers, strict=True) if not e.source
    ]
    most = float(np.percentile([end - start for start, end in spans], 95))
    return min(max(math.ceil(most * 10 - 0.25) / 10, 0.1), _MAX_SECONDS)


def _rate_needed(entry: Entry, header: Header, rate: int) -> int:
    """The file's own rate if it has a sound that `rate` would lose, and otherwise `rate`.

    Such a sound stands 10 dB over the usual level of what is kept, and within 25 dB of the
    loudest. Everyday sounds fall off with frequency, so their overtones do not count.
    """
    start = round((entry.excerpt or (0, 0))[0] * header.sample_rate)
    audio = np.zeros(0, np.float32)
    with contextlib.suppress(UnreadableAudio):  # It is reported with the others, when all are read.
        if header.sample_rate > 1.2 * rate:
            audio = next(read_spans(entry.path, None, [(start, _LISTENED_SAMPLES)]), audio)
    if len(audio) < _FRAME:
        return rate
    frames = audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME)
    peaks = np.abs(np.fft.rfft((frames - audio.mean()) * np.hanning(_FRAME))).max(axis=0) ** 2
    kept, lost = np.split(peaks, [math.ceil(_FRAME / 2 * rate / header.sample_rate)])
    stands_out = lost.max() > max(10 * np.median(kept), kept.max() / 300)
    return header.sample_rate if stands_out else rate


def default_sample_rate(entries: list[Entry], headers: list[Header]) -> int:
    """The files' median rate up to 22,050 Hz, or more where most of a class's sound needs it."""
    classes = collections.defaultdict(list)
    for entry, header in zip(entries, headers, strict=True):
        if entry.source is None:
            classes[entry.label].append((entry, header))
    rates = [header.sample_rate for own in classes.values() for _, header in own]
    rate = min(statistics.median_high(rates), _USUAL_MAX_RATE)
    each = max(min(_LISTENED_FILES // len(classes), _LISTENED_PER_CLASS), 1)

    def needed(own: list[tuple[Entry, Header]]) -> int:
        spread = own[:: math.ceil(len(own) / each)]
        return statistics.median_high(_rate_needed(*file, rate) for file in spread)

    return max(ordered_map(needed, classes.values()))
