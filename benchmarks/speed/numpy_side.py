"""The single-threaded peers. One process runs on each core, and their rates are added."""

import functools
import random
import tempfile
import warnings
from pathlib import Path

import librosa
import numpy as np
import scipy.ndimage
import soundfile
from differint import differint

from benchmarks.speed import cases
from benchmarks.speed.cases import PAPER_RATE, RATE

warnings.simplefilter("ignore")
_scratch = tempfile.TemporaryDirectory()


@functools.cache
def bank_pool():
    """Five warped banks, made once, as the paper does."""
    hz, banks = np.fft.rfftfreq(1024, 1 / PAPER_RATE), []
    for alpha in np.linspace(-0.2, 0.2, 5):
        curve = differint.RLmatrix(alpha, 513) @ librosa.hz_to_mel(hz, htk=True)
        edges = np.interp(np.linspace(curve[0], curve[-1], 130), curve, hz)
        rows = [np.interp(hz, edges[m : m + 3], [0, 1, 0]) for m in range(128)]
        banks.append(np.array(rows, np.float32).T.copy())
    return banks


def mask(mel, alpha):
    a, b = alpha, alpha * (alpha + 1) / 2
    edge, near = [b, 0, b, 0, b], [0, a, a, a, 0]
    return scipy.ndimage.convolve(mel, [edge, near, [b, a, 1, a, b], near, edge], mode="nearest")


def log_mel(power, bank):
    return 10 * np.log10(np.maximum(power @ bank, 1e-10))


def power_of(audio):
    return np.abs(librosa.stft(audio, n_fft=1024, hop_length=256).T) ** 2


def _folder(name, recordings):
    (folder := Path(_scratch.name, name)).mkdir(exist_ok=True)
    for number, recording in enumerate(recordings):
        soundfile.write(folder / f"{number}.wav", recording, RATE)
    return folder


def _audiomentations(name):
    import audiomentations as am

    match name:
        case "pitch_shift":
            return am.PitchShift(-2, 2, p=1)
        case "time_stretch":
            return am.TimeStretch(0.8, 1.2, p=1)
        case "speed":
            return am.Resample(round(RATE / 1.2), round(RATE / 0.8), p=1)
        case "frequency_mask":
            return am.BandStopFilter(p=1)
        case "background_noise" | "speaker_insertion":
            return am.AddBackgroundNoise(_folder("noise", cases.noises()), p=1)
        case "colored_noise":
            return am.AddColorNoise(p=1)
        case "impulse_response":
            return am.ApplyImpulseResponse(_folder("rooms", cases.rooms()), p=1)
        case "equalizer":
            return am.SevenBandParametricEQ(p=1)
        case "segment_swap" | "segment_removal":
            return am.RepeatPart(mode="replace", crossfade_duration=0, p=1)
        case "chain":
            parts = ("pitch_shift", "time_stretch", "background_noise", "frequency_mask")
            chain = am.Compose([_audiomentations(part) for part in parts])
            bank = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=128).T.copy()
            return lambda audio, rate: log_mel(power_of(chain(audio, rate)), bank)
    simple = {"gain": am.Gain, "shift": am.Shift, "time_mask": am.TimeMask}
    return (simple | {"time_reverse": am.Reverse, "volume": am.GainTransition})[name](p=1)


def _praat(name):
    from parselmouth import Sound
    from parselmouth.praat import call

    command = {
        "pitch_shift": ("Change gender", 75, 600, 1.0, 150, 1.0, 1.0),
        "time_stretch": ("Lengthen (overlap-add)", 75, 600, 1.1),
    }.get(name, ("Filter (stop Hann band)", 500, 1500, 100))
    return lambda audio: call(Sound(audio.astype(float), RATE), *command)


def mel_gain(mel):
    points = random.uniform(-15, 15) + np.random.uniform(-7, 7, 4)
    line = np.interp(np.linspace(0, 3, len(mel)), range(4), points)
    return mel + line.astype(np.float32)[:, None]


def mel_background(mel):
    nepers = np.float32(np.log(10) / 10)
    power = np.exp(mel * nepers)
    other = power[::-1]  # Stands for a batch mate, whose power is needed anyway.
    factor = np.float32(10 ** -random.uniform(0.5, 2.5)) * (level := power.mean()) / level
    return np.log(power + factor * other) / nepers


def one_clip(name, who):
    if who == "audiomentations":
        transform = _audiomentations(name)
        # A reversed view is not yet a result.
        return lambda audio: np.ascontiguousarray(transform(audio, RATE))
    if who == "Praat":
        return _praat(name)
    pool = bank_pool()
    return {
        "features": lambda audio: log_mel(power_of(audio), pool[2]),
        "cached": lambda power: mask(log_mel(power, random.choice(pool)), random.uniform(0, 0.1)),
        "vtlp": lambda power: log_mel(power, random.choice(pool)),
        "fractional_mask": lambda mel: mask(mel, random.uniform(0, 0.1)),
        "mel_gain": mel_gain,
        "mel_background": mel_background,
        "mel_warp": lambda mel: mel @ random.choice(pool)[:128],
    }[name]


def prepare(name, who, batch, seconds):
    work = one_clip(name, who)
    clips = cases.make_input(name, batch, seconds) if seconds else cases.mixed_lengths(name)[:20]
    return lambda: [work(clip) for clip in clips], len(clips)
