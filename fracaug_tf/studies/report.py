"""What a comparison found: each recipe's scores against no augmentation, as a table and files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.studies import statistics
from fracaug_tf.studies.statistics import Estimate

BASELINE = "none"
PRECISION = "mean_average_precision"
RUN_COLUMNS = ("model", "features", "recipe", "fold", "seed", "steps", "accuracy", "weighted_f1")


@dataclass(frozen=True)
class RecipeScore:
    """One recipe's means. `gain` is its paired difference from no augmentation.

    That is in accuracy, or where clips have several labels, in mean average precision.
    """

    accuracy: Estimate
    weighted_f1: Estimate
    gain: Estimate
    p_value: float
    class_gains: list[float | None]
    mean_average_precision: Estimate | None = None

    @property
    def verdict(self) -> str:
        if self.gain.margin is None:
            return "too few runs to tell"
        if self.p_value >= 0.05:
            return "within noise"
        return "helps" if self.gain.mean > 0 else "hurts"


@dataclass(frozen=True)
class Comparison:
    """`scores` by recipe name, and every run. Printing it gives a table."""

    scores: dict[str, RecipeScore]
    runs: list[dict[str, Any]]
    class_names: tuple[str, ...]

    def rows(self) -> list[tuple[str, ...]]:
        """Each recipe's name, accuracy, weighted F1, gain, p-value and verdict, as text."""
        rows: list[tuple[str, ...]] = []
        for name, score in self.scores.items():
            test = _points(score.gain, "+"), f"{score.p_value:.3f}", score.verdict
            means = (
                _points(score.mean_average_precision or score.accuracy),
                _points(score.weighted_f1),
            )
            rows.append((name, *means, *(("", "", "") if name == BASELINE else test)))
        return rows

    def __str__(self) -> str:
        main = "mAP %" if PRECISION in self.runs[0] else "accuracy %"
        header = ("recipe", main, "weighted F1 %", "gain", "p (Holm)", "verdict")
        rows = [header, *self.rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        folds = len({run["fold"] for run in self.runs})
        over = f"{folds} folds" if folds > 1 else "seeds alone, so they hold for this one fold"
        return "\n".join([*table, f"± gives 95% intervals over {over}."])


def _points(value: Estimate, sign: str = "") -> str:
    margin = "" if value.margin is None else f" ± {100 * value.margin:.1f}"
    return f"{100 * value.mean:{sign}.1f}{margin}"


def summarise(runs: list[dict[str, Any]], class_names: Sequence[str]) -> Comparison:
    """Needs every recipe, `none` among them, on the same folds and seeds.

    A run's `test_share` is its test clips per training clip. Without it, the folds are taken to
    be all that there are.
    """
    names, folds, seeds = (
        list(dict.fromkeys(r[key] for r in runs)) for key in ("recipe", "fold", "seed")
    )
    by_key = {(run["recipe"], run["fold"], run["seed"]): run for run in runs}

    shares = [run.get("test_share", 1 / max(len(folds) - 1, 1)) for run in runs]
    share = float(np.mean(shares)) if len(folds) > 1 else 0.0
    step = float(np.mean([1 / np.sum(run.get("confusion", np.inf)) for run in runs]))

    def grid(name: str, metric: str) -> np.ndarray:
        return np.array([[by_key[name, fold, seed][metric] for seed in seeds] for fold in folds])

    main = PRECISION if PRECISION in runs[0] else "accuracy"

    def sample(name: str, metric: str = main) -> np.ndarray:
        return statistics.independent_values(grid(name, metric))

    def class_gains(name: str) -> list[float | None]:
        if not class_names:
            return []
        own, base = (grid(recipe, "confusion").sum(axis=(0, 1)) for recipe in (name, BASELINE))
        pairs = zip(np.diag(own - base), own.sum(axis=1), strict=True)
        return [float(gained / clips) if clips else None for gained, clips in pairs]

    gains = {name: sample(name) - sample(BASELINE) for name in names}
    tested = [name for name in names if name != BASELINE]
    corrected = statistics.holm(
        [statistics.paired_p_value(gains[name], share, step) for name in tested]
    )
    p_values = dict(zip(tested, corrected, strict=True))
    scores = {
        name: RecipeScore(
            statistics.estimate(sample(name, "accuracy"), share, step),
            statistics.estimate(sample(name, "weighted_f1"), share, step),
            statistics.estimate(gains[name], share, step),
            p_values.get(name, 1.0),
            class_gains(name),
            statistics.estimate(sample(name), share, step) if main == PRECISION else None,
        )
        for name in names
    }
    return Comparison(scores, runs, tuple(class_names))


def write_report(result: Comparison, ids: list[str], out: Path) -> None:
    tested = {name: score for name, score in result.scores.items() if name != BASELINE}
    gains = {name: score.class_gains for name, score in tested.items()}
    columns = [name for name in (*RUN_COLUMNS, PRECISION) if name in result.runs[0]]
    storage.write_csv(out / "runs.csv", columns, result.runs)
    per_class = (
        {"class": label, "recipe": name, "recall_gain": gain}
        for name in gains
        for label, gain in zip(result.class_names, gains[name], strict=True)
    )
    storage.write_csv(out / "classes.csv", ("recipe", "class", "recall_gain"), per_class)
    figure = plots.comparison({n: s.gain for n, s in tested.items()}, gains, result.class_names)
    plots.save(figure, out / "comparison.png")
    scores = {name: asdict(s) | {"verdict": s.verdict} for name, s in result.scores.items()}
    content = {"scores": scores, "class_names": result.class_names, "ids": ids}
    storage.write_json(out / "comparison.json", content)
