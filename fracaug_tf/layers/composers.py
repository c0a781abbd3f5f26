"""Layers that combine layers, deciding per example."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf.layers.core import compiling
from fracaug_tf.layers.core.base import AudioLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch, Domain
from fracaug_tf.layers.features import Mel, Spectrogram
from fracaug_tf.layers.settings import Range, Span, ends
from fracaug_tf.ops.tensors import Size


def _both(chosen: tf.Tensor | None, picked: tf.Tensor | None) -> tf.Tensor | None:
    if chosen is None or picked is None:
        return picked if chosen is None else chosen
    return chosen & picked


class Composer(RandomLayer):
    """Runs its layers in order. One that is not picked for an example still computes features."""

    has_degrees = True

    def __init__(self, layers: Sequence[AudioLayer], **kwargs: Any) -> None:
        layers = list(layers)
        for layer in layers:
            if not isinstance(layer, AudioLayer):
                raise TypeError(
                    f"{type(self).__name__} holds fracaug_tf layers only. Received {layer!r}. "
                    "Put other layers before or after it in the model."
                )
        super().__init__(**kwargs)
        self.layers = layers
        self._stream = self.stream_seed()
        self.is_random = any(layer.is_random for layer in layers)
        self.mixes_examples = any(layer.mixes_examples for layer in layers)
        self.has_gradient = all(layer.has_gradient for layer in layers)
        chunks = [layer.chunk_values for layer in layers if layer.chunk_values]
        self.chunk_values = min(chunks, default=None)
        self.takes, self._gives = self._domains()
        self._check_agreement()

    @property
    def gives(self) -> Domain:
        return self._gives

    @property
    def extra_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(key for layer in self.layers for key in layer.extra_fields))

    @property
    def chain(self) -> Sequence[AudioLayer]:
        """The layers that an example passes through at inference."""
        return self.layers

    @property
    def max_growth(self) -> float:
        return math.prod(layer.max_growth for layer in self.layers)

    @property
    def time_last(self) -> bool:
        return any(layer.time_last for layer in self.layers)

    def picks(self, draws: Draws) -> list[tuple[tf.Tensor | None, int]]:
        """For each layer, the rows picked for it and among how many layers it took its turn."""
        return [(None, 1)] * len(self.layers)

    def named_layers(self) -> list[tuple[str, AudioLayer]]:
        """The names that key each layer's random stream and its reported parameters."""
        return [
            (f"{index}_{type(layer).__name__}", layer) for index, layer in enumerate(self.layers)
        ]

    def turns(
        self, draws: Draws | None, chosen: tf.Tensor | None
    ) -> Iterator[tuple[AudioLayer, Draws | None, tf.Tensor | None]]:
        if draws is None:
            yield from ((layer, None, None) for layer in self.chain)
            return
        draws = self.scaled(draws)
        chosen = self.choose(draws, chosen)
        picks = self.picks(draws)
        for (name, layer), (picked, among) in zip(self.named_layers(), picks, strict=True):
            yield layer, draws.child(name, among), _both(chosen, picked)

    def apply(self, batch: Batch, draws: Draws | None, chosen: tf.Tensor | None) -> Batch:
        for layer, own_draws, rows in self.turns(draws, chosen):
            batch = layer.apply(batch, own_draws, rows)
        return batch

    def check(self, batch: Batch, training: bool) -> None:
        for layer in self.layers:
            layer.check(batch, training)
            if layer.gives != layer.takes:
                batch = {key: part for key, part in batch.items() if key != "audio"}

    def acts_when_off(self, batch: Batch) -> bool:
        return any(layer.acts_when_off(batch) for layer in self.chain)

    def output_steps(self, steps: Size) -> Size:
        for layer in self.chain:
            steps = layer.output_steps(steps)
        return steps

    def without_randomness(self) -> list[AudioLayer]:
        return [plain for layer in self.chain for plain in layer.without_randomness()]

    def walk(self) -> Iterator[AudioLayer]:
        yield self
        for layer in getattr(self, "layers", ()):
            yield from layer.walk()

    def get_config(self) -> dict[str, Any]:
        layers = [keras.saving.serialize_keras_object(layer) for layer in self.layers]
        return super().get_config() | {"layers": layers}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Composer:
        layers = [keras.saving.deserialize_keras_object(layer) for layer in config["layers"]]
        return cls(**config | {"layers": layers})

    def _domains(self) -> tuple[Domain, Domain]:
        takes = current = Domain.ANY
        for layer in self.chain:
            if not layer.takes.accepts(current):
                raise self.error(
                    f"{type(layer).__name__} takes {layer.takes.value} but would receive "
                    f"{current.value}. The order is: waveform layers, Spectrogram, one Mel layer, "
                    "then layers on the Mel spectrogram."
                )
            if current in (Domain.ANY, Domain.SPECTROGRAM) and layer.takes != Domain.ANY:
                takes = current = layer.takes
            if layer.gives != layer.takes:
                current = layer.gives
        return takes, current

    def _check_agreement(self) -> None:
        inside = list(self.walk())
        rates = {
            layer.settings["sample_rate"] for layer in inside if "sample_rate" in layer.settings
        }
        if len(rates) > 1:
            raise self.error(f"layers must share one sample_rate. Received {sorted(rates)}.")
        if len({layer.log is not False for layer in inside if "log" in layer.settings}) > 1:
            raise self.error("layers must agree on log. Received both True and False.")
        spectral = [layer for layer in inside if "time_axis" in layer.settings]
        transforms = [layer for layer in inside if isinstance(layer, Spectrogram)]
        if len({layer.time_last for layer in spectral + transforms}) > 1:
            raise self.error("layers must share one time_axis, and Spectrogram puts time first.")
        for transform, layer in itertools.product(transforms[:1], spectral):
            if isinstance(layer, Mel):
                layer.scale(transform.fft_length // 2 + 1)


@register("compose")
class Compose(Composer):
    """Applies layers in order, compiled as one program. Each gets its own random stream.

    Args:
        layers: Waveform layers, then `Spectrogram`, one Mel layer, and spectrogram layers.
        probability: The chance that an example is augmented at all.

    Example:
        >>> features = fa.Compose([fa.RandomGain(), fa.Spectrogram(), fa.RandomFractionalMel()])
        >>> features(np.zeros((2, 22050)), training=True).shape
        TensorShape([2, 87, 128])
    """

    def __init__(self, layers: Sequence[AudioLayer], **kwargs: Any) -> None:
        super().__init__(layers, **kwargs)
        # A mixing layer needs the whole batch; the layers around it are faster in chunks.
        runs = [list(run) for _, run in itertools.groupby(self.layers, lambda x: x.mixes_examples)]
        if len(runs) > 1 and self.probability == 1:
            self._runner.stages = [Compose(run, seed=0, name="stage") for run in runs]

    def own_draws(self, draws: Draws) -> Draws:
        # Without a coin of its own, only its layers draw, each by its place and class.
        return draws if self.probability == 1 else super().own_draws(draws)

    def divided(self) -> tuple[Compose, Compose]:
        """The layers ahead of the first random one, whose output can be cached, and the rest."""
        fixed = list(itertools.takewhile(lambda layer: not layer.is_random, self.layers))
        own = {"probability": self.probability, "strength": self.settings.get("strength")}
        return Compose(fixed), Compose(self.layers[len(fixed) :], **own)


@register("one_of")
class OneOf(Composer):
    """Applies one of its layers to each example, all equally likely.

    The others are off for that example, so `OneOf([RandomFractionalMel(), RandomFractionalMask()])`
    always gives a Mel spectrogram. If every layer makes the same conversion, as
    `RandomFractionalMel` and `RandomVTLP` do, they are alternatives and the first serves at
    inference. The picked layer still draws its own `probability`.

    Args:
        layers: The choices.

    Example:
        >>> fa.OneOf([fa.RandomGain(), fa.RandomShift()])(np.ones((2, 800)), training=True).shape
        TensorShape([2, 800])
    """

    def __init__(self, layers: Sequence[AudioLayer], **kwargs: Any) -> None:
        super().__init__(layers, **kwargs)
        if not self.layers:
            raise self.error("layers must hold at least one layer. Received none.")
        if self._are_alternatives():
            self._require_same_features()

    @property
    def chain(self) -> Sequence[AudioLayer]:
        return self.layers[:1] if self._are_alternatives() else self.layers

    def picks(self, draws: Draws) -> list[tuple[tf.Tensor | None, int]]:
        count = len(self.layers)
        pick = draws.choice("layer", count)
        return [(tf.equal(pick, index), count) for index in range(count)]

    def apply(self, batch: Batch, draws: Draws | None, chosen: tf.Tensor | None) -> Batch:
        if not self._are_alternatives():
            return super().apply(batch, draws, chosen)
        (first, *own), *others = self.turns(draws, chosen)
        result = first.apply(batch, *own)
        for layer, own_draws, rows in others:
            result = compiling.select(rows, layer.apply(batch, own_draws, rows), result)
        return result

    def _are_alternatives(self) -> bool:
        conversions = {(layer.takes, layer.gives) for layer in self.layers}
        return len(conversions) == 1 and self.layers[0].takes != self.layers[0].gives

    def _require_same_features(self) -> None:
        first, *others = (
            [plain.settings for plain in layer.without_randomness()] for layer in self.layers
        )
        if any(other != first for other in others):
            raise self.error(
                "alternatives must compute the same features when off. Give them the same "
                f"Spectrogram and Mel settings. Received {[first, *others]}."
            )


@register("some_of")
class SomeOf(Composer):
    """Applies `count` of its layers to each example, in the order given.

    Args:
        layers: The choices.
        count: How many to pick; from 1 to all of them by default.

    Example:
        >>> layers = [fa.RandomGain(), fa.RandomShift(), fa.RandomColoredNoise(8000)]
        >>> fa.SomeOf(layers, count=2)(np.ones((2, 800)), training=True).shape
        TensorShape([2, 800])
    """

    rules = {"count": Range(0, 1000, whole=True)}

    def __init__(
        self, layers: Sequence[AudioLayer], count: Span | None = None, **kwargs: Any
    ) -> None:
        super().__init__(layers, **kwargs)
        self.configure(count=(1, len(self.layers)) if count is None else count)
        if ends(self.count)[1] > len(self.layers):
            raise self.error(
                f"count must be at most the number of layers, {len(self.layers)}. Received {count}."
            )

    def picks(self, draws: Draws) -> list[tuple[tf.Tensor | None, int]]:
        order = tf.argsort(draws.uniform("order", count=len(self.layers)), stable=True)
        picked = order < draws.integer("count", self.count)[:, None]
        return [(picked[:, index], 1) for index in range(len(self.layers))]
