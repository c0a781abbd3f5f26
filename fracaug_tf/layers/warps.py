"""Layers that warp the Mel scale."""

import random
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.layers.core import following
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import RandomLayer, SpectrogramLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch, Domain
from fracaug_tf.layers.features import MEL_SCALE, SCALE_RULES, Mel, check_frequency_limits
from fracaug_tf.layers.settings import Choice, Number, Range, Span, ends
from fracaug_tf.ops.fractional_scale import DOMAINS, OPERATORS, peak_hz, warped_edges
from fracaug_tf.ops.mel import MelScale, vtlp_edges
from fracaug_tf.ops.tensors import as_float, dim, dims, valid_steps
from fracaug_tf.ops.xla import matmul

NUM_ALPHAS = Number(1, 1000, whole=True, optional=True)
# The paper's ±0.2 costs accuracy on speech; see docs/accuracy.md.
_USUAL_ALPHA = (-0.05, 0.05)
_WARPS_TRIED = 257
_WARP_RULES = {
    "alpha": Range(-0.5, 0.5, search=(-0.3, 0.3), neutral=0.0),
    "domain": Choice(DOMAINS),
    "operator": Choice(OPERATORS),
    "num_alphas": NUM_ALPHAS,
}


def sample_alpha(layer: RandomLayer, draws: Draws) -> Batch:
    """A continuous alpha, or one from a pool that the layer's seed fixes."""
    if layer.num_alphas is None:
        return {"alpha": draws.uniform("alpha", layer.alpha)}
    # A missing seed counts as 0, so that the pool survives saving.
    source = random.Random(f"{type(layer).__name__} {layer.seed or 0}")
    pool = [source.uniform(*ends(layer.alpha)) for _ in range(layer.num_alphas)]
    alpha = tf.gather(as_float(pool), draws.choice("alpha", layer.num_alphas))
    return {"alpha": draws.weakened("alpha", alpha)}


def _fractional_edges(layer: RandomLayer, alpha: tf.Tensor, scale: MelScale) -> tf.Tensor:
    top = ends(layer.alpha)[1]
    if layer.domain == "bins" and (peak := peak_hz(scale, top, layer.operator)) <= layer.min_hz:
        raise layer.error(
            f"at alpha={top:g} the warped scale ends at {peak:.0f} Hz, which must be above min_hz. "
            f"Received min_hz={layer.min_hz:g}. Lower either, or use domain='bands'."
        )
    return warped_edges(alpha, scale, layer.domain, layer.operator)


class WarpedMel(RandomLayer, Mel):
    """A `Mel` whose edges move per example."""

    follows = Follows.SOUND
    chunk_values = 280_000

    def edges(self, parameters: Batch, scale: MelScale) -> tf.Tensor:
        raise NotImplementedError

    def _most_bins(self, scale: MelScale) -> np.ndarray:
        """Over every warp that can be drawn, at any strength."""
        name, rule = next((k, v) for k, v in self.all_rules().items() if isinstance(v, Range))
        reach = np.array([*ends(self.settings[name]), rule.neutral])
        with tf.init_scope():
            tried = as_float(np.linspace(reach.min(), reach.max(), _WARPS_TRIED))
            edges = self.edges({name: tried}, scale).numpy()
        # One more, for the warps between those.
        return scale.most_bins(np.vstack([edges, scale.edge_hz])) + 1

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        scale = self.scale(batch["audio"].shape[3])
        return self.project(batch, scale, self.edges(parameters, scale), self._most_bins(scale))

    def blend(self, batch: Batch, parameters: Batch, chosen: tf.Tensor) -> Batch:
        # Choosing edges rather than outputs needs one filterbank product, not two.
        scale = self.scale(batch["audio"].shape[3])
        edges = tf.where(chosen[:, None], self.edges(parameters, scale), np.float32(scale.edge_hz))

        def projected(own: Batch) -> Batch:
            return self.project(own, scale, edges, self._most_bins(scale))

        return batch | following.changes(batch, projected, projected)


@register("fractional_mel")
class RandomFractionalMel(WarpedMel):
    """Power spectrogram to log-Mel, on a Mel scale warped by a fractional derivative.

    With augmentation off it is `Mel`, whose other arguments it takes.

    Args:
        alpha: The derivative's order, within ±0.5. 0 is the plain Mel scale. The paper uses ±0.2.
        domain: `"bins"` differentiates over the FFT bins, the paper's literal reading.
            `"bands"` differentiates over the band edges, and is milder.
        operator: `"riemann_liouville"` or `"grunwald_letnikov"`.
        num_alphas: Draws from a pool of this many alphas, fixed by `seed`. The paper uses 5.

    Example:
        >>> layer = fa.RandomFractionalMel(22050, 128, alpha=(-0.2, 0.2))
        >>> layer(np.ones((2, 100, 513)), training=True).shape
        TensorShape([2, 100, 128])
    """

    rules = _WARP_RULES

    def __init__(
        self,
        sample_rate: int = 22050,
        num_mels: int = 128,
        alpha: Span = _USUAL_ALPHA,
        *,
        domain: str = "bins",
        operator: str = "riemann_liouville",
        num_alphas: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate=sample_rate, num_mels=num_mels, **kwargs)
        self.configure(alpha=alpha, domain=domain, operator=operator, num_alphas=num_alphas)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return sample_alpha(self, draws)

    def edges(self, parameters: Batch, scale: MelScale) -> tf.Tensor:
        return _fractional_edges(self, parameters["alpha"], scale)


@register("vtlp")
class RandomVTLP(WarpedMel):
    """Power spectrogram to log-Mel with vocal tract length perturbation.

    With augmentation off it is `Mel`, whose other arguments it takes.

    Args:
        factor: Multiplies the filters' frequencies, up to 60% of the top; the rest is fitted in.

    Example:
        >>> fa.RandomVTLP(16000, 64)(np.ones((2, 100, 257)), training=True).shape
        TensorShape([2, 100, 64])
    """

    rules = {"factor": Range(0.5, 2.0, search=(0.8, 1.2), neutral=1.0)}

    def __init__(
        self,
        sample_rate: int = 22050,
        num_mels: int = 128,
        factor: Span = (0.9, 1.1),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate=sample_rate, num_mels=num_mels, **kwargs)
        self.configure(factor=factor)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"factor": draws.uniform("factor", self.factor)}

    def edges(self, parameters: Batch, scale: MelScale) -> tf.Tensor:
        return vtlp_edges(parameters["factor"], scale)


@register("mel_warp")
class RandomMelWarp(SpectrogramLayer):
    """The fractional warp for those who kept only Mel spectrograms.

    It interpolates between the existing bands. Peaks move as in `RandomFractionalMel`, but it
    cannot add resolution, nor the level that a wider filter gathers.

    Args:
        sample_rate: With `fft_length`, `min_hz`, `max_hz` and `mel_scale`, how the input was made.
        alpha: With `domain`, `operator` and `num_alphas`, as in `RandomFractionalMel`.

    Example:
        >>> fa.RandomMelWarp(22050)(np.ones((2, 100, 128)), training=True).shape
        TensorShape([2, 100, 128])
    """

    follows = Follows.SOUND
    rules = (
        SCALE_RULES
        | _WARP_RULES
        | {"fft_length": Number(16, 16384, whole=True), "mel_scale": MEL_SCALE}
    )
    mel_scale = "htk"
    takes = Domain.MEL

    def __init__(
        self,
        sample_rate: int = 22050,
        alpha: Span = _USUAL_ALPHA,
        *,
        fft_length: int = 1024,
        min_hz: float = 0.0,
        max_hz: float | None = None,
        mel_scale: str = "htk",
        domain: str = "bins",
        operator: str = "riemann_liouville",
        num_alphas: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, fft_length=fft_length, min_hz=min_hz, max_hz=max_hz)
        self.configure(alpha=alpha, domain=domain, operator=operator, num_alphas=num_alphas)
        self.configure_unusual(mel_scale=mel_scale)
        check_frequency_limits(self)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return sample_alpha(self, draws)

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        mel = batch["audio"]
        if mel.shape[3] is None:
            raise self.error("the number of bands is unknown while tracing. Use tf.ensure_shape.")
        scale = MelScale(
            self.sample_rate,
            self.fft_length,
            mel.shape[3],
            self.min_hz,
            self.max_hz,
            self.mel_scale,
        )
        weights = scale.interpolation(_fractional_edges(self, parameters["alpha"], scale))
        warped = matmul(tf.reshape(mel, [dim(mel, 0), -1, mel.shape[3]]), weights)
        warped = tf.reshape(warped, dims(mel))
        return {"audio": tf.where(valid_steps(mel, batch["lengths"]), warped, mel)}
