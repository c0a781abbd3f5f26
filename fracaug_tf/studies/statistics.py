"""Confidence intervals and paired tests for cross-validated scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    """A mean and the half-width of its 95% interval, which one value alone does not have."""

    mean: float
    margin: float | None


def independent_values(scores: np.ndarray) -> np.ndarray:
    """Of `(folds, seeds)` scores, the values to treat as a sample.

    Seeds share a fold's test clips, so they are averaged first. With one fold only the seeds
    vary, and the result says nothing about other clips.
    """
    return scores.mean(axis=1) if len(scores) > 1 else scores[0]


def _standard_error(values: np.ndarray, test_share: float, step: float) -> float:
    """Folds share training clips, so their spread understates the error (Nadeau and Bengio, 2003).

    Scores that move in units of `step` are never surer than their rounding.
    """
    variance = max(float(values.var(ddof=1)), step**2 / 12)
    return math.sqrt(variance * (1 / len(values) + test_share))


def estimate(values: np.ndarray, test_share: float = 0.0, step: float = 0.0) -> Estimate:
    """`test_share` is the number of test clips per training clip, or 0 if no fold varies."""
    if len(values) < 2:
        return Estimate(float(values.mean()), None)
    margin = stats.t.ppf(0.975, len(values) - 1) * _standard_error(values, test_share, step)
    return Estimate(float(values.mean()), float(margin))


def paired_p_value(differences: np.ndarray, test_share: float = 0.0, step: float = 0.0) -> float:
    """Of a two-sided t test, with the arguments of `estimate`."""
    if len(differences) < 2 or abs(differences.mean()) < 1e-12:
        return 1.0
    error = max(_standard_error(differences, test_share, step), 1e-300)
    return float(2 * stats.t.sf(abs(differences.mean()) / error, len(differences) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1.0)[np.argsort(order)].tolist()
