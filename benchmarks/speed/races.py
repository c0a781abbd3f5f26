"""Who is timed beside whom, and on what."""

from benchmarks.speed.cases import BACKENDS, CASES, EXTRAS, INTERFACES, MIXERS, Work
from benchmarks.speed.workers import THREADED_TORCH

BATCH = 32
# Batch and seconds.
_SIZES = {
    "features": ((48, 3), (200, 0.7), (5, 9), (8, 60), (0, 0)),
    "whisper": ((64, 1), (8, 30)),
    "pitch_shift": ((8, 1), (8, 60), (0, 0)),
    "speed": ((12, 6), (8, 60)),
    "frequency_mask": ((12, 6), (8, 60), (0, 0)),
    "low_pass": ((8, 1), (8, 60)),
    "loudness": ((8, 1), (8, 60)),
    "drift": ((8, 1), (8, 60)),
}
# These have threads of their own, or would compile every length.
_ONLY_ON_BATCHES = (THREADED_TORCH, "Keras")


def _contest(name, batch, seconds, ours=("eager",)):
    peers = [*CASES[name].peers, *[THREADED_TORCH] * ("torchaudio" in CASES[name].peers)]
    peers = [who for who in peers if batch or who not in _ONLY_ON_BATCHES]
    return [Work(name, who, batch, seconds) for who in (*ours, *peers)]


def layer(arena, name):
    seconds = CASES[name].seconds
    alone = [] if name in (*MIXERS, "channels") else _contest(name, 0, seconds)
    return arena.race(_contest(name, BATCH, seconds, INTERFACES) + alone)


def sizes(arena):
    return [arena.race(_contest(name, *size)) for name, own in _SIZES.items() for size in own]


def extras(arena):
    return [
        arena.race([Work(name, who, BATCH, 10) for who in ("eager", *EXTRAS, *BACKENDS)])
        for name in ("low_pass", "shift", "time_stretch")
    ]


def growth(arena):
    return [
        [arena.race([Work(name, "eager", *size)])[0] for size in ((8, s), (8, 10 * s), (80, s))]
        for name, s in (("features", 3), ("intervals", 10), ("impulse_response", 10))
    ]


def skipping(arena):
    names = ("pitch_shift", "rare", "one_of", "all_of")
    return arena.race([Work(name, "tf.data", BATCH, 10) for name in names])


def fit(arena):
    feeds = ("alone", "none", "recommended")
    return [arena.race([Work("fit", who, BATCH, s) for who in feeds], 8, max) for s in (0.7, 5)]
