"""Confidence intervals and paired tests for cross-validated scores."""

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


def estimate(values: np.ndarray) -> Estimate:
    if len(values) < 2:
        return Estimate(float(values.mean()), None)
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return Estimate(float(values.mean()), float(margin))


def paired_p_value(differences: np.ndarray) -> float:
    """Of a two-sided t test. Differences that do not vary are no evidence."""
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return 1.0
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1.0)[np.argsort(order)].tolist()
