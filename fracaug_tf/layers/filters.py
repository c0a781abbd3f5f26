"""Methods that filter the whole clip."""

from typing import Any

from fracaug_tf.layers.core.base import RandomLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.intervals import SMALL_CHUNK
from fracaug_tf.layers.core.recordings import Bank, BankLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.gain import GAIN_DB
from fracaug_tf.layers.settings import SAMPLE_RATE, Number, Span
from fracaug_tf.ops import levels
from fracaug_tf.ops.bands import equalize
from fracaug_tf.ops.filters import convolve
from fracaug_tf.ops.tensors import zero_padding


class FilteringLayer(RandomLayer):
    rules = {"sample_rate": SAMPLE_RATE}
    costly = True
    has_gradient = False
    chunk_values = SMALL_CHUNK

    def __init__(self, sample_rate: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate)


@register("equalizer")
class RandomEqualizer(FilteringLayer):
    """Colours a waveform with a smooth random curve, as another microphone would.

    Args:
        sample_rate: Of the audio, in hertz.
        gain_db: Drawn for each band.
        num_bands: Points of the curve, evenly spaced in mels from 0 to half the sample rate.

    Example:
        >>> fa.RandomEqualizer(8000, gain_db=(-9, 9))(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"gain_db": GAIN_DB, "num_bands": Number(2, 64, whole=True)}

    def __init__(
        self, sample_rate: int, gain_db: Span = (-6.0, 6.0), num_bands: int = 7, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(gain_db=gain_db, num_bands=num_bands)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.num_bands)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        shaped = equalize(batch["audio"], parameters["gain_db"], self.sample_rate)
        return {"audio": zero_padding(shaped, batch["lengths"])}


@register("impulse_response")
class RandomImpulseResponse(FilteringLayer, BankLayer):
    """Convolves a waveform with a random impulse response, keeping its length and level.

    A response's leading silence is skipped, so the direct sound stays in place.

    Args:
        sample_rate: Of the audio, in hertz.
        bank: From `load_bank(folder, sample_rate)`.
        max_seconds: Responses are cut off here.

    Example:
        >>> room = np.random.randn(2000) * np.exp(-np.arange(2000) / 300)
        >>> layer = fa.RandomImpulseResponse(8000, fa.Bank([room], sample_rate=8000))
        >>> layer(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"max_seconds": Number(0.001, 10)}

    def __init__(
        self, sample_rate: int, bank: Bank | None = None, *, max_seconds: float = 4.0, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(max_seconds=max_seconds)
        self.attach(bank)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"recording": draws.below("recording", len(self.recordings))}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, bank = batch["audio"], self.recordings
        size = min(
            int((bank.lengths - bank.onsets).max()), round(self.max_seconds * self.sample_rate)
        )
        wet = convolve(audio, bank.read_from_onset(parameters["recording"], size))
        wet = zero_padding(wet, batch["lengths"])
        return {"audio": wet * levels.level_match(wet, audio)}
