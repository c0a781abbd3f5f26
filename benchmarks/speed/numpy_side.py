"""The single-threaded peers. One process runs on each core, and their rates are added."""

import functools
import os
import random
import warnings

import librosa
import numpy as np
import scipy.ndimage
from differint import differint

from benchmarks.speed import cases, effects
from benchmarks.speed.cases import PAPER_RATE, RATE

warnings.simplefilter("ignore")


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


def mel_gain(mel):
    return mel + (random.uniform(-15, 15) + _curve(-7, 7, 4, len(mel)))[:, None]


def mel_background(batch):
    powers = list(map(_power, batch))
    levels, mixed = [power.mean() for power in powers], np.empty_like(batch)
    for row, power in enumerate(powers):
        factor = np.float32(10 ** -random.uniform(0.5, 2.5)) * levels[row] / levels[row - 1]
        np.multiply(
            np.log(power + factor * powers[row - 1]), 10 / np.log(10), mixed[row], dtype="f"
        )
    return mixed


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


def mel_mix_style(batch):
    colours = np.array([10 * np.log10(_power(mel).mean(axis=0)) for mel in batch])
    shares = np.float32(np.random.random((len(batch), 1)))
    return batch + (shares * (np.roll(colours, 1, axis=0) - colours))[:, None]


def _features(name, who):
    if who == "asrfront":
        from asrfront import whisper

        return functools.partial(whisper.log_mel, pad_or_trim=False)
    if who == "audioflux":
        import audioflux
        from audioflux.type import SpectralFilterBankScaleType

        scale = SpectralFilterBankScaleType.MEL
        bank = audioflux.BFT(128, 10, PAPER_RATE, 0.0, slide_length=256, scale_type=scale)
        return lambda x: 10 * np.log10(np.maximum(bank.bft(np.pad(x, 512), result_type=1), 1e-10))
    if name == "features":
        return lambda audio: log_mel(power_of(audio), bank_pool()[2])
    bank = librosa.filters.mel(sr=RATE, n_fft=400, n_mels=80)
    stft = functools.partial(librosa.stft, n_fft=400, hop_length=160, pad_mode="reflect")
    return lambda audio: librosa.power_to_db(bank @ np.abs(stft(audio)) ** 2)


def _chain(seconds):
    parts = ("pitch_shift", "time_stretch", "background_noise", "frequency_mask")
    steps = [one_clip(part, "audiomentations", seconds) for part in parts]
    bank = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=128).T.copy()
    return lambda x: log_mel(power_of(functools.reduce(lambda y, step: step(y), steps, x)), bank)


def one_clip(name, who, seconds=10):
    if name == "chain":
        return _chain(seconds)
    if who == "audiomentations":
        return functools.partial(effects.audiomentations(name, seconds), sample_rate=RATE)
    if who == "torchaudio":
        from benchmarks.speed import torch_side

        transform = torch_side.transform(name)
        return lambda clip: transform(torch_side.torch.from_numpy(clip)).numpy()
    if name in ("features", "whisper"):
        return _features(name, who)
    if who != "NumPy":
        return getattr(effects, who.lower())(name)
    pool = bank_pool()
    return {
        "cached": lambda power: mask(log_mel(power, random.choice(pool)), random.uniform(0, 0.1)),
        "vtlp": lambda power: log_mel(power, random.choice(pool)),
        "fractional_mask": lambda mel: mask(mel, random.uniform(0, 0.1)),
        "channels": lambda audio: np.stack([audio[:, 1], audio[:, 0]], axis=1),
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


def _as_batch(function, samples, batch):
    """The clips' results in one array, as ours are. A waveform is padded or cut to its row."""
    rows = None
    for row, result in enumerate(map(function, batch)):
        # A transposed result keeps its order, which is the quicker copy.
        result = result.T if result.flags.f_contiguous else result
        if rows is None:
            size = (samples or len(batch[0]),) if result.ndim == 1 else result.shape
            rows = np.empty((len(batch), *size), np.float32)
        size = min(len(result), rows.shape[1])
        rows[row, :size], rows[row, size:] = result[:size], 0
    return rows


def prepare(work):
    function = one_clip(work.name, work.who, work.seconds)
    if not work.batch:  # A reversed view is not yet a result.
        alone = np.ascontiguousarray if work.name == "time_reverse" else np.asarray
        return cases.in_turn(lambda clip: alone(function(clip)), cases.inputs(work), work)
    samples = round(work.seconds * RATE / 2) if work.name == "crop" else None
    whole = work.who == "SoX" or work.name in cases.MIXERS
    batched = function if whole else functools.partial(_as_batch, function, samples)
    return cases.in_turn(batched, cases.inputs(work, share=1 / os.cpu_count()), work)
