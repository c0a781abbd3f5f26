"""Runs a search's trials through keras-tuner.

The oracle is seeded and its own files are thrown away. What lasts is each finished run, stored
under all that decides it, so a resumed search replays instantly and a changed one cannot match.
"""

from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np
import tensorflow as tf
from keras_tuner.engine.base_tuner import BaseTuner

from fracaug_tf.layers.settings import Span
from fracaug_tf.recipes import Recipe
from fracaug_tf.studies.evidence import Hits
from fracaug_tf.studies.hypermodel import HyperModel
from fracaug_tf.studies.search_space import USUAL_TRIALS, single_changes, with_values
from fracaug_tf.studies.store import scores_of

METHODS = ("stepwise", "random", "bayesian", "hyperband", "grid")
_OBJECTIVE = keras_tuner.Objective("val_accuracy", "max")
# A trial's values reach the chief, and its message does not.
_FAILURE = "tuner/failure"


def _oracle(method: str, hp: Any, trials: int, epochs: int, seed: int) -> Any:
    oracles = keras_tuner.oracles
    # keras-tuner takes a seed of 0 to mean none.
    common = {"hyperparameters": hp, "seed": seed + 1, "max_consecutive_failed_trials": 10**6}
    if method == "hyperband":
        return oracles.HyperbandOracle(_OBJECTIVE, max_epochs=epochs, **common)
    if method in ("grid", "stepwise"):
        return oracles.GridSearchOracle(_OBJECTIVE, **common)
    if method == "bayesian":
        return oracles.BayesianOptimizationOracle(_OBJECTIVE, trials, max(trials // 3, 2), **common)
    return oracles.RandomSearchOracle(_OBJECTIVE, trials, **common)


class Tuner(BaseTuner):
    """`hp` holds the model's own hyperparameters, and gets the search's."""

    def __init__(
        self,
        space: HyperModel,
        hp: Any,
        method: str,
        trials: int | None,
        out: Path | None,
        scratch: str,
    ) -> None:
        self.space, self.out, self.model_knobs = space, out, list(hp.values)
        self.current = {knob.name: knob.current for knob in space.knobs}
        self.changes = single_changes(space.knobs, trials) if method == "stepwise" else {}
        self.values(hp)
        self._runs: dict[str, Hits] = {}
        schedule = space.schedule
        # In a distributed search, keras-tuner may replace `oracle` by a client.
        self.own = _oracle(method, hp, trials or USUAL_TRIALS, schedule.num_epochs, schedule.seed)
        self.own.verbose = 0
        super().__init__(self.own, directory=scratch)

    def values(self, hp: Any) -> dict[str, Span]:
        if self.changes:
            return self.current | self.changes[hp.Choice("change", list(self.changes))]
        return self.space.values(hp)

    def recipe(self, values: dict[str, Span]) -> Recipe:
        return with_values(self.space.start, self.space.knobs, values)

    def hits(self, recipe: Recipe, hp: Any, title: str, repeat: int = 0) -> Hits:
        """One run's. A `repeat` takes another seed."""
        seed = (self.space.schedule.seed + repeat) % 2**31
        plan = self.space.plan(recipe, hp, first_epochs=hp.values.get("tuner/epochs"), seed=seed)
        if plan.key not in self._runs:
            wrong = scores_of(plan, self.space.batches, self.out, title)["wrong"]
            self._runs[plan.key] = ~np.isin(np.arange(len(plan.scored)), wrong)[None]
        return self._runs[plan.key]

    def run_trial(self, trial: Any) -> dict[str, float]:
        hp = trial.hyperparameters
        hp.values.pop(_FAILURE, None)
        try:
            title = hp.values.get("change", f"Trial {int(trial.trial_id) + 1}")
            return {_OBJECTIVE.name: self.hits(self.recipe(self.values(hp)), hp, title).mean()}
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

    def finished(self) -> list[dict[str, Any]]:
        return [
            {
                "score": float(trial.score),
                "epochs": hp.values.get("tuner/epochs", self.space.schedule.num_epochs),
                "values": self.values(hp),
                "model_values": {n: hp.values[n] for n in self.model_knobs if n in hp.values},
            }
            | ({"change": hp.values["change"]} if self.changes else {})
            for trial in self.own.trials.values()
            if trial.status == "COMPLETED" and (hp := trial.hyperparameters)
        ]

    def failures(self) -> list[str]:
        return [
            trial.hyperparameters.values.get(_FAILURE, "It did not finish.")
            for trial in self.own.trials.values()
            if trial.status != "COMPLETED"
        ]
