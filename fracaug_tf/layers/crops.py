"""Crops, pads, trims and repeats a waveform."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.base import AudioLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import SAMPLE_RATE, Choice, Number, Range, Span, ends, fading
from fracaug_tf.layers.shift import moved
from fracaug_tf.ops import dynamics
from fracaug_tf.ops.splice import FADE_SECONDS
from fracaug_tf.ops.tensors import as_float, dim

USUAL_SECONDS = 1.0
_MOST_REPEATS = 16


@register("center_crop")
class CenterCrop(AudioLayer):
    """Gives rows of one duration: a longer clip's middle, or a shorter clip and padding.

    `frame_labels` keep their rate, so their number changes with the row.

    Args:
        sample_rate: Of the audio, in hertz.
        seconds: The duration.
        fill: What pads a shorter clip: `"silence"`, or the clip again with `"repeat"`.

    Example:
        >>> fa.CenterCrop(1000, seconds=0.01)(np.arange(30.0)).numpy()[[0, -1]]
        array([10., 19.], dtype=float32)
    """

    follows = Follows.TIME
    rules = {
        "sample_rate": SAMPLE_RATE,
        "seconds": Number(0.01, 3600),
        "fill": Choice(("silence", "repeat")),
    }

    def __init__(
        self,
        sample_rate: int,
        seconds: float = USUAL_SECONDS,
        *,
        fill: str = "silence",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, seconds=seconds, fill=fill)
        self.fixed_samples = round(self.seconds * self.sample_rate)

    def features(self, batch: Batch) -> Batch:
        return self.cropped(batch, tf.fill(tf.shape(batch["lengths"]), 0.5))

    def cropped(self, batch: Batch, place: tf.Tensor) -> Batch:
        size, lengths = self.fixed_samples, batch["lengths"]

        def up_to(most: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
            most = tf.maximum(most, 0)
            return tf.minimum(tf.cast(as_float(most + 1) * share, tf.int32), most)

        # The middle place, which inference takes, leaves a short clip at the start of its row.
        delay = up_to(size - lengths, tf.abs(2 * place - 1))
        start = (up_to(lengths - size, place) - delay)[:, None]
        repeats = self.fill == "repeat"

        def origins(steps: tf.Tensor) -> tf.Tensor:
            return (steps + start) % tf.maximum(lengths, 1)[:, None] if repeats else steps + start

        filled = tf.where(lengths > 0, size if repeats else tf.minimum(lengths + delay, size), 0)
        return moved(batch, origins, filled, size) | {"capacity": tf.fill(tf.shape(lengths), size)}


@register("crop")
class RandomCrop(RandomLayer, CenterCrop):
    """Cuts a longer clip at a random place, and puts a shorter one anywhere in its row.

    With augmentation off it is `CenterCrop`, whose arguments it takes.

    Args:
        place: From 0, the start of the clip, to 1, its end.

    Example:
        >>> fa.RandomCrop(8000, seconds=0.5)(np.ones((2, 24000)), training=True).shape
        TensorShape([2, 4000])
    """

    rules = {"place": Range(0, 1, search=(0, 1), neutral=0.5)}

    def __init__(
        self,
        sample_rate: int,
        seconds: float = USUAL_SECONDS,
        *,
        place: Span = (0.0, 1.0),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate=sample_rate, seconds=seconds, **kwargs)
        self.configure(place=place)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, "place")

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return self.cropped(batch, parameters["place"])


@register("trim")
class RandomTrim(RandomLayer):
    """Cuts the silence off both ends, moves the rest to the start, and updates `lengths`.

    Args:
        sample_rate: Of the audio, in hertz.
        silence_db: How far under the clip's loudest 10 ms silence begins. None keeps it.
        fraction: Drawn for each end: a further share of the sound to cut, as a late start would.

    Example:
        >>> batch = {"audio": np.pad(np.ones(800), 400)[None], "lengths": [1600]}
        >>> int(fa.RandomTrim(8000)(batch, training=True)["lengths"][0])
        800
    """

    follows = Follows.TIME
    rules = {
        "sample_rate": SAMPLE_RATE,
        "silence_db": Range(0, 200, search=(15, 60), optional=True, weaker=fading),
        "fraction": Range(0, 0.45, search=(0, 0.2), neutral=0.0),
    }

    def __init__(
        self,
        sample_rate: int,
        silence_db: Span | None = (20.0, 40.0),
        fraction: Span = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, silence_db=silence_db, fraction=fraction)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        start, end = tf.zeros_like(batch["lengths"]), batch["lengths"]
        if self.silence_db is not None:
            depth = draws.uniform("silence_db", self.silence_db)
            start, end = dynamics.sounding_span(batch["audio"], end, depth, self.sample_rate)
        shares = draws.uniform("fraction", self.fraction, 2)
        cuts = tf.cast(shares * as_float(end - start)[:, None], tf.int32)
        return {"start": start + cuts[:, 0], "end": end - cuts[:, 1]}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        start = parameters["start"]
        return moved(batch, lambda steps: steps + start[:, None], parameters["end"] - start)


@register("repeat")
class RandomRepeat(RandomLayer):
    """Plays a part of a waveform again, as a stutter does, and updates `lengths`.

    The shape is kept: pad the input and pass `lengths` to keep the end of the clip.

    Args:
        sample_rate: Of the audio, in hertz.
        fraction: The part's share of the clip.
        repeats: How many more times it is heard.

    Example:
        >>> batch = {"audio": np.ones((1, 2000)), "lengths": [1000]}
        >>> int(fa.RandomRepeat(8000, 0.25, repeats=2)(batch, training=True)["lengths"][0])
        1500
    """

    follows = Follows.TIME
    rules = {
        "sample_rate": SAMPLE_RATE,
        "fraction": Range(0, 1, search=(0, 0.4), neutral=0.0),
        "repeats": Range(1, _MOST_REPEATS, whole=True),
    }

    def __init__(
        self, sample_rate: int, fraction: Span = (0.05, 0.2), repeats: Span = (1, 3), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, fraction=fraction, repeats=repeats)

    @property
    def max_growth(self) -> float:
        return 1 + ends(self.fraction)[1] * ends(self.repeats)[1]

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        lengths = batch["lengths"]
        size = tf.cast(draws.uniform("fraction", self.fraction) * as_float(lengths), tf.int32)
        start = draws.below("start", lengths - size + 1)
        return {"start": start, "size": size, "repeats": draws.integer("repeats", self.repeats)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        start, size, repeats = (parameters[name][:, None] for name in ("start", "size", "repeats"))

        def origins(steps: tf.Tensor) -> tf.Tensor:
            turns = range(1, int(ends(self.repeats)[1]) + 1)
            return steps - sum(
                tf.where((n <= repeats) & (steps >= start + n * size), size, 0) for n in turns
            )

        lengths = tf.minimum(batch["lengths"] + (size * repeats)[:, 0], batch["capacity"])
        result = moved(batch, origins, lengths)
        # After each jump back, what would have come next fades out.
        going_on = moved(batch, lambda steps: origins(steps) + size, lengths)["audio"]
        time = tf.range(dim(going_on, 2))
        fade = as_float(tf.clip_by_value(size, 1, round(FADE_SECONDS * self.sample_rate)))
        since = as_float(origins(time) - start)
        old = tf.where(time >= start + size, tf.maximum(1 - since / fade, 0.0), 0.0)[:, None]
        return result | {"audio": result["audio"] + old * (going_on - result["audio"])}
