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
from fracaug_tf.experiments.hypermodel import HyperModel
from fracaug_tf.experiments.networks import ModelLike, describe_model
from fracaug_tf.experiments.runs import Runs
from fracaug_tf.experiments.search_space import Space, with_values
from fracaug_tf.experiments.trainer import require_positive
from fracaug_tf.layers.settings import suggestion
from fracaug_tf.recipes import Recipe, RecipeLike

METHODS = ("random", "bayesian", "hyperband", "grid")
_OBJECTIVE = keras_tuner.Objective("val_accuracy", "max")


class _Tuner(BaseTuner):
    def __init__(self, oracle: Any, hypermodel: HyperModel, runs: Runs, scratch: str) -> None:
        super().__init__(oracle, directory=scratch)
        self.space, self.runs = hypermodel, runs

    def score(self, recipe: Recipe, epochs: int, description: str, hp: Any = None) -> float:
        schedule, split = replace(self.space.schedule, epochs=epochs), self.space.split
        # Every candidate gets the baseline's steps, even a recipe with fixed copies.
        schedule = replace(schedule, steps=schedule.total_steps(len(split.train)))
        run = self.runs.score(
            recipe, split, schedule, on="validation", description=description, hp=hp
        )
        return run["accuracy"]

    def run_trial(self, trial: Any) -> dict[str, float]:
        hp, space = trial.hyperparameters, self.space
        recipe = with_values(space.start, space.knobs, space.values(hp))
        epochs = hp.values.get("tuner/epochs", space.schedule.epochs)
        description = f"Trial {int(trial.trial_id) + 1}"
        return {_OBJECTIVE.name: self.score(recipe, epochs, description, hp)}

    def _try_run_and_update_trial(self, trial: Any) -> None:
        # The stock method also swallows a full disk, and prints a traceback per failure.
        try:
            self._run_and_update_trial(trial)
            trial.status = "COMPLETED"
        except (ValueError, tf.errors.OpError) as cause:
            trial.status, trial.message = "FAILED", str(cause).strip()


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
    if not finished:
        reasons = [trial.message for trial in oracle.trials.values() if trial.message]
        raise ValueError(f"Every trial failed. The last said: {reasons[-1] if reasons else '?'}")
    return finished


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
) -> Recipe:
    """Finds the ranges and probabilities that score best on validation clips.

    No augmentation is always a candidate, and wins ties. The test fold is never scored.

    Args:
        data: A corpus or its path; the built-in set by default.
        recipe: The layers to tune: a preset's name, a file, a `Recipe` or layers.
        method: `"random"`, `"bayesian"`, `"hyperband"` or `"grid"`, the paper's own. The last two
            set their own number of trials.
        epochs: Per trial; for Hyperband, the most.
        space: Searches only these settings, as in `{"fractional_mel.alpha": (-0.3, 0.3)}`.
        model: As in `train`. Hyperparameters that it declares through `hp` are searched too.
        out: A folder for `recipe.yaml`, `trials.json` and `scores.png`. A killed search resumes
            from it, and a higher `trials` extends it.

    Returns:
        The best recipe. A keras-tuner worker returns the one it was given.
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. {suggestion(method, METHODS)}")
    require_positive(trials=trials)
    out = None if out is None else Path(out)
    marker = storage.check_free(out, "tune") if out else {}
    hypermodel = HyperModel(
        data,
        recipe,
        model=model,
        space=space,
        paper_grid=method == "grid",
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
        test_fold=test_fold,
    )
    trainer, split, hp = hypermodel.trainer, hypermodel.split, keras_tuner.HyperParameters()
    network = trainer.network(
        trainer.pipeline(hypermodel.start, split), split, hypermodel.schedule, hp
    )
    model_knobs = list(hp.values)
    hypermodel.values(hp)
    if out is not None:
        search = storage.fingerprint(
            [
                *(trainer.corpus.fingerprint, split.test_fold, hypermodel.start.fingerprint()),
                *(describe_model(model, network), method, epochs, batch_size, seed),
                hp.get_config()["space"],
            ]
        )
        if marker.get("search") != search:
            if (out / "recipe.yaml").exists() and not overwrite:
                raise storage.refuse_overwrite(out, "the result of a different search")
            for stale in ("recipe.yaml", "trials.json", "scores.png"):
                (out / stale).unlink(missing_ok=True)
            storage.claim(out, "tune", search=search)

    oracle = _oracle(method, hp, trials, epochs, seed)
    with tempfile.TemporaryDirectory() as scratch:
        tuner = _Tuner(oracle, hypermodel, Runs(trainer, out / "runs" if out else None), scratch)
        oracle.verbose = 0
        tuner.search()
    if _is_worker():
        return hypermodel.start

    finished = _finished_trials(oracle, hypermodel, model_knobs)
    # Scores are comparable only at one length of training.
    longest = max(trial["epochs"] for trial in finished)
    finalists = [trial for trial in finished if trial["epochs"] == longest]
    best = max(finalists, key=lambda trial: trial["score"])
    same_model = keras_tuner.HyperParameters()
    for name, value in best["model_values"].items():
        same_model.Fixed(name, value)
    baseline = tuner.score(hypermodel.baseline, longest, "No augmentation", same_model)
    helped = best["score"] > baseline
    chosen = (
        with_values(hypermodel.start, hypermodel.knobs, best["values"])
        if helped
        else hypermodel.baseline
    )
    if out is not None:
        clips = len(split.validation)
        variances = (score * (1 - score) / clips for score in (best["score"], baseline))
        summary = {
            "baseline_score": baseline,
            "best": best,
            "augmentation_won": helped,
            "noise": 1.96 * math.sqrt(sum(variances)),
            "validation_clips": clips,
            "failed_trials": len(oracle.trials) - len(finished),
            "trials": finished,
        }
        storage.write_json(out / "trials.json", summary)
        plots.save(plots.scores_against_ranges(finalists, baseline), out / "scores.png")
        chosen.save(out / "recipe.yaml")
    return replace(chosen, name="tuned")
