"""What training needs to know of an encoder."""

from typing import Any

import keras


class Encoder(keras.layers.Layer):
    """Maps a batch of clips to a row of `width` numbers each. It is never trained."""

    sample_rate: int
    width: int
    # The settings of the log-Mel that it takes. None: it takes waveforms.
    features: dict[str, Any] | None = None
    longest_seconds = float("inf")
    # Its work for a second of audio, where whisper-tiny's is 1.
    cost = 1.0
    # What the user called it, and a hash of its weights.
    title, fingerprint = "", ""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "encoder"} | kwargs | {"dtype": "float32", "trainable": False})
        self.built = True

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.width
