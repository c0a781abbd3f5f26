"""Layers that mask a spectrogram."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import SpectrogramLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import FLAG, Number, Range, Span
from fracaug_tf.layers.warps import NUM_ALPHAS, sample_alpha
from fracaug_tf.ops import patches
from fracaug_tf.ops.fractional_mask import mask_clips


@register("fractional_mask")
class RandomFractionalMask(SpectrogramLayer):
    """Convolves a (log-)Mel spectrogram with the 5x5 fractional-order mask.

    The kernel sums to 2.24 at alpha 0.1, so it scales values as well as blurring them.
    Inference sees unscaled values, which is why `probability` defaults to 0.5 here.

    Args:
        alpha: The mask's order. 0 changes nothing. The paper uses 0 to 0.1.
        normalize: Divides by the kernel's sum.
        num_alphas: Draws from a pool of this many alphas, fixed by `seed`. The paper uses 5.

    Example:
        >>> fa.RandomFractionalMask((0.0, 0.1))(np.ones((2, 100, 64)), training=True).shape
        TensorShape([2, 100, 64])
    """

    follows = Follows.NOTHING
    rules = {
        "alpha": Range(0.0, 1.0, search=(0.0, 0.2), neutral=0.0),
        "normalize": FLAG,
        "num_alphas": NUM_ALPHAS,
    }

    def __init__(
        self,
        alpha: Span = (0.0, 0.03),
        *,
        normalize: bool = False,
        num_alphas: int | None = None,
        probability: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(probability=probability, **kwargs)
        self.configure(alpha=alpha, normalize=normalize, num_alphas=num_alphas)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return sample_alpha(self, draws)

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        masked = mask_clips(batch["audio"], batch["lengths"], parameters["alpha"], self.normalize)
        return {"audio": masked}


class StripedLayer(SpectrogramLayer):
    """Draws stripes across time and across frequency."""

    rules = {
        "num_time_masks": Number(0, 64, whole=True),
        "num_frequency_masks": Number(0, 64, whole=True),
        "time_fraction": Range(0.0, 1.0, search=(0.0, 0.3), neutral=0.0),
        "frequency_fraction": Range(0.0, 1.0, search=(0.0, 0.3), neutral=0.0),
    }

    def __init__(
        self,
        num_time_masks: int,
        num_frequency_masks: int,
        time_fraction: Span,
        frequency_fraction: Span,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(num_time_masks=num_time_masks, num_frequency_masks=num_frequency_masks)
        self.configure(time_fraction=time_fraction, frequency_fraction=frequency_fraction)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        drawn = {}
        for axis in ("time", "frequency"):
            count = self.settings[f"num_{axis}_masks"]
            width, place = f"{axis}_fraction", f"{axis}_place"
            drawn[width] = draws.uniform(width, self.settings[width], count)
            drawn[place] = draws.uniform(place, count=count)
        return drawn


@register("specaugment")
class SpecAugment(StripedLayer):
    """Hides stripes of time and of frequency under the clip's mean (Park and others, 2019).

    The paper's time warp is left out; `RandomTimeStretch` varies tempo.

    Args:
        num_time_masks: Stripes of frames.
        num_frequency_masks: Stripes of bins.
        time_fraction: Each stripe's share of the clip's frames.
        frequency_fraction: Each stripe's share of the bins.

    Example:
        >>> fa.SpecAugment()(np.ones((2, 100, 64)), training=True).shape
        TensorShape([2, 100, 64])
    """

    follows = Follows.NOTHING

    def __init__(
        self,
        num_time_masks: int = 2,
        num_frequency_masks: int = 2,
        time_fraction: Span = (0.0, 0.1),
        frequency_fraction: Span = (0.0, 0.05),
        **kwargs: Any,
    ) -> None:
        super().__init__(
            num_time_masks, num_frequency_masks, time_fraction, frequency_fraction, **kwargs
        )

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        image, lengths = batch["audio"], batch["lengths"]
        hidden = patches.stripes(image, lengths, **parameters)
        return {"audio": tf.where(hidden, patches.clip_mean(image, lengths), image)}
