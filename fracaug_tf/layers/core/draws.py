"""Turns one seed into every example's own random parameters."""

import math
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.layers.settings import Number, Span, ends
from fracaug_tf.ops import hashing
from fracaug_tf.ops.tensors import Size, as_float, per_example


def seed_pair(seed: Any) -> tf.Tensor:
    """A whole number or a pair of them, as the `(2,)` int64 tensor that the layers take."""
    if not tf.is_tensor(seed):
        seed = np.asarray(seed)
        if seed.dtype.kind in "iu" and seed.shape in ((), (2,)):
            return tf.constant(seed if seed.ndim else [seed, 0], tf.int64)
    elif seed.dtype.is_integer and seed.shape.rank in (0, 1) and seed.shape[:1] != [1]:
        seed = seed if seed.dtype == tf.int64 else tf.cast(seed, tf.int64)
        if seed.shape.rank == 0:
            return tf.stack([seed, 0])
        if seed.shape.is_compatible_with([2]):
            return seed
    raise ValueError(f"seed must be a whole number or a pair of them. Received {seed!r}.")


@dataclass(frozen=True)
class Draws:
    """The random streams of a batch, one per example.

    `copies` numbers the copies of one clip in an offline set, and is 0 otherwise. `log`, when
    present, collects what was drawn under each layer's `path`. Under a `strength`, what is drawn in
    the name of one of the layer's `rules` comes out weakened as that rule says.
    """

    keys: tf.Tensor
    copies: tf.Tensor
    log: dict[str, tf.Tensor] | None = None
    path: str = ""
    strength: tf.Tensor | None = None
    rules: dict[str, Number] = field(default_factory=dict)
    _own_strengths: dict[int, tf.Tensor] = field(default_factory=dict)

    @classmethod
    def from_seed(
        cls, seeds: tf.Tensor, ids: tf.Tensor, copies: tf.Tensor, record: bool = False
    ) -> Draws:
        """`seeds` is `(batch, 2)`; `ids` tells apart the examples that share one."""
        seeds = tf.bitcast(seeds, tf.uint64)
        keys = hashing.mix(hashing.mix(hashing.mix(seeds[:, 0], 0), seeds[:, 1]), ids)
        return cls(keys, copies, {} if record else None)

    def with_strengths(self, strengths: tf.Tensor, owners: list[int]) -> Draws:
        """`strengths` holds a column for the call, and then one for each of `owners`."""
        first, *own = tf.unstack(strengths, axis=1)
        return replace(self, strength=first, _own_strengths=dict(zip(owners, own, strict=True)))

    def under(self, owner: int, rules: dict[str, Number]) -> Draws:
        own = self._own_strengths.get(owner)
        return replace(
            self, strength=self.strength if own is None else self.strength * own, rules=rules
        )

    def weakened(self, name: str, values: tf.Tensor) -> tf.Tensor:
        if self.strength is None or name not in self.rules:
            return values
        return self.rules[name].weakened(values, per_example(self.strength, values))

    def times_strength(self, values: tf.Tensor) -> tf.Tensor:
        if self.strength is None:
            return values
        scaled = tf.cast(values, tf.float64) * per_example(
            tf.cast(self.strength, tf.float64), values
        )
        return tf.cast(scaled, values.dtype)

    def child(self, name: str, among: int = 1) -> Draws:
        """Separate streams for a composer's child, one of `among` that `choice` picks from."""
        return replace(
            self, keys=self._named(name), copies=self.copies // among, path=f"{self.path}{name}."
        )

    def apart(self, name: str) -> Draws:
        return replace(self, keys=self._named(name))

    def record(self, values: dict[str, tf.Tensor]) -> None:
        if self.log is not None:
            self.log.update({self.path + name: value for name, value in values.items()})

    def uniform(self, name: str, span: Span = (0.0, 1.0), count: Size | None = None) -> tf.Tensor:
        """`(batch,)` values in `span`, or `(batch, count)`."""
        low, high = ends(span)
        return self.weakened(name, low + (high - low) * self._fraction(name, count))

    def log_uniform(self, name: str, span: Span) -> tf.Tensor:
        """`(batch,)` values in `span`, with every octave as likely."""
        low, high = ends(span)
        return self.weakened(name, low * tf.exp(math.log(high / low) * self._fraction(name, None)))

    def integer(self, name: str, span: Span) -> tf.Tensor:
        """`(batch,)` whole numbers in `span`, both ends included."""
        low, high = ends(span)
        return int(low) + self.below(name, int(high - low) + 1)

    def below(self, name: str, limit: Any, count: Size | None = None) -> tf.Tensor:
        """Whole numbers from 0 up to, but not including, `limit`."""
        fraction = tf.cast(self._fraction(name, count), tf.float64)
        return tf.cast(fraction * tf.cast(limit, tf.float64), tf.int32)

    def key(self, name: str) -> tf.Tensor:
        """A `(batch,)` key from which an op makes as many values as it needs."""
        return tf.bitcast(self._bits(name, None), tf.int64)

    def beta(self, name: str, concentration: float) -> tf.Tensor:
        """`(batch,)` values of a symmetric Beta distribution, from a table of its quantiles."""
        from scipy.special import betaincinv

        points = 4096
        table = betaincinv(concentration, concentration, (np.arange(points) + 0.5) / points)
        return tf.gather(as_float(table), self.below(name, points))

    def choice(self, name: str, options: int) -> tf.Tensor:
        """One of `options` per example. A clip's copies take them without replacement."""
        bits = hashing.mix(self._named(name)[:, None], tf.range(options))
        order = tf.argsort(hashing.to_uniform(bits), stable=True)
        return tf.gather(order, self.copies % options, batch_dims=1)

    def _fraction(self, name: str, count: Size | None) -> tf.Tensor:
        return hashing.to_uniform(self._bits(name, count))

    def _named(self, name: str) -> tf.Tensor:
        return hashing.mix(self.keys, np.int64(zlib.crc32(name.encode())))

    def _bits(self, name: str, count: Size | None) -> tf.Tensor:
        keys = hashing.mix(self._named(name), self.copies)
        return keys if count is None else hashing.mix(keys[:, None], tf.range(count))
