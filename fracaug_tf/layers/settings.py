"""The kinds of setting that a layer declares, each with its legal values.

One declaration gives a setting its validation, its saved form and its tuner knobs.
"""

import difflib
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

Span = float | tuple[float, float]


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
    """One number in `[low, high]`. The tuner tries values within `search`."""

    low: float
    high: float
    search: tuple[float, float] | None = None
    whole: bool = False
    optional: bool = False

    FORM: ClassVar[str] = "one {kind}"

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

    The tuner keeps the two ends on either side of `neutral`, the value that changes nothing.
    """

    neutral: float | None = None

    FORM: ClassVar[str] = "a {kind} or a (low, high) pair"

    def clean(self, value: Any) -> Any:
        if not (isinstance(value, list | tuple | np.ndarray) and len(value) == 2):
            return super().clean(value)
        low, high = (Number.clean(self, math.nan if end is None else end) for end in value)
        if low > high:
            raise ValueError(f"must have its low end first, as in ({high:g}, {low:g})")
        return low, high


@dataclass(frozen=True)
class Choice(Setting):
    options: tuple[Any, ...]

    def clean(self, value: Any) -> Any:
        if value not in self.options:
            raise ValueError(f"must be one of {', '.join(map(repr, self.options))}")
        return self.options[self.options.index(value)]


FLAG = Choice((True, False))
SAMPLE_RATE = Number(1000, 768_000, whole=True)
