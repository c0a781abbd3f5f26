"""The contract that every layer keeps."""

import functools
import random
from collections.abc import Iterator
from typing import Any, ClassVar

import keras
import tensorflow as tf

from fracaug_tf.layers.core import compiling, masking, tracing
from fracaug_tf.layers.core.draws import Draws, seed_pair
from fracaug_tf.layers.core.runner import Runner
from fracaug_tf.layers.core.shapes import Batch, Domain, as_fields
from fracaug_tf.layers.settings import Choice, Number, Setting
from fracaug_tf.ops.tensors import Size

TIME_AXIS = Choice((1, -2, 2, -1))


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

    def __init__(self, **kwargs: Any) -> None:
        tracing.refuse_forked_process()
        # Under a mixed policy, a cast on the way in would already have lost precision.
        super().__init__(**kwargs | {"dtype": "float32", "autocast": False})
        tracing.take_inputs_as_given(self)
        # The layers compile themselves. A model compiled whole would drop their checks, and
        # compile again for every length.
        self.supports_jit = False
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

        `audio` is left out where an earlier layer of a composer will have converted it.
        """

    def output_steps(self, steps: Size) -> Size:
        return steps

    def without_randomness(self) -> list["AudioLayer"]:
        """Plain layers that compute what this one does at inference."""
        return [self]

    # What it gets in return

    def configure(self, **values: Any) -> None:
        """Checks settings against `rules` and stores them as attributes."""
        rules = self.all_rules()
        for name, value in values.items():
            try:
                setattr(self, name, rules[name].clean(value))
            except ValueError as broken_rule:
                raise self.error(f"{name} {broken_rule}. Received {value!r}.") from None
        self._setting_names += tuple(values)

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

    def walk(self) -> Iterator["AudioLayer"]:
        """This layer and every one inside it."""
        yield self

    def acts_when_off(self, batch: Batch) -> bool:
        return self.gives != self.takes

    def require_sample_rate(self, sample_rate: int) -> None:
        for layer in self.walk():
            own = layer.settings.get("sample_rate", sample_rate)
            if own != sample_rate:
                raise layer.error(
                    f"sample_rate must match the audio's {sample_rate} Hz. Received {own}."
                )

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
        return batch | self.features(batch)

    def augment(self, inputs: Any, seed: Any) -> Any:
        """Augments as a pure function: the same inputs and seed give the same output.

        Args:
            inputs: A tensor, or a dict with `audio` and optionally `lengths`, `labels` and
                `speakers`. Other keys pass through.
            seed: A whole number or a pair of them, as Python values or a tensor.
        """
        return self._runner(inputs, seed_pair(seed))

    def augment_and_report(self, inputs: Any, seed: Any) -> tuple[Any, dict[str, tf.Tensor]]:
        """`augment`, and with its output the parameters drawn for each example, by name."""
        return self._runner(inputs, seed_pair(seed), record=True)

    def infer(self, inputs: Any) -> Any:
        """The output with augmentation off, on any Keras backend."""
        return self._runner(inputs, None)

    def seed_for_call(self, training: bool | None) -> tf.Tensor | None:
        """What a call with this flag augments with. None: it does not."""
        return None

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        run = functools.partial(self._runner.__call__, seed=self.seed_for_call(training))
        return masking.through(self, run, inputs, mask)

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        tracing.refuse_forked_process()
        name = type(self).__name__
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                f"{name} works inside a model only on Keras's TensorFlow backend. The backend is "
                f"{keras.backend.backend()!r}. Use fracaug_tf.augment_dataset or map_fn instead."
            )
        if args and not isinstance(args[0], bool | None):
            raise TypeError(
                f"{name} takes one input. Received several, as dataset.map(layer) passes (x, y). "
                "Use dataset.map(fracaug_tf.map_fn(layer))."
            )
        if args:
            kwargs["training"] = args[0]
        outputs = super().__call__(inputs, **kwargs)
        masking.declare(self, outputs)
        return outputs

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
        specs = {
            key: tf.TensorSpec(fields[key].shape, fields[key].dtype)
            for key in ("audio", "lengths", *self.extra_fields)
            if key in fields
        }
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


class RandomLayer(AudioLayer):
    """A method defines `sample` and `transform`; this adds seeds, probability and the flag.

    Args:
        probability: The chance, drawn per example, that the method is applied.
        seed: Makes `layer(x, training=True)` repeat from run to run. `augment` ignores it.
    """

    rules = {
        "probability": Number(0, 1, search=(0.1, 1.0)),
        "seed": Number(0, 2**53, whole=True, optional=True),
    }
    is_random = True
    # Whether examples that are not chosen are worth skipping one by one.
    costly = False

    probability: float
    seed: int | None

    def __init__(self, *, probability: float = 1.0, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(probability=probability, seed=seed)
        self.restart_stream()

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        """Draws the parameters, each with one row per example."""
        raise NotImplementedError

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        """Returns the fields that the parameters change."""
        raise NotImplementedError

    def blend(self, batch: Batch, parameters: Batch, chosen: tf.Tensor) -> Batch:
        """`transform` on the chosen rows and `features` on the others."""
        if self.costly and not tracing.runs_on_gpu():
            return compiling.on_chosen_rows(chosen, self.transform, batch, parameters)
        unchanged = batch | self.features(batch)
        return compiling.select(chosen, self.transform(batch, parameters), unchanged)

    def choose(self, draws: Draws, chosen: tf.Tensor | None) -> tf.Tensor | None:
        """Narrows the chosen rows by this layer's probability."""
        if self.probability < 1:
            coin = draws.uniform("probability") < self.probability
            return coin if chosen is None else chosen & coin
        return chosen

    def apply(self, batch: Batch, draws: Draws | None, chosen: tf.Tensor | None) -> Batch:
        if draws is None:
            return batch | self.features(batch)
        chosen = self.choose(draws, chosen)
        parameters = self.sample(draws, batch)
        applied = tf.ones_like(batch["lengths"], tf.bool) if chosen is None else chosen
        draws.record(parameters | {"applied": applied})
        if chosen is None:
            return batch | self.transform(batch, parameters)
        return self.blend(batch, parameters, chosen)

    def restart_stream(self) -> None:
        with tf.init_scope(), tracing.where_xla_runs():
            # Unlike Keras's SeedGenerator, this neither races nor repeats across replicas.
            self._generator = tf.random.Generator.from_seed(self.stream_seed())

    def without_randomness(self) -> list[AudioLayer]:
        return []

    def seed_for_call(self, training: bool | None) -> tf.Tensor | None:
        if not self.is_random or tracing.inside_export():
            return None
        if training and not tracing.flag_is_a_pipelines_default():
            with tracing.where_xla_runs():
                return self._generator.uniform_full_int([2], tf.int64)
        if training is None or training:
            refusal = functools.partial(
                self.error,
                "inside a tf.data map, say whether to augment. Use "
                "dataset.map(fracaug_tf.map_fn(layer)), with training=False for features only.",
            )
            if tracing.inside_dataset_map():
                raise refusal()
            tracing.refuse_later_maps(refusal)
        return None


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
