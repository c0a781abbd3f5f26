"""What may happen to a sound between the training set and the field."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.layers import AudioLayer, RandomColoredNoise, RandomFilter, RandomReverb
from fracaug_tf.serving.codecs import encoded
from fracaug_tf.serving.listening import BATCH

CLEAN = "As recorded"
_TELEPHONE_RATE = 8000

Condition = Callable[[Corpus], Iterator[np.ndarray]]


def _each(change: Callable[[np.ndarray, int], np.ndarray]) -> Condition:
    return lambda corpus: ordered_map(
        lambda clip: change(clip, corpus.sample_rate), corpus.clips.read(corpus.rows)
    )


def _through(make: Callable[[int], AudioLayer], rings_on: bool = False) -> Condition:
    def changed(corpus: Corpus) -> Iterator[np.ndarray]:
        layer, clips = make(corpus.sample_rate), corpus.waveforms()
        for seed, group in enumerate(itertools.batched(clips, BATCH, strict=False)):
            audio, lengths = map(
                np.array, zip(*group, *group[:1] * (BATCH - len(group)), strict=True)
            )
            lengths = np.full(BATCH, corpus.samples) if rings_on else lengths
            result = layer.augment({"audio": audio, "lengths": lengths}, seed)["audio"].numpy()
            yield from (
                row[:size] for row, size in zip(result[: len(group)], lengths, strict=False)
            )

    return changed


def _telephone(corpus: Corpus) -> Iterator[np.ndarray]:
    if corpus.sample_rate < _TELEPHONE_RATE:  # Only the lower edge is within its range.
        return _through(lambda rate: RandomFilter(rate, "high_pass", 300, order=6))(corpus)
    return _through(lambda rate: RandomFilter(rate, "telephone"))(corpus)


CONDITIONS: dict[str, Condition] = {
    "20 dB quieter": _each(lambda clip, _: clip / 10),
    "Pink noise at 10 dB": _through(lambda rate: RandomColoredNoise(rate, 10, -3)),
    "Reverberation, 0.6 s": _through(lambda rate: RandomReverb(rate, 0.6, 2.0), rings_on=True),
    "Telephone band": _telephone,
    "MP3, 16 kb/s": _each(lambda clip, rate: encoded(clip, rate, "mp3", 16)),
    "Opus, 8 kb/s": _each(lambda clip, rate: encoded(clip, rate, "opus", 8)),
}
