"""Other libraries' waveform methods, each as a function of one clip."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.speed import cases
from benchmarks.speed.cases import RATE

# The peers that take one setting rather than a range get these.
SEMITONES, TEMPO = 2, 1.2
PITCH = 2 ** (SEMITONES / 12)
_scratch = tempfile.TemporaryDirectory()


def _folder(name, recordings):
    (folder := Path(_scratch.name, name)).mkdir(exist_ok=True)
    for number, recording in enumerate(recordings):
        soundfile.write(folder / f"{number}.wav", recording, RATE)
    return folder


def _unless_it_fails(transform):
    """`RepeatPart` fails on the rare part that ends with the clip."""

    def apply(audio, sample_rate):
        try:
            return transform(audio, sample_rate)
        except ValueError:
            return audio

    return apply


def audiomentations(name, seconds):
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
            return _unless_it_fails(am.RepeatPart(**parts, crossfade_duration=0, p=1))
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


def praat(name):
    from parselmouth import Sound
    from parselmouth.praat import call

    command = {
        "pitch_shift": ("Change gender", 75, 600, PITCH, 140 * PITCH, 1.0, 1.0),
        "time_stretch": ("Lengthen (overlap-add)", 75, 600, 1 / TEMPO),
    }.get(name, ("Filter (stop Hann band)", 500, 1500, 100))
    return lambda audio: call(Sound(audio.astype(float), RATE), *command).values[0]


def pedalboard(name):
    import pedalboard as board

    if name in ("pitch_shift", "time_stretch"):
        change = (1.0, SEMITONES) if name == "pitch_shift" else (TEMPO, 0.0)
        return lambda audio: board.time_stretch(audio, RATE, *change, high_quality=False)[0]
    if name == "speed":
        quality = board.Resample.Quality.WindowedSinc32
        return lambda x: board.io.StreamResampler(RATE, RATE / TEMPO, 1, quality).process(x)[0]
    modes = board.LadderFilter.Mode
    plugin = {
        "impulse_response": lambda: board.Convolution(cases.rooms()[0], sample_rate=RATE),
        "low_pass": lambda: board.LadderFilter(modes.LPF24, 2000),
        "band_pass": lambda: board.LadderFilter(modes.BPF12, 1000),
        "peak": lambda: board.PeakFilter(1000, 6),
        "codec": lambda: board.MP3Compressor(8),
        "aliasing": lambda: board.Resample(8000, board.Resample.Quality.ZeroOrderHold),
        "compression": lambda: board.Compressor(-20, 100),
        "saturation": board.Distortion,
        "clipping": board.Clipping,
    }[name]()
    return functools.partial(plugin, sample_rate=RATE)


def sox(name):
    """It takes a whole batch too, as one stream, so that it starts only once."""
    raw = ["-t", "f32", "-r", RATE, "-c", 1, "-"]
    effect = ["pitch", 100 * SEMITONES] if name == "pitch_shift" else ["tempo", "-s", TEMPO]
    command = list(map(str, ["sox", "-V0", *raw, *raw, *effect]))
    return lambda audio: np.frombuffer(subprocess.check_output(command, input=audio.tobytes()), "f")
