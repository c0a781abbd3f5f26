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


def _audiomentations(name, seconds):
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
        case "repeat":  # Its crossfade fails on some draws.
            parts = {"min_part_duration": 0.025 * seconds, "max_part_duration": 0.12 * seconds}
            return am.RepeatPart(**parts, crossfade_duration=0, p=1)
        case "low_pass":
            return am.LowPassFilter(min_rolloff=24, max_rolloff=24, p=1)
        case "band_pass":
            return am.BandPassFilter(min_rolloff=12, max_rolloff=12, p=1)
        case "codec":
            return am.Mp3Compression(8, 48, p=1)
        case "aliasing":
            return am.Aliasing(4000, 10666, p=1)
        case "crop":
            return am.AdjustDuration(duration_seconds=seconds / 2, p=1)
        case "short_noises" | "clicks":
            size = 4800 if name == "short_noises" else 80
            return am.AddShortNoises(_folder(name, [x[:size] for x in cases.noises()]), p=1)
        case "chain":
            parts = ("pitch_shift", "time_stretch", "background_noise", "frequency_mask")
            chain = am.Compose([_audiomentations(part, seconds) for part in parts])
            bank = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=128).T.copy()
            return lambda audio, rate: log_mel(power_of(chain(audio, rate)), bank)
    return {
        "gain": am.Gain,
        "shift": am.Shift,
        "time_mask": am.TimeMask,
        "time_reverse": am.Reverse,
        "volume": am.GainTransition,
        "drift": am.GainTransition,
        "peak": am.PeakingFilter,
        "air_absorption": am.AirAbsorption,
        "reverb": am.RoomSimulator,
        "compression": am.Limiter,
        "loudness": am.LoudnessNormalization,
        "saturation": am.TanhDistortion,
        "clipping": am.ClippingDistortion,
        "quantization": am.BitCrush,
        "normalize": am.Normalize,
        "polarity": am.PolarityInversion,
        "trim": am.Trim,
    }[name](p=1)


def _praat(name):
    from parselmouth import Sound
    from parselmouth.praat import call

    command = {
        "pitch_shift": ("Change gender", 75, 600, 1.0, 150, 1.0, 1.0),
        "time_stretch": ("Lengthen (overlap-add)", 75, 600, 1.1),
    }.get(name, ("Filter (stop Hann band)", 500, 1500, 100))
    return lambda audio: call(Sound(audio.astype(float), RATE), *command)


def mel_gain(mel):
    return mel + (random.uniform(-15, 15) + _curve(-7, 7, 4, len(mel)))[:, None]


def mel_background(mel):
    nepers = np.float32(np.log(10) / 10)
    power = np.exp(mel * nepers)
    other = power[::-1]  # Stands for a batch mate, whose power is needed anyway.
    factor = np.float32(10 ** -random.uniform(0.5, 2.5)) * (level := power.mean()) / level
    return np.log(power + factor * other) / nepers


def _curve(low, high, points, size):
    drawn = np.random.uniform(low, high, points)
    return np.interp(np.linspace(0, points - 1, size), range(points), drawn).astype(np.float32)


def _power(mel):
    return np.exp(mel * np.float32(np.log(10) / 10))


def mel_tempo(mel):
    places = np.cumsum(random.uniform(0.75, 1.3) * 2 ** _curve(-0.6, 0.6, 8, len(mel)))
    return mel.take(places.astype(int), axis=0, mode="clip")


def mel_crop(mel):
    width, so_far = random.randint(len(mel) // 3, len(mel)), np.sqrt(_power(mel).sum(1)).cumsum()
    start = min(np.searchsorted(so_far, random.random() * so_far[-1]), len(mel) - width)
    return mel[start + np.arange(len(mel)) % width]


def mel_noise(mel, draw=np.random.default_rng(0)):  # noqa: B008
    noise = _power(3 * draw.standard_normal(mel.shape, np.float32) + _curve(-12, 12, 2, 128))
    power = _power(mel)
    return 10 * np.log10(power + noise * (random.uniform(0, 0.1) * power.mean() / noise.mean()))


def mel_mix_style(mel):
    colour = 10 * np.log10(_power(mel).mean(axis=0))
    return mel + random.random() * (colour[::-1] - colour)  # The mate's colour is needed anyway.


def one_clip(name, who, seconds=10):
    if who == "audiomentations":
        transform = _audiomentations(name, seconds)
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
        "mel_tempo": mel_tempo,
        "mel_shift": lambda mel: np.roll(mel, random.randrange(len(mel)), axis=0),
        "mel_crop": mel_crop,
        "mel_equalizer": lambda mel: mel + _curve(-8, 8, 5, 128),
        "mel_noise": mel_noise,
        "mel_mix_style": mel_mix_style,
        "mel_warp": lambda mel: mel @ random.choice(pool)[:128],
    }[name]


def prepare(name, who, batch, seconds):
    work = one_clip(name, who, seconds)
    clips = cases.make_input(name, batch, seconds) if seconds else cases.mixed_lengths(name)[:20]
    return lambda: [work(clip) for clip in clips], len(clips)
