"""Cross-validates recipes against no augmentation."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import as_corpus
from fracaug_tf.experiments import statistics
from fracaug_tf.experiments.networks import ModelLike, model_name
from fracaug_tf.experiments.runs import Runs
from fracaug_tf.experiments.statistics import Estimate
from fracaug_tf.experiments.trainer import Schedule, Trainer, require_positive
from fracaug_tf.recipes import Recipe, RecipeLike, Stage, load_recipe

BASELINE = "none"
RUN_COLUMNS = ("model", "features", "recipe", "fold", "seed", "steps", "accuracy", "weighted_f1")


@dataclass(frozen=True)
class RecipeScore:
    """One recipe's means. `gain` is its paired difference in accuracy from no augmentation."""

    accuracy: Estimate
    weighted_f1: Estimate
    gain: Estimate
    p_value: float
    class_gains: list[float | None]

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
            means = _points(score.accuracy), _points(score.weighted_f1)
            rows.append((name, *means, *(("", "", "") if name == BASELINE else test)))
        return rows

    def __str__(self) -> str:
        header = ("recipe", "accuracy %", "weighted F1 %", "gain", "p (Holm)", "verdict")
        rows = [header, *self.rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        folds = len({run["fold"] for run in self.runs})
        over = f"{folds} folds" if folds > 1 else "seeds alone, so they hold for this one fold"
        return "\n".join([*table, f"± gives 95% intervals over {over}."])


def _points(value: Estimate, sign: str = "") -> str:
    margin = "" if value.margin is None else f" ± {100 * value.margin:.1f}"
    return f"{100 * value.mean:{sign}.1f}{margin}"


def summarise(runs: list[dict[str, Any]], class_names: Sequence[str]) -> Comparison:
    """Needs every recipe, `none` among them, on the same folds and seeds."""
    names, folds, seeds = (
        list(dict.fromkeys(r[key] for r in runs)) for key in ("recipe", "fold", "seed")
    )
    by_key = {(run["recipe"], run["fold"], run["seed"]): run for run in runs}

    def grid(name: str, metric: str) -> np.ndarray:
        return np.array([[by_key[name, fold, seed][metric] for seed in seeds] for fold in folds])

    def sample(name: str, metric: str = "accuracy") -> np.ndarray:
        return statistics.independent_values(grid(name, metric))

    def class_gains(name: str) -> list[float | None]:
        if not class_names:
            return []
        own, base = (grid(recipe, "confusion").sum(axis=(0, 1)) for recipe in (name, BASELINE))
        pairs = zip(np.diag(own - base), own.sum(axis=1), strict=True)
        return [float(gained / clips) if clips else None for gained, clips in pairs]

    gains = {name: sample(name) - sample(BASELINE) for name in names}
    tested = [name for name in names if name != BASELINE]
    corrected = statistics.holm([statistics.paired_p_value(gains[name]) for name in tested])
    p_values = dict(zip(tested, corrected, strict=True))
    scores = {
        name: RecipeScore(
            statistics.estimate(sample(name)),
            statistics.estimate(sample(name, "weighted_f1")),
            statistics.estimate(gains[name]),
            p_values.get(name, 1.0),
            class_gains(name),
        )
        for name in names
    }
    return Comparison(scores, runs, tuple(class_names))


def _named_recipes(recipes: Sequence[RecipeLike] | Mapping[str, RecipeLike]) -> dict[str, Recipe]:
    if isinstance(recipes, Mapping):
        return {name: load_recipe(recipe) for name, recipe in recipes.items()}
    named: dict[str, Recipe] = {}
    for given in [recipes] if isinstance(recipes, str) else recipes:
        recipe = load_recipe(given)
        # Files in different folders often share a name.
        name = recipe.name if named.get(recipe.name, recipe) == recipe else str(given)
        named[name] = recipe
    return named


def clip_settings(recipes: Collection[Recipe]) -> tuple[int | None, float | None]:
    """The sample rate and the seconds, each from the first recipe that states it."""
    rate = next((recipe.sample_rate for recipe in recipes if recipe.sample_rate), None)
    return rate, next((recipe.seconds for recipe in recipes if recipe.seconds), None)


def _with_baseline(named: dict[str, Recipe], trainer: Trainer, split: Any) -> dict[str, Recipe]:
    """Puts no augmentation first, on the features that the other recipes use."""
    if BASELINE in named and any(
        s.holds(lambda layer: layer.is_random) for s in named[BASELINE].stages
    ):
        raise ValueError(f"The name {BASELINE!r} is kept for no augmentation. Rename that recipe.")
    others = {name: recipe for name, recipe in named.items() if name != BASELINE}
    if not others:
        raise ValueError("Name at least one recipe to compare with no augmentation.")

    def plain(recipe: Recipe) -> list[Stage]:
        layers = trainer.pipeline(recipe, split, banks=False).plain
        return list(map(Stage.from_layer, layers))

    features = {name: plain(recipe) for name, recipe in others.items()}
    first, *rest = features
    if differing := [name for name in rest if features[name] != features[first]]:
        raise ValueError(
            f"The recipes {first!r} and {differing[0]!r} compute different features, so a gain "
            "could not be put down to augmentation. Give them the same, or compare them apart."
        )
    usual = load_recipe(BASELINE)
    baseline = (
        usual if plain(usual) == features[first] else replace(usual, stages=tuple(features[first]))
    )
    return {BASELINE: baseline} | others


def compare(
    data: Corpus | storage.PathLike | None = None,
    recipes: Sequence[RecipeLike] | Mapping[str, RecipeLike] = ("fractional",),
    *,
    model: ModelLike = "paper_cnn",
    epochs: int = 30,
    steps: int | None = None,
    equal: str = "steps",
    folds: Sequence[str | int] | None = None,
    seeds: int = 1,
    seed: int = 0,
    batch_size: int = 32,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Trains every recipe, and no augmentation, on the same folds and seeds.

    Args:
        data: A corpus or its path; the built-in set by default.
        recipes: Presets, files, `Recipe`s or layers; or a dict of them by name.
        epochs: Over the original clips; `steps` overrides it.
        equal: `"steps"` trains all alike. `"epochs"` is the paper's protocol, in which a recipe
            with `copies` trains that many times longer.
        folds: Those to test on; all by default.
        seeds: Runs per fold, with seeds counted from `seed`.
        out: A folder for the report and for every finished run, which a later call reuses.
        overwrite: Replaces a report even if the new one lacks some of its runs.
    """
    if equal not in ("steps", "epochs"):
        raise ValueError(f"equal must be 'steps' or 'epochs'. Received {equal!r}.")
    require_positive(seeds=seeds)
    schedule, named = Schedule(model, epochs, steps, batch_size, seed), _named_recipes(recipes)
    if out is not None:
        storage.check_free(out := Path(out), "compare")
    corpus = as_corpus(data, *clip_settings(named.values()))
    splits = [
        corpus.split(fold, validation=False) for fold in dict.fromkeys(folds or corpus.test_folds)
    ]
    trainer = Trainer(corpus)
    named = _with_baseline(named, trainer, splits[0])
    # Building each recipe shows a missing donor or folder before any training; none is kept.
    for recipe in named.values():
        plain = trainer.pipeline(recipe, splits[0]).plain
    features = "log_mel" if plain[-1].log else "mel"

    jobs = []
    for split, own_seed, name in itertools.product(
        splits, range(seed, seed + seeds), reversed(named)
    ):
        total = schedule.total_steps(len(split.train))
        total *= (named[name].copies or 1) if equal == "epochs" else 1
        jobs.append((name, split, replace(schedule, steps=total, seed=own_seed)))
    if out is not None:
        planned = [
            storage.fingerprint(
                [
                    [corpus.fingerprint, named[name].fingerprint(), model_name(model)],
                    [split.test_fold, own.steps, own.seed, batch_size],
                ]
            )
            for name, split, own in jobs
        ]
        report = out / "comparison.json"
        if (
            report.exists()
            and not overwrite
            and set(storage.read_json(report)["ids"]) - set(planned)
        ):
            raise storage.refuse_overwrite(out, "a comparison with runs that this one lacks")
        storage.claim(out, "compare")

    stored, runs = Runs(trainer, out and out / "runs"), []
    for name, split, own in jobs:
        title = f"{name}, fold {split.test_fold}, seed {own.seed}"
        run = stored.score(named[name], split, own, on="test", description=title)
        labels = {"model": model_name(model), "features": features, "recipe": name}
        runs.append({key: run[key] for key in (*RUN_COLUMNS[3:], "confusion")} | labels)
    runs.sort(key=lambda run: list(named).index(run["recipe"]))
    result = summarise(runs, corpus.class_names)
    if out is not None:
        _store(result, planned, out)
    return result


def _store(result: Comparison, ids: list[str], out: Path) -> None:
    tested = {name: score for name, score in result.scores.items() if name != BASELINE}
    gains = {name: score.class_gains for name, score in tested.items()}
    storage.write_csv(out / "runs.csv", RUN_COLUMNS, result.runs)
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
