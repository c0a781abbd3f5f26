"""A waveform's channels."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows, guide
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import Choice
from fracaug_tf.ops.tensors import dim


@register("channels")
class RandomChannels(RandomLayer):
    """Exchanges two channels of a waveform, or silences one. Mono audio is refused.

    Args:
        mode: `"swap"`, which targets with as many channels follow, or `"drop"`, which leaves them.

    Example:
        >>> stereo = np.ones((1, 100, 2)) * [1, 2]
        >>> fa.RandomChannels(probability=1)(stereo, training=True).numpy()[0, 0]
        array([2., 1.], dtype=float32)
    """

    follows = Follows.SOUND
    rules = {"mode": Choice(("swap", "drop"))}

    def __init__(self, mode: str = "swap", *, probability: float = 0.5, **kwargs: Any) -> None:
        super().__init__(probability=probability, **kwargs)
        self.configure(mode=mode)
        if self.mode == "drop":
            self.follows = Follows.NOTHING

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        if batch["audio"].shape[1] == 1:
            raise self.error("it takes (batch, samples, channels). Received one channel.")
        channels = dim(batch["audio"], 1)
        first = draws.below("channel", channels)
        return {
            "channel": first,
            "other": (first + 1 + draws.below("other", channels - 1)) % channels,
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, every = batch["audio"], tf.range(dim(guide(batch), 1))
        first, other = parameters["channel"][:, None], parameters["other"][:, None]
        if self.mode == "drop":
            return {"audio": tf.where((every == first)[..., None], 0.0, audio)}
        if audio.shape[1] == 1:
            return {}
        if audio.shape[1] != guide(batch).shape[1]:
            raise self.error("targets must be mono, or have the audio's channels. Received others.")
        order = tf.where(every == first, other, tf.where(every == other, first, every))
        return {"audio": tf.gather(audio, order, batch_dims=1)}
