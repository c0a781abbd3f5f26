"""Which programs there are. `who` names the STFT's kernel."""

import numpy as np

from benchmarks.speed import cases
from benchmarks.speed.cases import CASES, Work

FFT, MATRIX = "fft", "matrix"
_FEATURES = (("features", 32, 3), ("features", 256, 3), ("whisper", 32, 10), ("whisper", 64, 30))
PROGRAMS = [
    *(Work(name, who, *size) for name, *size in _FEATURES for who in (FFT, MATRIX)),
    *(Work(name, FFT, 32, case.seconds) for name, case in list(CASES.items())[2:]),
]
SEED = np.zeros(2, np.int32)


def stem(work):
    return "-".join(map(str, work))


def first_input(work):
    return cases.inputs(work)[0]


def some_values(result):
    """Enough of a result, from every row, to compare two devices."""
    return np.asarray(result).ravel()[::211]
