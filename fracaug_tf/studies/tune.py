"""Searches a recipe's ranges with keras-tuner.

The oracle is seeded and its own files are thrown away. What lasts is each finished run, stored
under all that decides it, so a resumed search replays instantly and a changed one cannot match.
"""

import math
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_tuner
import tensorflow as tf
from keras_tuner.engine.base_tuner import BaseTuner

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers.settings import suggestion
from fracaug_tf.models.building import ModelLike
from fracaug_tf.recipes import Recipe, RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for
from fracaug_tf.studies.hypermodel import HyperModel
from fracaug_tf.studies.search_space import Space, with_values
from fracaug_tf.studies.store import scores_of
from fracaug_tf.training import review
from fracaug_tf.training.plan import require_positive

METHODS = ("random", "bayesian", "hyperband", "grid")
_OBJECTIVE = keras_tuner.Objective("val_accuracy", "max")
# A trial's values reach the chief, and its message does not.
_FAILURE = "tuner/failure"


class _Tuner(BaseTuner):
    def __init__(self, oracle: Any, hypermodel: HyperModel, out: Path | None, scratch: str) -> None:
        super().__init__(oracle, directory=scratch)
        self.space, self.out = hypermodel, out

    def score(self, recipe: Recipe, hp: Any, epochs: int | None, description: str) -> float:
        plan = self.space.plan(recipe, hp, epochs)
        return scores_of(plan, self.space.batches, self.out, description)["accuracy"]

    def run_trial(self, trial: Any) -> dict[str, float]:
        hp, space = trial.hyperparameters, self.space
        hp.values.pop(_FAILURE, None)
        try:
            recipe = with_values(space.start, space.knobs, space.values(hp))
            title = f"Trial {int(trial.trial_id) + 1}"
            return {_OBJECTIVE.name: self.score(recipe, hp, hp.values.get("tuner/epochs"), title)}
        except (ValueError, tf.errors.OpError) as cause:
            hp.values[_FAILURE] = str(cause).strip()
            return {_OBJECTIVE.name: 0.0}
        except Exception as cause:
            # keras-tuner would go on past anything else, even a full disk.
            raise keras_tuner.errors.FatalError from cause

    def on_trial_end(self, trial: Any) -> None:
        if _FAILURE in trial.hyperparameters.values:
            trial.status = "FAILED"
        super().on_trial_end(trial)

    def search(self) -> None:
        try:
            super().search()
        except keras_tuner.errors.FatalError as fatal:
            raise (fatal.__cause__ or fatal) from None


def _oracle(method: str, hp: Any, trials: int, epochs: int, seed: int) -> Any:
    oracles = keras_tuner.oracles
    # keras-tuner takes a seed of 0 to mean none.
    common = {"hyperparameters": hp, "seed": seed + 1, "max_consecutive_failed_trials": 10**6}
    if method == "hyperband":
        return oracles.HyperbandOracle(_OBJECTIVE, max_epochs=epochs, **common)
    if method == "grid":
        return oracles.GridSearchOracle(_OBJECTIVE, **common)
    if method == "bayesian":
        return oracles.BayesianOptimizationOracle(_OBJECTIVE, trials, max(trials // 3, 2), **common)
    return oracles.RandomSearchOracle(_OBJECTIVE, trials, **common)


def _finished_trials(oracle: Any, hypermodel: HyperModel, model_knobs: list[str]) -> list[dict]:
    finished = []
    for trial in oracle.trials.values():
        if trial.status == "COMPLETED":
            hp = trial.hyperparameters
            finished.append(
                {
                    "score": float(trial.score),
                    "epochs": hp.values.get("tuner/epochs", hypermodel.schedule.epochs),
                    "values": hypermodel.values(hp),
                    "model_values": {
                        name: hp.values[name] for name in model_knobs if name in hp.values
                    },
                }
            )
    return finished


def _summary(tuner: _Tuner, oracle: Any, model_knobs: list[str]) -> dict[str, Any]:
    """The content of `trials.json`. It also scores no augmentation, with the winner's model."""
    hypermodel = tuner.space
    finished = _finished_trials(oracle, hypermodel, model_knobs)
    failed = [trial for trial in oracle.trials.values() if trial.status != "COMPLETED"]
    failures = [
        trial.hyperparameters.values.get(_FAILURE, "It did not finish.") for trial in failed
    ]
    if not finished:
        raise ValueError(f"Every trial failed. The last said: {failures[-1]}")
    # Scores are comparable only at one length of training.
    best = max(finished, key=lambda trial: (trial["epochs"], trial["score"]))
    same_model = keras_tuner.HyperParameters()
    for name, value in best["model_values"].items():
        same_model.Fixed(name, value)
    plain = hypermodel.start.without_augmentation()
    baseline = tuner.score(plain, same_model, best["epochs"], "No augmentation")
    clips = len(hypermodel.split.validation)
    variances = (score * (1 - score) / clips for score in (best["score"], baseline))
    return {
        "baseline_score": baseline,
        "best": best,
        "augmentation_won": best["score"] > baseline,
        "noise": 1.96 * math.sqrt(sum(variances)),
        "validation_clips": clips,
        "failed_trials": len(failures),
        "failures": failures,
        "trials": finished,
    }


def _claim(out: Path, marker: dict[str, Any], search: str, overwrite: bool) -> None:
    if marker.get("search") != search:
        if (out / "recipe.yaml").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "the result of a different search")
        for stale in ("recipe.yaml", "trials.json", "scores.png"):
            (out / stale).unlink(missing_ok=True)
    storage.claim(out, "tune", search=search)


def _store(chosen: Recipe, summary: dict[str, Any], out: Path) -> None:
    finalists = [x for x in summary["trials"] if x["epochs"] == summary["best"]["epochs"]]
    storage.write_json(out / "trials.json", summary)
    figure = plots.scores_against_ranges(finalists, summary["baseline_score"])
    plots.save(figure, out / "scores.png")
    chosen.save(out / "recipe.yaml")


def _is_worker() -> bool:
    return "KERASTUNER_ORACLE_IP" in os.environ and "chief" not in os.environ["KERASTUNER_TUNER_ID"]


def tune(
    data: Corpus | storage.PathLike | None = None,
    recipe: RecipeLike = "fractional",
    *,
    method: str = "random",
    trials: int = 10,
    epochs: int = 10,
    space: Space | None = None,
    model: ModelLike = "paper_cnn",
    batch_size: int = 32,
    seed: int = 0,
    test_fold: str | int | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    announce: review.Announce | None = None,
) -> Recipe:
    """Finds the ranges and probabilities that score best on validation clips.

    No augmentation is always a candidate, and wins ties. The test fold is never scored.

    Args:
        data: A corpus or its path; the built-in set by default. Copies from `augment` are left out.
        recipe: The layers to tune: a preset's name, a file, a `Recipe` or layers.
        method: `"random"`, `"bayesian"`, `"hyperband"` or `"grid"`, the paper's own. The last two
            set their own number of trials.
        epochs: Per trial; for Hyperband, the most.
        space: Searches only these settings, as in `{"fractional_mel.alpha": (-0.3, 0.3)}`.
        model: As in `train`. Hyperparameters that it declares through `hp` are searched too.
        out: A folder for `recipe.yaml`, `trials.json` and `scores.png`. A killed search resumes
            from it, and a higher `trials` extends it.
        announce: Such as `print`. Before training it gets the split and the device.

    Returns:
        The best recipe, with the scores in its `tuning`. A keras-tuner worker returns the one it
        was given.
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. {suggestion(method, METHODS)}")
    require_positive(trials=trials)
    start, out = load_recipe(recipe), None if out is None else Path(out)
    with storage.occupied(out, "tune") as marker, tempfile.TemporaryDirectory() as scratch:
        corpus = corpus_for(data, [start])
        hypermodel = HyperModel(
            corpus,
            start,
            model=model,
            space=space,
            paper_grid=method == "grid",
            epochs=epochs,
            batch_size=batch_size,
            seed=seed,
            test_fold=test_fold,
        )
        hp = keras_tuner.HyperParameters()
        # Building the model declares its own hyperparameters.
        first, batches = hypermodel.plan(hypermodel.start, hp), hypermodel.batches
        first.network()
        model_knobs = list(hp.values)
        hypermodel.values(hp)
        # A missing donor or an unreadable file is no trial's fault.
        batches.feed(first.pipeline().fixed)
        if out:
            search = storage.fingerprint([first.key, method, hp.get_config()["space"]])
            _claim(out, marker, search, overwrite)
        review.announce_all(announce, batches.corpus, [first.split], review.about_copies(corpus))

        oracle = _oracle(method, hp, trials, epochs, seed)
        oracle.verbose = 0
        tuner = _Tuner(oracle, hypermodel, out, scratch)
        tuner.search()
        if _is_worker():
            return hypermodel.start
        summary = _summary(tuner, oracle, model_knobs)
        chosen = hypermodel.start.without_augmentation()
        if summary["augmentation_won"]:
            chosen = with_values(hypermodel.start, hypermodel.knobs, summary["best"]["values"])
        if out:
            _store(chosen, summary, out)
    return replace(chosen, name="tuned", tuning=summary)
