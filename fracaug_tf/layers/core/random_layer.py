"""What every random layer shares: seeds, probability, strength and the training flag."""

import functools
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf.layers.core import backends, compiling, following, streams, tracing
from fracaug_tf.layers.core.base import TIME_AXIS, AudioLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.shapes import FOLLOWERS, Batch, Domain
from fracaug_tf.layers.settings import Number, Strength
from fracaug_tf.ops.tensors import as_float

_FIXED_POINT = 2**24


class RandomLayer(AudioLayer):
    """A method defines `sample` and `transform`; this adds seeds, probability and the flag.

    Args:
        probability: The chance, drawn per example, that the method is applied.
        strength: From 0, which is off, to 1, which is as configured. A layer that was given a
            number takes a new one at any time. `{step: strength, ...}` is a schedule.
        seed: Makes `layer(x, training=True)` repeat from run to run. `augment` ignores it.
    """

    rules = {
        "probability": Number(0, 1, search=(0.1, 1.0)),
        "strength": Strength(0, 1, search=(0.0, 1.0), optional=True, neutral=0.0),
        "seed": Number(0, 2**53, whole=True, optional=True),
    }
    is_random = True
    # Whether examples that are not chosen are worth skipping one by one.
    costly = False

    probability: float
    seed: int | None

    def __init__(
        self,
        *,
        probability: float = 1.0,
        strength: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(probability=probability, seed=seed)
        if strength is not None:
            self.configure(strength=strength)
        self._stream = self.stream_seed()
        with tf.init_scope(), tracing.where_xla_runs():
            self._counter = streams.new_counter()
            if self._is_adjustable:
                self._level = tf.Variable(self.strength, trainable=False)
        if keras.backend.backend() == "jax":
            # JAX's loop sees only Keras's state. A generator's is not a weight, so it is not saved.
            self._jax_counter = keras.random.SeedGenerator(0)
            if self._is_adjustable:
                self._jax_level = keras.random.SeedGenerator(round(self.strength * _FIXED_POINT))

    # What a method defines

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        """Draws the parameters, each with one row per example."""
        raise NotImplementedError

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        """Returns the fields that the parameters change."""
        raise NotImplementedError

    @property
    def has_degrees(self) -> bool:
        """Whether a lower strength makes each draw milder. Otherwise it makes them rarer."""
        own = (rule for name, rule in self._number_rules().items() if name != "strength")
        return any(rule.can_weaken for rule in own)

    def search_bounds(self, name: str) -> tuple[float, float] | None:
        """Where the tuner looks for a setting, if it does."""
        return getattr(self.all_rules()[name], "search", None)

    # Applying it

    def apply(self, batch: Batch, draws: Draws | None, chosen: tf.Tensor | None) -> Batch:
        if draws is None:
            return self.plain(batch)
        draws = self.scaled(draws)
        chosen = self.choose(draws, chosen)
        parameters = self.sample(draws, batch)
        applied = tf.ones_like(batch["lengths"], tf.bool) if chosen is None else chosen
        draws.record(parameters | {"applied": applied})
        if chosen is None:
            return batch | self.changes(batch, parameters)
        return self.blend(batch, parameters, chosen)

    def changes(self, batch: Batch, parameters: Batch) -> Batch:
        """`transform`, and what follows from it."""
        if self.follows is None and any(key in batch for key in FOLLOWERS):
            raise self.error("its class must set `follows`, to say what targets and labels do.")
        transform = functools.partial(self.transform, parameters=parameters)
        same = self.follows is not None and self.follows.changes_targets
        return following.changes(batch, transform, transform if same else self.features)

    def blend(self, batch: Batch, parameters: Batch, chosen: tf.Tensor) -> Batch:
        """`changes` on the chosen rows and `features` on the others."""
        if self.costly and not tracing.runs_on_gpu():
            return compiling.on_chosen_rows(chosen, self.changes, batch, parameters)
        return compiling.select(chosen, self.changes(batch, parameters), self.plain(batch))

    def drawn(self, draws: Draws, *names: str) -> Batch:
        """A uniform draw of each of these settings that is not None."""
        own = self.settings
        return {name: draws.uniform(name, own[name]) for name in names if own[name] is not None}

    def scaled(self, draws: Draws) -> Draws:
        return draws.under(id(self), self._number_rules())

    def choose(self, draws: Draws, chosen: tf.Tensor | None) -> tf.Tensor | None:
        """Narrows the chosen rows by this layer's probability and strength."""
        odds = self.probability
        if draws.strength is not None:
            odds *= tf.math.ceil(draws.strength) if self.has_degrees else draws.strength
        elif odds == 1:
            return chosen
        coin = draws.uniform("probability") < odds
        return coin if chosen is None else chosen & coin

    def without_randomness(self) -> list[AudioLayer]:
        plain = self.plain_class()
        return (
            [plain(**{k: v for k, v in self.settings.items() if k in plain.rules})] if plain else []
        )

    def _number_rules(self) -> dict[str, Number]:
        return {
            name: rule
            for name, rule in self.all_rules().items()
            if isinstance(rule, Number) and self.settings.get(name) is not None
        }

    # Strength

    @property
    def _is_adjustable(self) -> bool:
        return isinstance(self.settings.get("strength"), float)

    def require_adjustable(self) -> None:
        if not self._is_adjustable:
            raise self.error(
                "only a layer that was made with a number as its strength takes a new one. Make it "
                "with strength=1."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "strength" or "_stream" not in self.__dict__:
            return super().__setattr__(name, value)
        self.require_adjustable()
        self.__dict__[name] = level = self.cleaned(name, value, Number(0, 1))
        self._level.assign(level)
        if hasattr(self, "_jax_level"):
            self._jax_level.state.assign([round(level * _FIXED_POINT), 0])

    def strength_at(self, step: Any, jax_level: Any = None) -> tf.Tensor:
        if not self._is_adjustable:
            return Strength.at(self.strength, step)
        return self._level.value() if jax_level is None else as_float(jax_level) / _FIXED_POINT

    # Calls

    def call_state(self, training: bool | None) -> dict[str, Any] | None:
        if not self._is_asked_to_augment(training):
            return None
        if not (hasattr(self, "_jax_counter") and backends.is_foreign()):
            with tracing.where_xla_runs():
                return {"step": streams.next_step(self._counter)}
        held = (
            (str(n), getattr(x, "_jax_level", None)) for n, x in enumerate(self.with_strength())
        )
        levels = {place: holder.state.value[0] for place, holder in held if holder}
        return {"step": self._jax_counter.next()[1], "levels": levels}

    def seed_at(self, step: tf.Tensor) -> tf.Tensor:
        return streams.seed_at(self._stream, step)

    def _is_asked_to_augment(self, training: bool | None) -> bool:
        if not self.is_random or tracing.inside_export():
            return False
        if training and not tracing.flag_is_a_pipelines_default():
            return True
        if training is None or training:
            refusal = functools.partial(
                self.error,
                "inside a tf.data map, say whether to augment. Use "
                "dataset.map(fracaug_tf.map_fn(layer)), with training=False for features only.",
            )
            if tracing.inside_dataset_map():
                raise refusal()
            tracing.refuse_later_maps(refusal)
        return False


class SpectrogramLayer(RandomLayer):
    """A random layer on spectrograms.

    Args:
        time_axis: 1 for `(batch, frames, bins)`; -1 for `(batch, bins, frames)`, which Keras's
            `MelSpectrogram` gives.
    """

    rules = {"time_axis": TIME_AXIS}
    takes = Domain.SPECTROGRAM

    def __init__(self, *, time_axis: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(time_axis=time_axis)
