"""What is timed. This module is imported by every process, so it needs NumPy alone."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

RATE, PAPER_RATE = 16000, 22050
COPY = "copying the batch"
INTERFACES = ("eager", "model", "tf.data")
BACKENDS = ("tensorflow", "jax", "torch")
# What an eager call is given besides the audio.
EXTRAS = ("targets", "frame_labels", "strength")
# Every contender goes round this much distinct input, which no cache holds.
_POOL_BYTES = 2**26


class Case(NamedTuple):
    title: str
    input: str  # "paper" (22,050 Hz), "speech" (16 kHz), "power" or "mel"
    peers: tuple[str, ...]

    @property
    def seconds(self):
        return 10 if self.input == "speech" else 3


class Work(NamedTuple):
    """A `batch` of 0 is one clip per call, and 0 `seconds` are 200 different lengths."""

    name: str
    who: str
    batch: int
    seconds: float


def _waveform(title, *others):
    return Case(title, "speech", ("audiomentations", *others))


def _mel(title, *peers):
    return Case(title, "mel", peers or ("NumPy",))


_GENERAL = ("Keras", "torchaudio", "librosa", "audioflux")
CASES = {
    "features": Case("Warped, masked log-Mel (peers: plain log-Mel)", "paper", _GENERAL),
    "whisper": Case("Log-Mel at Whisper's settings", "speech", ("asrfront", *_GENERAL[1:3])),
    "cached": Case("Warped, masked log-Mel from spectra", "power", ("NumPy",)),
    "fractional_mask": _mel("Fractional mask"),
    "pitch_shift": _waveform("Pitch shift", "Praat", "pedalboard", "SoX"),
    "time_stretch": _waveform("Time stretch", "Praat", "pedalboard", "SoX"),
    "speed": _waveform("Speed", "pedalboard"),
    "frequency_mask": _waveform("Frequency mask"),
    "background_noise": _waveform("Background noise"),
    "colored_noise": _waveform("Coloured noise"),
    "impulse_response": _waveform("Impulse response, 1 s", "pedalboard"),
    "chain": _waveform("Pitch, stretch, noise, band mask and log-Mel"),
    "volume": _waveform("Volume"),
    "speaker_insertion": _waveform("Speaker insertion"),
    "frequency_swap": Case("Frequency swap", "speech", ("Praat",)),
    "frequency_insertion": Case("Frequency insertion", "speech", ("Praat",)),
    "equalizer": _waveform("Equalizer"),
    "low_pass": _waveform("Low-pass filter, 24 dB per octave", "pedalboard"),
    "band_pass": _waveform("Band-pass filter, 12 dB per octave", "pedalboard"),
    "peak": _waveform("Peak filter", "pedalboard"),
    "air_absorption": _waveform("Air absorption"),
    "reverb": _waveform("Generated room"),
    "codec": _waveform("Lossy codec (peers: real MP3)", "pedalboard"),
    "aliasing": _waveform("Aliasing", "pedalboard"),
    "compression": _waveform("Limiter", "pedalboard"),
    "loudness": _waveform("Loudness"),
    "saturation": _waveform("Saturation", "pedalboard"),
    "clipping": _waveform("Clipping", "pedalboard"),
    "drift": _waveform("Drifting gain"),
    "short_noises": _waveform("Short noises"),
    "clicks": _waveform("Clicks"),
    # These do little but move samples, so a plain copy is shown too.
    "gain": _waveform("Gain", COPY),
    "shift": _waveform("Shift", COPY),
    "time_mask": _waveform("Time mask", COPY),
    "time_reverse": _waveform("Time reverse", COPY),
    "segment_swap": _waveform("Segment swap", COPY),
    "segment_removal": _waveform("Segment removal", COPY),
    "quantization": _waveform("Bit depth", COPY),
    "normalize": _waveform("Peak normalisation", COPY),
    "polarity": _waveform("Polarity", COPY),
    "crop": _waveform("Crop to half", COPY),
    "trim": _waveform("Trim", COPY),
    "repeat": _waveform("Repeat", COPY),
    "channels": Case("Channel swap, stereo", "speech", ("NumPy", COPY)),
    "specaugment": _mel("SpecAugment", "torchaudio"),
    "vtlp": Case("VTLP from spectra", "power", ("NumPy",)),
    "mel_warp": _mel("Mel warp"),
    "mel_gain": _mel("Mel gain"),
    "mel_background": _mel("Mel background"),
    "mel_tempo": _mel("Mel tempo"),
    "mel_shift": _mel("Mel shift"),
    "mel_crop": _mel("Mel crop"),
    "mel_equalizer": _mel("Mel equalizer"),
    "mel_noise": _mel("Mel noise"),
    "mel_mix_style": _mel("Freq-MixStyle"),
    "mixup": _mel("MixUp", "Keras"),
    "specmix": _mel("SpecMix", "Keras"),
}
MIXERS = ("mel_background", "mel_mix_style", "mixup", "specmix")


def _case(name):
    return CASES.get(name, CASES["pitch_shift"])


def sample_rate(name):
    return RATE if _case(name).input == "speech" else PAPER_RATE


def vowel(samples, rate, tempo=1.0, pitch=1.0):
    """A wandering pitch, so that pitch trackers have real work."""
    time = tempo * np.arange(samples) / rate
    phase = 2 * np.pi * pitch * np.cumsum(140 + 30 * np.sin(2 * np.pi * 0.7 * time)) / rate
    tone = sum(np.sin(k * phase) / k for k in range(1, 8))
    return np.float32(0.1 * tone * (1.1 + np.sin(2 * np.pi * 3 * time)))


def voices(count, samples, rate):
    voice = vowel(samples, rate) + np.float32(np.random.default_rng(0).normal(0, 0.01, samples))
    return np.stack([np.roll(voice, 997 * row) for row in range(count)])


@functools.lru_cache(maxsize=1)
def _batch(kind, stereo, rate, count, seconds):
    if kind in ("power", "mel"):
        return np.random.default_rng(0).random((count, 128, 513 if kind == "power" else 128), "f")
    audio = voices(count, round(seconds * rate), rate)
    return np.stack([audio, audio[::-1]], axis=-1) if stereo else audio


def inputs(work, convert=np.array, share=1.0):
    """A list of what calls are given in turn. A process has its `share` of each batch."""
    kind, rate = _case(work.name).input, sample_rate(work.name)
    if not work.seconds:
        voice = voices(1, 10 * rate, rate)[0]
        return [convert(voice[:n]) for n in np.random.default_rng(0).integers(rate, 10 * rate, 200)]
    count = int(np.ceil(max(work.batch, 1) * share))
    batch = _batch(kind, work.name == "channels", rate, count, work.seconds)
    calls = max(int(_POOL_BYTES * share / batch.nbytes), 2)
    return [convert((batch if work.batch else batch[0]).copy()) for _ in range(calls)]


def in_turn(function, pool, work):
    """A function that does the work once, and the number of clips that it covers."""
    if not work.seconds:
        return lambda: [function(clip) for clip in pool], len(pool)
    given = itertools.cycle(pool)
    first = pool[0]["audio"] if isinstance(pool[0], dict) else pool[0]
    return lambda: function(next(given)), len(first) if work.batch else 1


def noises():
    draw = np.random.default_rng(1)
    return [draw.normal(0, 0.1, 12 * RATE).astype(np.float32) for _ in range(8)]


def rooms():
    return [noise[:RATE] * np.exp(-np.arange(RATE) / 2500, dtype=np.float32) for noise in noises()]
