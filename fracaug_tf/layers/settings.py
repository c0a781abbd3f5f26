"""The kinds of setting that a layer declares, each with its legal values.

One declaration gives a setting its validation, its saved form, its tuner knobs and its strength.
"""

import difflib
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

Span = float | tuple[float, float]

_FAINTEST = 1e-5


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    known = sorted(known)
    close = difflib.get_close_matches(str(word), known, n=1, cutoff=0.5)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def ends(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (span, span)


class Setting:
    def clean(self, value: Any) -> Any:
        """Returns `value` in its usual form, or raises a `ValueError` that states the rule."""
        raise NotImplementedError


@dataclass(frozen=True)
class Number(Setting):
    """One number in `[low, high]`. The tuner tries values within `search`.

    A strength under 1 moves what is drawn towards `neutral`, the value that changes nothing. Where
    there is no such value, `weaker(value, strength)` says what it becomes.
    """

    low: float
    high: float
    search: tuple[float, float] | None = None
    whole: bool = False
    optional: bool = False
    neutral: float | None = None
    weaker: Callable[[Any, Any], Any] | None = None

    FORM: ClassVar[str] = "one {kind}"

    @property
    def can_weaken(self) -> bool:
        return self.neutral is not None or self.weaker is not None

    def weakened(self, value: Any, strength: Any) -> Any:
        if self.weaker:
            return self.weaker(value, tf.maximum(strength, _FAINTEST))
        return value if self.neutral is None else value + (1 - strength) * (self.neutral - value)

    def clean(self, value: Any) -> Any:
        if value is None and self.optional:
            return None
        if not (
            isinstance(value, numbers.Real)
            and not isinstance(value, bool)
            and math.isfinite(value)
            and self.low <= float(value) <= self.high
            and not (self.whole and float(value) % 1)
        ):
            form = self.FORM.format(kind="whole number" if self.whole else "number")
            raise ValueError(f"must be {form} from {self.low} to {self.high}")
        return int(float(value)) if self.whole else float(value)


@dataclass(frozen=True)
class Range(Number):
    """A fixed number, or a `(low, high)` pair to draw from uniformly.

    The tuner keeps the two ends on either side of `neutral`.
    """

    FORM: ClassVar[str] = "a {kind} or a (low, high) pair"

    def clean(self, value: Any) -> Any:
        if not (isinstance(value, list | tuple | np.ndarray) and len(value) == 2):
            return super().clean(value)
        low, high = (Number.clean(self, math.nan if end is None else end) for end in value)
        if low > high:
            raise ValueError(f"must have its low end first, as in ({high:g}, {low:g})")
        return low, high


@dataclass(frozen=True)
class Strength(Number):
    """A number, or a schedule: strengths by step, with straight lines between."""

    FORM: ClassVar[str] = "a schedule such as {{0: 0.2, 1000: 1}}, or one {kind},"

    def clean(self, value: Any) -> Any:
        points = list(value.items()) if isinstance(value, Mapping) else value
        if not (isinstance(points, list | tuple) and np.ndim(points) == 2):
            return super().clean(value)
        steps = Number(0, 2**31, whole=True)
        return tuple(sorted({steps.clean(n): Number.clean(self, x) for n, x in points}.items()))

    @staticmethod
    def at(schedule: Any, step: Any) -> tf.Tensor:
        step, value = tf.cast(step, tf.float64), tf.constant(schedule[0][1], tf.float64)
        for (start, first), (end, last) in itertools.pairwise(schedule):
            done = tf.minimum((step - start) / (end - start), 1.0)
            value = tf.where(step >= start, first * (1 - done) + last * done, value)
        return tf.cast(value, tf.float32)


def fading(db: Any, strength: Any) -> Any:
    """A ratio in decibels to something whose amplitude the strength multiplies."""
    return db - tf.math.log(strength) * (20 / math.log(10))


@dataclass(frozen=True)
class Choice(Setting):
    options: tuple[Any, ...]

    def clean(self, value: Any) -> Any:
        if value not in self.options:
            raise ValueError(f"must be one of {', '.join(map(repr, self.options))}")
        return self.options[self.options.index(value)]


FLAG = Choice((True, False))
SAMPLE_RATE = Number(1000, 768_000, whole=True)
