"""Trained models: what they carry, and opening them."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers import AudioLayer, Compose
from fracaug_tf.layers.core.shapes import pcm_scale
from fracaug_tf.models.files import open_keras


@keras.saving.register_keras_serializable("fracaug_tf")
class Classifier(keras.Model):
    """A model on waveforms that scales integer PCM, which Keras would only cast to floats."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        def scaled(audio: Any) -> Any:
            if not (hasattr(audio, "dtype") and keras.backend.is_int_dtype(audio.dtype)):
                return audio
            factor, offset = pcm_scale(tf.as_dtype(keras.backend.standardize_dtype(audio.dtype)))
            return keras.ops.cast(audio, "float32") * factor + offset

        return super().call(keras.tree.map_structure(scaled, inputs), training=training, mask=mask)


@keras.saving.register_keras_serializable("fracaug_tf")
class ModelInfo(keras.layers.Layer):
    """The last layer of a trained model. It changes nothing, and carries what its user needs.

    Attributes:
        class_names: In the order of the outputs.
        sample_rate: Of the input waveform.
        segment: False if training was told to keep only the start of each recording.
        multi_label: Whether each class has a probability of its own, so that several can be high.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        sample_rate: int,
        segment: bool | None = None,
        version: int = storage.FORMAT_VERSION,
        multi_label: bool = False,
        **kwargs: Any,
    ) -> None:
        storage.check_version(version, "The model")
        super().__init__(**kwargs | {"dtype": "float32"})
        self.class_names, self.sample_rate, self.segment = tuple(class_names), sample_rate, segment
        self.multi_label = multi_label

    def call(self, inputs: Any) -> Any:
        return inputs

    def get_config(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("name", "sample_rate", "segment", "multi_label")}
        return own | {"class_names": list(self.class_names), "version": storage.FORMAT_VERSION}


def assemble(corpus: Corpus, features: list[AudioLayer], network: list[keras.Layer]) -> keras.Model:
    """Waveform in, probabilities out, with no random layer and no optimiser state."""
    x = inputs = keras.Input((corpus.samples,), name="audio")
    info = ModelInfo(
        corpus.class_names,
        corpus.sample_rate,
        corpus.segment,
        multi_label=corpus.is_multi_label,
        name="info",
    )
    for layer in (Compose(features, name="features"), *network, info):
        x = layer(x)
    return Classifier(inputs, x, name="classifier")


def load_model(model: keras.Model | storage.PathLike) -> keras.Model:
    """Opens a `.keras` file, or a result folder's, without running code from it."""
    if isinstance(model, keras.Model):
        return model
    loaded = open_keras(model)
    # `train` once stored a plain model, which takes PCM unscaled.
    if isinstance(loaded.layers[-1], ModelInfo) and not isinstance(loaded, Classifier):
        return Classifier(loaded.input, loaded.output, name=loaded.name)
    return loaded


def model_info(model: keras.Model) -> ModelInfo:
    """The class names and sample rate of a model that `train` made."""
    if not isinstance(model.layers[-1], ModelInfo):
        raise ValueError("The model carries no class names. Use one that fracaug train wrote.")
    return model.layers[-1]
