"""What a user would write instead of `fracaug augment`: IN OUT RECIPE COPIES, on every core."""

import multiprocessing
import random
import sys
from pathlib import Path

import librosa
import numpy as np
import soundfile

from benchmarks.speed import numpy_side as peers
from benchmarks.speed.cases import PAPER_RATE


def expand(path):
    root, out, recipe, copies = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
    (stem := out / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
    if recipe == "pitch_shift":
        audio, rate = soundfile.read(path, dtype="float32")
        shift = peers.one_clip(recipe, "audiomentations")
        for copy in range(int(copies)):
            soundfile.write(f"{stem}{copy}.wav", shift(audio), rate)
        return
    audio, _ = librosa.load(path, sr=PAPER_RATE, duration=3)
    power = peers.power_of(librosa.util.fix_length(audio, size=66150))
    power = power[:256].reshape(128, 2, 513).mean(axis=1)
    plain = peers.log_mel(power, peers.bank_pool()[2])
    arrays = [peers.log_mel(power, bank) for bank in random.sample(peers.bank_pool(), 3)]
    arrays += [peers.mask(plain, a) for a in random.sample([0.02, 0.04, 0.06, 0.08, 0.1], 3)]
    for copy, array in enumerate(arrays):
        np.save(f"{stem}{copy}.npy", array)


if __name__ == "__main__":
    # Forked workers need not import the libraries again.
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(expand, sorted(Path(sys.argv[1]).rglob("*.wav")), 16)
