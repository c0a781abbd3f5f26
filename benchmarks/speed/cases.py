"""What is timed. This module is imported by every process, so it needs NumPy alone."""

from typing import NamedTuple

import numpy as np

RATE, PAPER_RATE = 16000, 22050
COPY = "copying the batch"
BACKENDS = ("tensorflow", "jax", "torch")
# What an eager call is given besides the audio.
EXTRAS = ("targets", "frame_labels", "strength")


class Case(NamedTuple):
    title: str
    input: str  # "paper" (22,050 Hz), "speech" (16 kHz), "power" or "mel"
    peers: tuple[str, ...]
    goal: float | None = None
    # Memory-bound methods are judged against a plain copy, and the other peers only shown.
    judged_by: str | None = None

    @property
    def seconds(self):
        return 10 if self.input == "speech" else 3


def _copy_bound(title, *peers):
    return Case(title, "speech", (COPY, *peers), 0.5, COPY)


AM = ("audiomentations",)
CASES = {
    "features": Case(
        "3 s waveform to warped, masked log-Mel (peers: plain log-Mel)",
        "paper",
        ("Keras", "torchaudio", "librosa"),
        2,
    ),
    "cached": Case("The same from cached 128-frame spectra", "power", ("NumPy and SciPy",), 4),
    "fractional_mask": Case("Fractional mask, 128 x 128", "mel", ("SciPy",), 10),
    "pitch_shift": Case("Pitch shift", "speech", (*AM, "Praat"), 5),
    "time_stretch": Case("Time stretch", "speech", (*AM, "Praat"), 5),
    "speed": Case("Speed", "speech", AM, 2),
    "frequency_mask": Case("Frequency mask", "speech", AM, 2),
    "background_noise": Case("Background noise", "speech", AM, 2),
    "colored_noise": Case("Coloured noise", "speech", AM, 2),
    "impulse_response": Case("Impulse response, 1 s", "speech", AM, 2),
    "chain": Case("Pitch, stretch, noise, band mask and log-Mel", "speech", AM, 5),
    "gain": _copy_bound("Gain", *AM),
    "shift": _copy_bound("Shift", *AM),
    "time_mask": _copy_bound("Time mask", *AM),
    "time_reverse": _copy_bound("Time reverse", *AM),
    "segment_swap": _copy_bound("Segment swap", *AM),
    "segment_removal": _copy_bound("Segment removal", *AM),
    "volume": Case("Volume", "speech", AM, 1),
    "speaker_insertion": Case("Speaker insertion", "speech", AM, 1),
    "frequency_swap": Case("Frequency swap", "speech", ("Praat",), 1),
    "frequency_insertion": Case("Frequency insertion", "speech", ("Praat",), 1),
    "equalizer": Case("Equalizer", "speech", AM, 1),
    "low_pass": Case("Low-pass filter, 24 dB per octave", "speech", AM, 2),
    "band_pass": Case("Band-pass filter, 12 dB per octave", "speech", AM, 2),
    "peak": Case("Peak filter", "speech", AM, 2),
    "air_absorption": Case("Air absorption", "speech", AM, 2),
    "reverb": Case("Generated room", "speech", AM, 2),
    "codec": Case("Lossy codec (peer: real MP3)", "speech", AM, 2),
    "aliasing": Case("Aliasing", "speech", AM, 2),
    "compression": Case("Limiter", "speech", AM, 2),
    "loudness": Case("Loudness", "speech", AM, 2),
    "saturation": Case("Saturation", "speech", AM, 2),
    "clipping": Case("Clipping", "speech", AM, 2),
    "drift": Case("Drifting gain", "speech", AM, 2),
    "short_noises": Case("Short noises", "speech", AM, 2),
    "clicks": Case("Clicks", "speech", AM, 2),
    "quantization": _copy_bound("Bit depth", *AM),
    "normalize": _copy_bound("Peak normalisation", *AM),
    "polarity": _copy_bound("Polarity", *AM),
    "crop": _copy_bound("Crop to half", *AM),
    "trim": _copy_bound("Trim", *AM),
    "repeat": _copy_bound("Repeat", *AM),
    "channels": Case("Channel swap, stereo", "speech", (COPY,), 0.5, COPY),
    "specaugment": Case("SpecAugment", "mel", ("torchaudio", "tensorflow-io"), 1),
    "vtlp": Case("VTLP from spectra", "power", ("NumPy and SciPy",)),
    "mel_warp": Case("Mel warp", "mel", ("SciPy",)),
    "mel_gain": Case("Mel gain", "mel", ("NumPy and SciPy",)),
    "mel_background": Case("Mel background", "mel", ("NumPy and SciPy",)),
    "mel_tempo": Case("Mel tempo", "mel", ("NumPy and SciPy",)),
    "mel_shift": Case("Mel shift", "mel", ("NumPy and SciPy",)),
    "mel_crop": Case("Mel crop", "mel", ("NumPy and SciPy",)),
    "mel_equalizer": Case("Mel equalizer", "mel", ("NumPy and SciPy",)),
    "mel_noise": Case("Mel noise", "mel", ("NumPy and SciPy",)),
    "mel_mix_style": Case("Freq-MixStyle", "mel", ("NumPy and SciPy",)),
    "mixup": Case("MixUp", "mel", ("Keras",)),
    "specmix": Case("SpecMix", "mel", ("Keras",)),
}


def sample_rate(name):
    return RATE if CASES[name].input == "speech" else PAPER_RATE


def voices(count, samples, rate):
    """Vowel-like sound with a wandering pitch, so that pitch trackers have real work."""
    time, draw = np.arange(samples) / rate, np.random.default_rng(0)
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(2 * np.pi * 0.7 * time)) / rate
    voice = sum(np.sin(k * phase) / k for k in range(1, 8)) * (1.1 + np.sin(2 * np.pi * 3 * time))
    voice = (0.1 * voice + draw.normal(0, 0.01, samples)).astype(np.float32)
    return np.stack([np.roll(voice, 997 * row) for row in range(count)])


def make_input(name, batch, seconds):
    kind, draw = CASES[name].input, np.random.default_rng(0)
    if kind in ("power", "mel"):
        return draw.random((batch, 128, 513 if kind == "power" else 128), np.float32)
    audio = voices(batch, round(seconds * sample_rate(name)), sample_rate(name))
    return np.stack([audio, audio[::-1]], axis=-1) if name == "channels" else audio


def mixed_lengths(name):
    """200 clips of different lengths, from 1 to 10 s."""
    rate = sample_rate(name)
    voice = voices(1, 10 * rate, rate)[0]
    return [voice[:n] for n in np.random.default_rng(0).integers(rate, 10 * rate, 200)]


def noises():
    draw = np.random.default_rng(1)
    return [draw.normal(0, 0.1, 12 * RATE).astype(np.float32) for _ in range(8)]


def rooms():
    return [noise[:RATE] * np.exp(-np.arange(RATE) / 2500, dtype=np.float32) for noise in noises()]
