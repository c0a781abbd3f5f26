"""The design data as log-Mel features. Held-out speakers and folds are never scored."""

import functools
import json
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import fracaug_tf as fa

# Folder: sample rate and seconds.
CLIPS = {"fsdd": (8000, 0.8), "esc10": (22050, 5.0), "UrbanSound8K": (22050, 4.0)}
_CHUNK, _COPIES = 50, 16


class Task(NamedTuple):
    folder: str
    # Each names the test speakers or folds of one split, joined by "+".
    tests: tuple[str, ...]
    per_class: int | None = None


_SPEAKERS = ("george", "jackson", "lucas")
TASKS = {
    "fsdd": Task("fsdd", _SPEAKERS),
    "fsdd_small": Task("fsdd", _SPEAKERS, 10),
    "esc10": Task("esc10", ("1", "2", "3")),
    # Five clips per class fit in the other two folds, so one run can be scored on 240 clips.
    "esc10_small": Task("esc10", ("1+2+3",), 5),
    "urban": Task("UrbanSound8K", ("1", "2")),
}


@functools.cache
def corpus(data, folder):
    rate, seconds = CLIPS[folder]
    whole = fa.load_corpus(data / folder, sample_rate=rate, seconds=seconds, segment=False)
    return whole.in_folds("1", "2") if folder == "UrbanSound8K" else whole


def _groups(clips):
    if clips.speaker_names:
        return np.array(clips.speaker_names)[clips.speakers]
    return np.array(clips.fold_names)[clips.folds]


def _in_test(clips, test):
    return np.isin(_groups(clips), test.split("+"))


def split(clips, task, test, seed):
    """The training and test rows. The seed picks a small task's clips."""
    tested = _in_test(clips, test)
    rows = np.flatnonzero(~tested)
    if task.per_class:
        rows = np.random.default_rng(seed).permutation(rows)
        by_class = [rows[clips.labels[rows] == label] for label in range(clips.num_classes)]
        rows = np.concatenate([own[: task.per_class] for own in by_class])
    return rows, np.flatnonzero(tested)


def _moved(audio, length, random):
    """A short clip starts later; one that fills its row is rolled."""
    room = len(audio) - length
    return np.roll(audio, random.integers(room + 1) if room else len(audio) // 10)


def _hiss(audio, length, random):
    """White noise 30 dB under the clip's own level replaces its padding."""
    level = np.sqrt(np.mean(audio[:length] ** 2)) * 10 ** (-30 / 20)
    return np.where(audio == 0, level * random.standard_normal(len(audio), np.float32), audio)


CONDITIONS = {
    "accuracy": lambda audio, *_: audio,
    "quiet": lambda audio, *_: audio * 0.1,
    "int16": lambda audio, *_: audio * 32768,
    "moved": _moved,
    "hiss": _hiss,
}


def spectrogram(clips, window_seconds, overlap, max_frames):
    """Frames are averaged in groups rather than spaced out, so that no click falls between two."""
    fft_length = 2 ** round(math.log2(window_seconds * clips.sample_rate))
    hop = fft_length // overlap
    frames = 1 + clips.samples // hop
    group = math.ceil(frames / max_frames)
    return fa.Spectrogram(fft_length, hop, frames // group if group > 1 else None)


@functools.lru_cache(maxsize=12)
def features(data, folder, num_mels, **framing):
    """Every clip's features under each condition, and the FFT length."""
    clips = corpus(data, folder)
    transform = spectrogram(clips, **framing)
    layers = fa.Compose([transform, fa.Mel(clips.sample_rate, num_mels)])
    random = np.random.default_rng(0)
    waveforms = _waveforms(data, folder)
    result = {}
    for name, change in CONDITIONS.items():
        parts = []
        for start in range(0, len(clips), _CHUNK):
            audio = [change(*clip, random) for clip in waveforms[start : start + _CHUNK]]
            parts.append(layers.infer(np.float32(audio)).numpy())
        result[name] = np.concatenate(parts)
    return result, transform.fft_length


def copies(data, folder, rows, stage, num_mels, **framing):
    """The features of `_COPIES` versions of each row, through a stage that needs the audio."""
    waveforms = _waveforms(data, folder)
    audio, lengths = map(np.array, zip(*(waveforms[row] for row in rows), strict=True))
    layers = _with_stage(data, folder, json.dumps(stage), num_mels, **framing)
    batch = {"audio": audio, "lengths": lengths}
    return np.concatenate([layers.augment(batch, seed)["audio"] for seed in range(_COPIES)])


@functools.cache
def _with_stage(data, folder, stage, num_mels, **framing):
    clips = corpus(data, folder)
    settings = spectrogram(clips, **framing).settings
    features = {name: settings[name] for name in ("fft_length", "hop_length", "num_frames")}
    recipe = fa.load_recipe({"stages": [json.loads(stage)]})
    return replace(recipe, features=features | {"num_mels": num_mels}).build(clips)


@functools.cache
def _waveforms(data, folder):
    return list(corpus(data, folder).waveforms())
