"""Overload, cheap converters and lossy codecs."""

import math
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.filters import FilteringLayer
from fracaug_tf.layers.settings import FLAG, Range, Span
from fracaug_tf.ops import distortion, levels
from fracaug_tf.ops.tensors import as_float, per_example, zero_padding


@register("clipping")
class RandomClipping(RandomLayer):
    """Flattens a waveform's peaks, as an overloaded input would.

    Args:
        threshold_db: The level that no sample passes, from the clip's own peak.
        soft: Saturates along a hyperbolic tangent rather than cutting off.
        full_scale: Counts `threshold_db` from a full scale of 1 instead.

    Example:
        >>> round(float(fa.RandomClipping(-20)(np.ones(100), training=True)[0]), 4)
        0.1
    """

    follows = Follows.NOTHING
    rules = {
        "threshold_db": Range(-80, 0, search=(-30, 0), neutral=0.0),
        "soft": FLAG,
        "full_scale": FLAG,
    }

    def __init__(
        self,
        threshold_db: Span = (-18.0, -3.0),
        *,
        soft: bool = False,
        full_scale: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(threshold_db=threshold_db, soft=soft, full_scale=full_scale)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, "threshold_db")

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio = batch["audio"]
        top = 1.0 if self.full_scale else tf.maximum(levels.peak(audio), 1e-20)
        top = per_example(top * levels.db_to_amplitude(parameters["threshold_db"]), audio)
        if self.soft:
            return {"audio": top * tf.tanh(audio / top)}
        return {"audio": tf.minimum(tf.maximum(audio, -top), top)}


@register("quantization")
class RandomQuantization(RandomLayer):
    """Rounds a waveform to fewer bits. Full scale is 1, and nothing is clipped.

    Args:
        bits: The depth, with the sign.
        mu_law: Spaces the levels as telephones do (G.711's curve), finer where it is quiet.

    Example:
        >>> float(fa.RandomQuantization(bits=3)(np.full(100, 0.3), training=True)[0])
        0.25
    """

    follows = Follows.NOTHING
    rules = {
        "bits": Range(
            1, 24, (4, 12), whole=True, weaker=lambda bits, by: bits - tf.math.log(by) / math.log(2)
        ),
        "mu_law": FLAG,
    }
    has_gradient = False

    def __init__(self, bits: Span = (6, 10), *, mu_law: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(bits=bits, mu_law=mu_law)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"bits": draws.weakened("bits", as_float(draws.integer("bits", self.bits)))}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return {"audio": distortion.quantize(batch["audio"], parameters["bits"], self.mu_law)}


@register("aliasing")
class RandomAliasing(RandomLayer):
    """Lowers the sample rate with no filter and raises it again, so that high sounds fold down.

    Args:
        factor: Divides the sample rate. The new rate is rounded to 64ths of the old.

    Example:
        >>> fa.RandomAliasing(2)(np.arange(10.0) % 2, training=True).numpy()[:4]
        array([0., 0., 0., 0.], dtype=float32)
    """

    follows = Follows.NOTHING
    rules = {"factor": Range(1, distortion.ALIAS_PERIOD, search=(1, 6), neutral=1.0)}

    def __init__(self, factor: Span = (1.5, 4.0), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(factor=factor)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, "factor")

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        aliased = distortion.alias(batch["audio"], parameters["factor"])
        return {"audio": zero_padding(aliased, batch["lengths"])}


@register("codec")
class RandomCodec(FilteringLayer):
    """Imitates a lossy codec such as MP3: a lost top, holes in the spectrum, and smeared onsets.

    It rounds short cosine transforms to a budget of bits. It is no real encoder, and adds no delay.

    Args:
        sample_rate: Of the audio, in hertz.
        kbps: Kilobits per second for each channel. Every doubling is as likely.

    Example:
        >>> fa.RandomCodec(16000, kbps=12)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"kbps": Range(1, 320, search=(4, 64), weaker=lambda kbps, by: kbps / by)}

    def __init__(self, sample_rate: int, kbps: Span = (6.0, 48.0), **kwargs: Any) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(kbps=kbps)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"kbps": draws.log_uniform("kbps", self.kbps)}

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        return distortion.transform_code(batch["audio"], parameters["kbps"], self.sample_rate)
