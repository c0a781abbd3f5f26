"""All that decides one run. Its step budget and its identity are worked out here alone."""

import functools
import importlib
import math
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus, Split
from fracaug_tf.layers import AudioLayer, Compose
from fracaug_tf.models.building import (
    HEADS,
    ModelLike,
    build_network,
    is_compact,
    model_name,
)
from fracaug_tf.models.encoders.base import Encoder
from fracaug_tf.models.identity import describe_network, source_of
from fracaug_tf.recipes import Recipe, load_recipe
from fracaug_tf.storage import fingerprint
from fracaug_tf.training.weights import ClassWeight, class_weights

_PACKAGE = Path(__file__).parent.parent
_EPOCHS, _TRIALS_PER_RUN = 30, 3
_FEWEST_STEPS, _STEPS_PER_ROOT, _FEWEST_PASSES = 1200, 80, 20
# Seconds of augmented audio that whisper-tiny embeds in a few minutes, and the most copies.
_EMBEDDED_SECONDS, _MOST_EMBEDDED_COPIES = 16000, 32
_feature_shapes: dict[tuple[str, int], tuple[int, ...]] = {}


def require_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1. Received {count}.")


def usual_recipe(encoder: Encoder | None) -> str:
    return "recommended" if not encoder else "pretrained" if encoder.features else "waveform"


@dataclass(frozen=True)
class Schedule:
    """How to train, apart from the data and the recipe.

    `steps` takes the place of `epochs`. With neither, the model's usual length holds, or a third
    of it for a `trial`. A recipe's fixed copies multiply the epochs with `per_copy`, and even steps
    with `papers_length`, under which every model counts in epochs. `first_epochs` cuts a run short.
    """

    model: ModelLike = "compact_cnn"
    _: KW_ONLY
    epochs: int | None = None
    steps: int | None = None
    batch_size: int = 32
    seed: int = 0
    per_copy: bool = False
    papers_length: bool = False
    first_epochs: int | None = None
    data_service: str | None = None
    learning_rate: float | None = None
    class_weight: ClassWeight = None
    trial: bool = False
    encoder: Encoder | None = None

    def __post_init__(self) -> None:
        if is_compact(self.model) and self.encoder:
            object.__setattr__(self, "model", "linear_head")
        if isinstance(self.model, str) and (self.model in HEADS) != bool(self.encoder):
            raise ValueError(
                f"With an embedding the model is {' or '.join(HEADS)}, and without one it is "
                f"neither. Received {self.model!r}."
            )
        require_positive(epochs=self.epochs, steps=self.steps, batch_size=self.batch_size)
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"seed must be 0 to {2**31 - 1}. Received {self.seed}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be above 0. Received {self.learning_rate}.")

    @property
    def counts_steps(self) -> bool:
        """Whether the usual length is a number of steps that suits the data, rather than epochs."""
        return is_compact(self.model) or self.model == "linear_head"

    @property
    def num_epochs(self) -> int:
        """Also the number of points on the learning curves."""
        return self.epochs or _EPOCHS // (_TRIALS_PER_RUN if self.trial else 1)


def _compact_steps(clips: int, batch_size: int) -> int:
    """Few clips are seen many times, because each draw of the augmentation is new."""
    steps = max(_FEWEST_STEPS, _STEPS_PER_ROOT * clips**0.5, _FEWEST_PASSES * clips / batch_size)
    return _EPOCHS * round(steps / _EPOCHS)


@dataclass(frozen=True)
class Pipeline:
    """A recipe's layers, divided where the first random one begins."""

    fixed: list[AudioLayer]
    rest: Compose
    plain: list[AudioLayer]
    encoder: Encoder | None = None


def _feature_shape(layers: list[AudioLayer], samples: int) -> tuple[int, ...]:
    features = Compose(layers)
    if (key := (features.describe(), samples)) not in _feature_shapes:
        _feature_shapes[key] = features.compute_output_shape((1, samples))[1:]
    return _feature_shapes[key]


@functools.cache
def _own_source() -> str:
    folders = ("ops", "layers", "data", "recipes", "models", "training")
    return storage.file_fingerprint(
        sorted(path for folder in folders for path in (_PACKAGE / folder).rglob("*.py"))
    )


@dataclass(frozen=True, eq=False)
class Plan:
    """One run. It is scored on the split's `scored_on` part, and `hp` goes to a user's model."""

    split: Split
    recipe: Recipe
    schedule: Schedule = field(default_factory=Schedule)
    scored_on: str = "test"
    hp: Any = None

    def __post_init__(self) -> None:
        training = self.split.train
        if len(learnt := np.unique(training.labels)) < 2:
            remedy = (
                "name the folder that holds the class folders"
                if training.num_classes < 2
                else f"fold {self.split.test_fold} holds the rest. Add speakers or recordings"
            )
            raise ValueError(
                "Training needs at least two classes. Received only "
                f"{training.class_names[learnt[0]]!r}; {remedy}."
            )
        if (encoder := self.schedule.encoder) and training.seconds > encoder.longest_seconds:
            raise ValueError(
                f"The encoder {encoder.title} takes clips of up to {encoder.longest_seconds:g} s. "
                f"Received {training.seconds:g}. Set --seconds, and longer files are cut."
            )

    @property
    def scored(self) -> Corpus:
        return getattr(self.split, self.scored_on)

    @property
    def steps(self) -> int:
        own, clips = self.schedule, len(self.split.train)
        if own.counts_steps and not (own.steps or own.epochs or own.papers_length):
            steps = _compact_steps(clips, own.batch_size) * own.num_epochs // _EPOCHS
        else:
            steps = own.steps or own.num_epochs * math.ceil(clips / own.batch_size)
            if own.papers_length or (own.per_copy and not own.steps):
                steps *= 1 + self.embedded_copies if own.encoder else self.recipe.copies or 1
        return math.ceil(steps * (own.first_epochs or own.num_epochs) / own.num_epochs)

    @property
    def steps_per_epoch(self) -> int:
        """Between two points of the learning curves. The last epoch may be shorter."""
        return math.ceil(self.steps / self.schedule.num_epochs)

    @property
    def clean_steps(self) -> int:
        # Behind an encoder, the clean clips are always among the stored ones.
        return 0 if self.schedule.encoder else self.recipe.last_clean_steps(self.steps)

    @property
    def embedded_copies(self) -> int:
        """How many augmented copies of each training clip go through the encoder."""
        own, training = self.schedule, self.split.train
        if not (own.encoder and any(s.holds(lambda x: x.is_random) for s in self.recipe.stages)):
            return 0
        affordable = _EMBEDDED_SECONDS / (own.encoder.cost * len(training) * training.seconds)
        share = own.num_epochs / _EPOCHS if own.trial else 1
        return self.recipe.copies or math.ceil(
            min(affordable, _MOST_EMBEDDED_COPIES) * min(share, 1)
        )

    @property
    def class_weights(self) -> list[float] | None:
        return class_weights(self.schedule.class_weight, self.split.train)

    def layers(self, banks: bool = True) -> Compose:
        training, recipe = self.split.train, self.recipe
        if encoder := self.schedule.encoder:
            if training.stored_features:
                raise ValueError("An encoder needs audio, and this corpus holds spectrograms.")
            recipe = recipe.for_encoder(encoder.features, encoder.title)
            return recipe.build(training, banks=banks, features=bool(encoder.features))
        if training.stored_features:
            # Spectrograms stored without this setting were made from cropped frames.
            stored = load_recipe({"stages": training.stored_features}).mapped(
                lambda s: {"crop_frames": True} | s.settings if s.name == "spectrogram" else {}
            )
            try:
                recipe = replace(recipe, stages=stored.stages + recipe.stages)
                recipe.build(training, banks=False)
            except ValueError:
                raise ValueError(
                    f"This corpus holds finished Mel spectrograms, and the recipe {recipe.name!r} "
                    "needs audio. Use --recipe none, or layers on Mel spectrograms."
                ) from None
        return recipe.build(training, banks=banks, compact=is_compact(self.schedule.model))

    def pipeline(self, banks: bool = True) -> Pipeline:
        whole = self.layers(banks)
        fixed, rest = whole.divided()
        return Pipeline(list(fixed.layers), rest, whole.without_randomness(), self.schedule.encoder)

    @functools.cached_property
    def outline(self) -> Pipeline:
        """The pipeline without recordings, which is enough for anything but augmenting."""
        return self.pipeline(banks=False)

    def network(self, moments: tuple[Any, Any] = (0.0, 1.0)) -> keras.Model:
        """A new, compiled model, for features of this mean and variance."""
        training, own, plain = self.split.train, self.schedule, self.outline.plain
        shape = (own.encoder.width,) if own.encoder else _feature_shape(plain, training.samples)
        options = {
            "log": all(layer.settings.get("log", True) for layer in plain[-1:]),
            "learning_rate": own.learning_rate,
            "hp": self.hp,
            "multi_label": training.is_multi_label,
        }
        return build_network(own.model, shape, training.num_classes, moments, own.seed, **options)

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        """Equal for two plans only if they give the same score.

        It holds what the recipe and the model turn out to be, rather than what they are called.
        """
        layers, own = self.layers(banks=False), self.schedule
        sources = [source_of(type(layer)) for layer in layers.walk()]
        recipe = [layers.describe(), sources, self.recipe.folder_fingerprints(), self.recipe.copies]
        version = importlib.import_module(_PACKAGE.name).__version__
        return {
            "data": fingerprint([self.split.train.fingerprint, self.scored.fingerprint]),
            "recipe": fingerprint([*recipe, self.clean_steps]),
            "model": f"{model_name(own.model)}-{describe_network(self.network())}",
            "fold": self.split.test_fold,
            "scored_on": self.scored_on,
            "steps": self.steps,
            "batch_size": own.batch_size,
            "class_weights": self.class_weights,
            "seed": own.seed,
            "precision": keras.config.dtype_policy().name,
            "libraries": f"fracaug_tf {version} ({_own_source()}), TensorFlow {tf.__version__}, "
            f"Keras {keras.__version__}",
        } | ({"encoder": [own.encoder.fingerprint, self.embedded_copies]} if own.encoder else {})

    @property
    def key(self) -> str:
        return fingerprint(self.identity)
