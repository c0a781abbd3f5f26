"""The sample rate and clip length that suit a set of files."""

import collections
import contextlib
import math
import statistics

import numpy as np

from fracaug_tf.data.audio import Header, read_spans
from fracaug_tf.data.decoders import UnreadableAudio
from fracaug_tf.data.sources.entries import Entry
from fracaug_tf.data.threads import ordered_map

MAX_CLIP_SECONDS = 600
_USUAL_MAX_RATE = 22050
_MAX_SECONDS = 10.0
_LISTENED_FILES, _LISTENED_PER_CLASS, _LISTENED_SECONDS = 60, 3, 60
_FRAME, _PIECE = 512, 1 << 19
_HIGHEST_EVERYDAY_RATE = 96000


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0.01 <= seconds <= MAX_CLIP_SECONDS:
        raise ValueError(f"seconds must be 0.01 to {MAX_CLIP_SECONDS}. Received {seconds}.")


def seconds_for(durations: list[float]) -> float:
    most = float(np.percentile(durations, 95))
    return min(max(math.ceil(most * 10 - 0.25) / 10, 0.1), _MAX_SECONDS)


def default_seconds(entries: list[Entry], headers: list[Header]) -> float:
    spans = [
        e.excerpt or (0, h.seconds) for e, h in zip(entries, headers, strict=True) if not e.source
    ]
    return seconds_for([end - start for start, end in spans])


def _rate_needed(entry: Entry, header: Header, rate: int) -> int:
    """The file's own rate if it has a sound that `rate` would lose, and otherwise `rate`.

    Such a sound stands 10 dB over the usual level of what is kept, and within 25 dB of the
    loudest. Everyday sounds fall off with frequency, so their overtones do not count. From an
    ultrasonic recorder, it may be 50 dB under the loudest.
    """
    own = header.sample_rate
    if own <= 1.2 * rate:
        return rate
    start, end = (round(time * own) for time in entry.excerpt or (0, header.seconds))
    end = min(end, start + _LISTENED_SECONDS * own)
    spans = [(at, min(_PIECE, end - at)) for at in range(start, end, _PIECE)]
    peaks = np.zeros(_FRAME // 2 + 1)
    with contextlib.suppress(UnreadableAudio):  # It is reported with the others, when all are read.
        for audio in read_spans(entry.path, None, spans):
            frames = audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME) - audio.mean()
            spectra = np.abs(np.fft.rfft(frames * np.hanning(_FRAME))) ** 2
            peaks = np.maximum(peaks, spectra.max(axis=0, initial=0))
    kept, lost = np.split(peaks, [math.ceil(_FRAME / 2 * rate / own)])
    faintest = kept.max() / (300 if own <= _HIGHEST_EVERYDAY_RATE else 1e5)
    return own if lost.max() > max(10 * np.median(kept), faintest) else rate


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
