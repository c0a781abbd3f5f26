"""A small generated data set that needs no download.

Six kinds of call are made by ten "speakers", each with a pitch, a timbre and a noisy room. The
kinds' ranges overlap, so no classifier gets them all.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from fracaug_tf.data.audio import WavWriter

SAMPLE_RATE = 16000
_SPEAKERS, _TAKES = 10, 10
# Octaves of glide, octaves of vibrato, depth of pulsing, and share of breath noise.
_KINDS = {
    "breathy": (0.0, 0.0, 0.0, 0.7),
    "falling": (-0.8, 0.0, 0.0, 0.1),
    "pulsing": (0.0, 0.0, 0.8, 0.1),
    "rising": (0.8, 0.0, 0.0, 0.1),
    "steady": (0.0, 0.0, 0.0, 0.1),
    "warbling": (0.0, 0.12, 0.0, 0.1),
}
_SPREAD = (0.22, 0.025, 0.18, 0.14)


def generate_call(kind: str, speaker: int, take: int) -> np.ndarray:
    """One second of sound, the same on every machine."""
    voice = np.random.RandomState(speaker)
    pitch, formant, noise_db = (
        180 * 2 ** voice.uniform(0, 1.3),
        voice.uniform(700, 2500),
        voice.uniform(-24, -10),
    )
    draw = np.random.RandomState([list(_KINDS).index(kind), speaker, take])
    glide, vibrato, pulsing, breath = draw.normal(_KINDS[kind], _SPREAD)

    time = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    duration = draw.uniform(0.45, 0.8)
    progress = (time - draw.uniform(0, 1 - duration)) / duration
    wobble = np.sin(2 * np.pi * draw.uniform(6, 10) * time)
    hz = pitch * 2 ** (
        draw.normal(0, 0.1) + glide * (np.clip(progress, 0, 1) - 0.5) + vibrato * wobble
    )
    phase = (2 * np.pi * np.cumsum(hz) / SAMPLE_RATE).astype(np.float32)
    tone = sum(
        np.sin(k * phase) * (0.4 / k + np.exp(-(np.log2(k * pitch / formant) ** 2)) / 2)
        for k in range(1, 9)
    )
    breath = np.clip(breath, 0, 1)
    sound = (1 - breath) * tone + breath * draw.normal(size=len(time))
    envelope = np.sqrt(np.clip(4 * progress * (1 - progress), 0, 1))
    sound *= envelope * (1 - np.clip(pulsing, 0, 1) * (wobble > 0))
    sound += 10 ** (noise_db / 20) * draw.normal(size=len(time))
    return (sound * draw.uniform(0.2, 0.8) / np.abs(sound).max()).astype(np.float32)


def folder() -> Path:
    """The set as class/speaker folders in the user's cache, written on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fracaug_tf")
    target = cache / "builtin-1"
    if not target.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            _write(Path(scratch, "set"))
            try:
                Path(scratch, "set").rename(target)
            except OSError:
                if not target.is_dir():  # Otherwise another process finished first.
                    raise
    return target


def _write(root: Path) -> None:
    for kind in _KINDS:
        for speaker in range(_SPEAKERS):
            (home := root / kind / f"speaker{speaker}").mkdir(parents=True)
            for take in range(_TAKES):
                call = generate_call(kind, speaker, take)
                WavWriter(SAMPLE_RATE, [call]).write(home / f"{take}.wav")
