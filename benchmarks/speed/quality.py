"""How near each library's pitch shift and stretch come to a vowel that was made that way."""

import librosa
import numpy as np

import fracaug_tf as fa
from benchmarks.speed import cases, effects
from benchmarks.speed.cases import RATE
from benchmarks.speed.effects import PITCH, SEMITONES, TEMPO

_SAMPLES, _FLOOR_DB, _MOST_DELAY = 5 * RATE, 50, 1024


def _levels(audio):
    spectra = np.abs(librosa.stft(audio[RATE // 2 : 3 * RATE], n_fft=512, hop_length=128))
    return librosa.amplitude_to_db(spectra, ref=np.max, top_db=_FLOOR_DB)


def _distance(found, wanted):
    """In decibels, as a root mean square over what is loud in either, at the best delay."""
    ideal, distances = _levels(wanted), []
    for delay in range(-_MOST_DELAY, _MOST_DELAY + 1, 32):
        levels = _levels(np.roll(np.float32(found), delay))
        loud = np.maximum(levels, ideal) > -_FLOOR_DB
        distances.append(np.sqrt(np.mean(np.square(levels - ideal)[loud])))
    return float(min(distances))


def measure():
    import audiomentations as am

    whole, audio = {"interval_seconds": None}, cases.vowel(_SAMPLES, RATE)
    for name, ideal, ours, theirs in (
        (
            "pitch_shift",
            {"pitch": PITCH},
            fa.RandomPitchShift(RATE, SEMITONES, **whole),
            am.PitchShift(SEMITONES, SEMITONES, p=1),
        ),
        (
            "time_stretch",
            {"tempo": TEMPO},
            fa.RandomTimeStretch(RATE, TEMPO, **whole),
            am.TimeStretch(TEMPO, TEMPO, p=1),
        ),
    ):
        outputs = {"eager": ours.augment(audio, 0).numpy(), "audiomentations": theirs(audio, RATE)}
        for who in cases.CASES[name].peers[1:]:
            outputs[who] = getattr(effects, who.lower())(name)(audio)
        wanted = cases.vowel(_SAMPLES, RATE, **ideal)
        for who, found in outputs.items():
            yield {"name": name, "who": who, "distance": _distance(found, wanted)}
