"""Methods that filter the whole clip."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.intervals import SMALL_CHUNK
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.gain import GAIN_DB
from fracaug_tf.layers.settings import SAMPLE_RATE, Choice, Number, Range, Span, ends
from fracaug_tf.ops import filter_designs as designs
from fracaug_tf.ops.bands import equalize
from fracaug_tf.ops.recursive import Section, filter_through
from fracaug_tf.ops.tensors import zero_padding

# Recursive filters cost much for each call, but beyond this they wait for fresh pages of memory.
RECURSIVE_CHUNK = 2**21
_LOWEST_HEARD_HZ = 20.0
_BOTH_EDGES, _CENTRE = ("low_hz", "high_hz"), ("frequency_hz",)
_TELEPHONE_HZ = math.sqrt(300 * 3400)


class _Kind(NamedTuple):
    """A design, the drawn frequencies that it takes, and its usual settings."""

    design: Callable[..., list[Section]]
    corners: tuple[str, ...]
    frequency_hz: Span
    q: Span | None = None
    order: int | None = None


_KINDS = {
    "low_pass": _Kind(designs.low_pass, ("high_hz",), (1000, 7500), order=4),
    "high_pass": _Kind(designs.high_pass, ("low_hz",), (30, 800), order=4),
    "band_pass": _Kind(designs.band_pass, _BOTH_EDGES, (400, 3000), (0.3, 1.0), 2),
    "telephone": _Kind(designs.band_pass, _BOTH_EDGES, _TELEPHONE_HZ, _TELEPHONE_HZ / 3100, 6),
    "low_shelf": _Kind(designs.low_shelf, _CENTRE, (50, 1000), (0.4, 1.0)),
    "high_shelf": _Kind(designs.high_shelf, _CENTRE, (1000, 7500), (0.4, 1.0)),
    "peak": _Kind(designs.peak, _CENTRE, (100, 7500), (0.5, 4.0)),
}


class FilteringLayer(RandomLayer):
    follows = Follows.NOTHING
    rules = {"sample_rate": SAMPLE_RATE}
    costly = True
    has_gradient = False
    chunk_values: int | None = SMALL_CHUNK

    def __init__(self, sample_rate: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate)

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        raise NotImplementedError

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return {"audio": zero_padding(self.filtered(batch, parameters), batch["lengths"])}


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

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        return equalize(batch["audio"], parameters["gain_db"], self.sample_rate)


@register("filter")
class RandomFilter(FilteringLayer):
    """Runs a waveform through a Butterworth, shelf or peak filter, as `scipy.signal.sosfilt` would.

    Args:
        sample_rate: Of the audio, in hertz.
        kind: `"low_pass"`, `"high_pass"`, `"band_pass"`, `"low_shelf"`, `"high_shelf"`, `"peak"`,
            or `"telephone"`, a band-pass from 300 to 3,400 Hz. The other defaults suit the kind.
        frequency_hz: The cut-off, or the geometric centre. Every octave is as likely.
        gain_db: Of a shelf or peak; (-12, 12) by default.
        q: The centre over the width of a band or peak, or the steepness of a shelf.
        order: Of a pass filter. Each adds 6 dB per octave to its slopes.

    Example:
        >>> layer = fa.RandomFilter(16000, "high_pass", frequency_hz=(50, 400))
        >>> layer(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {
        "kind": Choice(tuple(_KINDS)),
        "frequency_hz": Range(5, 384_000),
        "gain_db": Range(-60, 60, search=(-18, 18), neutral=0.0, optional=True),
        "q": Range(0.05, 30, optional=True),
        "order": Number(1, 8, whole=True, optional=True),
    }
    chunk_values = RECURSIVE_CHUNK
    has_degrees = True

    def __init__(
        self,
        sample_rate: int,
        kind: str = "low_pass",
        frequency_hz: Span | None = None,
        *,
        gain_db: Span | None = None,
        q: Span | None = None,
        order: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(kind=kind)
        *_, usual_hz, usual_q, usual_order = _KINDS[self.kind]
        if frequency_hz is None:
            frequency_hz = tuple(min(hz, 0.45 * self.sample_rate) for hz in ends(usual_hz))  # type: ignore[assignment]
        usual = {"gain_db": None if usual_order else (-12, 12), "q": usual_q, "order": usual_order}
        for name, value in {"gain_db": gain_db, "q": q, "order": order}.items():
            if value is not None and usual[name] is None:
                raise self.error(f"a {self.kind} filter has no {name}. Received {value!r}.")
            self.configure(**{name: usual[name] if value is None else value})
        self.configure(frequency_hz=frequency_hz)
        if ends(self.frequency_hz)[1] >= self.sample_rate / 2:
            raise self.error(
                f"frequency_hz must be under half the sample rate, {self.sample_rate / 2:g}. "
                f"Received {frequency_hz!r}."
            )

    def search_bounds(self, name: str) -> tuple[float, float] | None:
        if name != "frequency_hz":
            return super().search_bounds(name)
        low, high = ends(self.frequency_hz)
        return max(low / 2, 5), min(2 * high, 0.45 * self.sample_rate)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        hz = draws.log_uniform("frequency_hz", self.frequency_hz)
        drawn = self.drawn(draws, "gain_db", "q")
        if not self.order:
            return drawn | {"frequency_hz": hz}
        low = high = hz
        if self.q:
            half = 1 / (2 * drawn["q"])
            low, high = (hz * (tf.sqrt(1 + half**2) + side * half) for side in (-1, 1))
        # A weaker filter's cut-offs lie further out.
        top = self.sample_rate / 2
        high = top * tf.exp(draws.times_strength(tf.math.log(high / top)))
        edges = {
            "low_hz": tf.maximum(draws.times_strength(low), tf.minimum(low, _LOWEST_HEARD_HZ)),
            "high_hz": high,
        }
        return {name: edges[name] for name in _KINDS[self.kind].corners}

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        own = {name: tf.cast(value, tf.float64) for name, value in parameters.items()}
        design, names, *_ = _KINDS[self.kind]
        corners = [designs.corner(own[name], self.sample_rate) for name in names]
        shape = [self.order] if self.order else [own["q"], own["gain_db"]]
        return filter_through(batch["audio"], design(*corners, *shape), self._ringing_samples())

    def _ringing_samples(self) -> float:
        """Twelve time constants of the slowest pole that the settings allow, or more."""
        low, high = ends(self.frequency_hz)
        low = min(low, _LOWEST_HEARD_HZ) if "low_hz" in _KINDS[self.kind].corners else low
        q = ends(self.q or 1)
        sharpness = max(q[1], 1 / q[0]) * (
            self.order or 10 ** (max(map(abs, ends(self.gain_db))) / 40)
        )
        return 12 * sharpness * self.sample_rate / (math.pi * min(low, self.sample_rate / 2 - high))
