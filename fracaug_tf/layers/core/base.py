"""The contract that every layer keeps."""

import random
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf.layers.core import backends, following, masking, tracing
from fracaug_tf.layers.core.draws import Draws, seed_pair
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.runner import Runner
from fracaug_tf.layers.core.shapes import Batch, Domain, as_fields
from fracaug_tf.layers.settings import Choice, Number, Setting
from fracaug_tf.ops.tensors import Size, as_float

TIME_AXIS = Choice((1, -2, 2, -1))


def _is_symbolic(inputs: Any) -> bool:
    return any(map(keras.backend.is_keras_tensor, keras.tree.flatten(inputs)))


def _as_tensor(value: Any) -> Any:
    return keras.ops.convert_to_tensor(value) if isinstance(value, np.ndarray | list) else value


class AudioLayer(keras.layers.Layer):
    """Input handling, settings and saving. By itself it has no randomness."""

    recipe_name: ClassVar[str]
    rules: ClassVar[dict[str, Setting]] = {}

    takes = Domain.WAVEFORM
    is_random = False
    mixes_examples = False
    # Keys of a dict input that the layer reads besides `audio` and `lengths`.
    extra_fields: tuple[str, ...] = ()
    # Input values worked on at a time, so that they stay in cache. None: the whole batch.
    chunk_values: int | None = None
    has_gradient = True
    follows: Follows | None = None
    # The samples in each row of the output, if the layer sets them.
    fixed_samples: int | None = None

    def __init__(self, **kwargs: Any) -> None:
        tracing.refuse_forked_process()
        # Under a mixed policy, a cast on the way in would already have lost precision.
        super().__init__(**kwargs | {"dtype": "float32", "autocast": False})
        tracing.take_inputs_as_given(self)
        # The layers compile themselves. A model compiled whole would drop their checks, and
        # compile again for every length. JAX is only fast if it is.
        self.supports_jit = keras.backend.backend() == "jax"
        self.supports_masking = True
        self._runner = Runner(self)
        self._setting_names: tuple[str, ...] = ()
        self.built = True

    # What a method defines

    @property
    def gives(self) -> Domain:
        return self.takes

    @property
    def max_growth(self) -> float:
        """The most that a clip's duration can be multiplied by."""
        return 1.0

    def features(self, batch: Batch) -> Batch:
        """The fields that change even when augmentation is off."""
        return {}

    def check(self, batch: Batch, training: bool) -> None:
        """Raises if the input cannot be used. It runs outside XLA, which drops assertions.

        `audio` has time on axis 1 here. It is left out where an earlier layer of a composer will
        have converted it.
        """

    def output_steps(self, steps: Size) -> Size:
        return self.fixed_samples or steps

    def without_randomness(self) -> list[AudioLayer]:
        """Plain layers that compute what this one does at inference."""
        return [self]

    @classmethod
    def plain_class(cls) -> Any:
        """The registered layer that this one is with augmentation off, if any."""
        named = (parent for parent in cls.__mro__ if "recipe_name" in vars(parent))
        return next((parent for parent in named if not getattr(parent, "is_random", True)), None)

    # What it gets in return

    def configure(self, **values: Any) -> None:
        """Checks settings against `rules` and stores them as attributes."""
        rules = self.all_rules()
        for name, value in values.items():
            setattr(self, name, self.cleaned(name, value, rules[name]))
        self._setting_names += tuple(values)

    def configure_unusual(self, **values: Any) -> None:
        """Leaves out of `settings` those at the class's own value, so stored work still matches."""
        self.configure(**{k: v for k, v in values.items() if v != getattr(type(self), k)})

    def cleaned(self, name: str, value: Any, rule: Setting) -> Any:
        try:
            return rule.clean(value)
        except ValueError as broken_rule:
            raise self.error(f"{name} {broken_rule}. Received {value!r}.") from None

    @classmethod
    def all_rules(cls) -> dict[str, Setting]:
        merged: dict[str, Setting] = {}
        for ancestor in reversed(cls.__mro__):
            merged |= vars(ancestor).get("rules", {})
        return merged

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names}

    @property
    def time_last(self) -> bool:
        return self.settings.get("time_axis") in (2, -1)

    def error(self, message: str) -> ValueError:
        return ValueError(f"{type(self).__name__}: {message}")

    def require(self, holds: tf.Tensor, message: str, *values: tf.Tensor) -> None:
        """Fails when the layer runs, unless `holds` is true everywhere."""
        if not tracing.inside_export():
            tf.debugging.Assert(tf.reduce_all(holds), [str(self.error(message)), *values])

    def walk(self) -> Iterator[AudioLayer]:
        """This layer and every one inside it."""
        yield self

    def acts_when_off(self, batch: Batch) -> bool:
        return self.gives != self.takes or self.plain_class() is not None

    def describe(self) -> str:
        """The class and every setting of this layer and those inside it."""
        return repr([(type(layer).__name__, layer.settings) for layer in self.walk()])

    def stream_seed(self, seed: int | None = None) -> int:
        """A number from `seed`, or else from the seeds of this layer and those inside it.

        It differs between layers, so that two methods with one seed draw independently.
        """
        if seed is None and all(layer.settings.get("seed") is None for layer in self.walk()):
            return random.getrandbits(62)  # Follows keras.utils.set_random_seed.
        return random.Random(f"{seed} {self.describe()}").getrandbits(62)

    def own_draws(self, draws: Draws) -> Draws:
        """For a layer that is called by itself, so that two methods given one seed differ."""
        return draws.apart(" ".join(type(layer).__name__ for layer in self.walk()))

    def apply(self, batch: Batch, draws: Draws | None, chosen: tf.Tensor | None) -> Batch:
        """The whole effect on a batch. Only rows that are `chosen` (None: all) may be augmented."""
        return self.plain(batch)

    def plain(self, batch: Batch) -> Batch:
        """The batch with augmentation off."""
        return batch | following.changes(batch, self.features, self.features)

    def with_strength(self) -> list[Any]:
        """Those of this layer and the ones inside it that have a strength of their own."""
        return [layer for layer in self.walk() if "strength" in layer._setting_names]

    def _strengths(self, given: Any, step: Any, levels: Any = None) -> tf.Tensor | None:
        """The call's strength and then each layer's, or None if all is as configured."""
        layers = self.with_strength()
        if given is None and not layers:
            return None
        if tf.is_tensor(given) and given.shape.rank in (0, None):
            self.require(
                (given >= 0) & (given <= 1), "strength must be from 0 to 1. Received", given
            )
        else:
            given = self.cleaned("strength", 1 if given is None else given, Number(0, 1))
        own = (
            layer.strength_at(step, (levels or {}).get(str(place)))
            for place, layer in enumerate(layers)
        )
        return tf.clip_by_value(tf.stack([tf.reshape(as_float(given), []), *own]), 0.0, 1.0)

    def augment(self, inputs: Any, seed: Any, strength: Any = None, step: Any = 0) -> Any:
        """Augments as a pure function: the same inputs and seed give the same output.

        Args:
            inputs: A tensor, or a dict with `audio` and optionally `lengths`, `labels`,
                `speakers`, `targets` and `frame_labels`. Other keys pass through.
            seed: A whole number or a pair of them, as Python values or a tensor.
            strength: From 0, which is off, to 1. It multiplies the layer's own.
            step: Where a schedule of strengths is read.
        """
        return self._runner(inputs, seed_pair(seed), self._strengths(strength, step))

    def augment_and_report(
        self, inputs: Any, seed: Any, strength: Any = None, step: Any = 0
    ) -> tuple[Any, dict[str, tf.Tensor]]:
        """`augment`, and with its output the parameters drawn for each example, by name."""
        return self._runner(inputs, seed_pair(seed), self._strengths(strength, step), record=True)

    def infer(self, inputs: Any) -> Any:
        """The output with augmentation off."""
        return self._runner(inputs, None, None)

    def call_state(self, training: bool | None) -> dict[str, Any] | None:
        """What a call with this flag augments with, such as its `step`. None: it does not."""
        return None

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        def run(given: dict[str, Any]) -> Batch:
            seed = strengths = None
            if "step" in given:
                seed = self.seed_at(given["step"])
                strengths = self._strengths(None, given["step"], given.get("levels"))
            return masking.through(
                self, lambda x: self._runner(x, seed, strengths), given["fields"], given.get("mask")
            )

        fields = as_fields(inputs, type(self).__name__)
        given: dict[str, Any] = {"fields": self._runner.own(fields)}
        given |= self.call_state(training) or {}
        if (mask := masking.time_mask(self, mask)) is not None:
            given["mask"] = mask
        result = backends.call(run, given) if backends.is_foreign() else run(given)
        if "mask" in result:
            tracing.attach_mask(result["audio"], result.pop("mask"))
        return fields | result if isinstance(inputs, Mapping) else result["audio"]

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        tracing.refuse_forked_process()
        name = type(self).__name__
        if args and not isinstance(args[0], bool | None):
            raise TypeError(
                f"{name} takes one input. Received several, as dataset.map(layer) passes (x, y). "
                "Use dataset.map(fracaug_tf.map_fn(layer))."
            )
        if args:
            kwargs["training"] = args[0]
        others = {}
        if isinstance(inputs, Mapping) and "audio" in inputs and not _is_symbolic(inputs):
            # Keras refuses a dict that holds both tensors and other things.
            others = dict(inputs)
            inputs = self._runner.own(others)
            if keras.ops.is_tensor(inputs["audio"]):
                inputs = {key: _as_tensor(part) for key, part in inputs.items()}
        outputs = super().__call__(inputs, **kwargs)
        masking.declare(self, outputs)
        return others | outputs if others else outputs

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_setting_names", ()):
            raise AttributeError(
                f"{name} is fixed once a layer is made, because compiled code would keep the old "
                f"value. Make a new {type(self).__name__}."
            )
        super().__setattr__(name, value)

    def compute_output_spec(
        self, inputs: Any, training: bool | None = None, mask: Any = None
    ) -> Any:
        fields = as_fields(inputs, type(self).__name__)
        specs = {k: tf.TensorSpec(x.shape, x.dtype) for k, x in self._runner.own(fields).items()}
        traced = tf.function(self.infer, autograph=False).get_concrete_function(specs)
        # Even a field that passes through needs a new symbol, or Keras loses where it came from.
        fields = keras.tree.map_structure(
            lambda x: (
                keras.KerasTensor(x.shape, x.dtype) if isinstance(x, keras.KerasTensor) else x
            ),
            fields,
        )
        for key, output in traced.structured_outputs.items():
            fields[key] = keras.KerasTensor(tuple(output.shape), output.dtype.name)
        return fields if isinstance(inputs, dict) else fields["audio"]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return self.compute_output_spec(keras.KerasTensor(input_shape)).shape

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **self.settings}
