"""Searches a recipe's settings, and changes them only on evidence."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers.settings import suggestion
from fracaug_tf.models.building import ModelLike
from fracaug_tf.models.encoders.choosing import EncoderLike, load_encoder
from fracaug_tf.recipes import Recipe, RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for
from fracaug_tf.studies import evidence
from fracaug_tf.studies.hypermodel import HyperModel
from fracaug_tf.studies.search_space import Space
from fracaug_tf.studies.trials import METHODS, Tuner
from fracaug_tf.training import review
from fracaug_tf.training.plan import require_positive, usual_recipe
from fracaug_tf.training.weights import ClassWeight


def _joined(tuner: Tuner, trials: list[dict[str, Any]], least: float) -> dict[str, Any] | None:
    """A trial of every stage's best single change that scored over `least`, if there are two."""
    by_stage, stages = {}, {knob.name: knob.stage for knob in tuner.space.knobs}
    for trial in sorted(trials, key=lambda trial: trial["score"]):
        if trial["score"] > least and "change" in trial:
            (name,) = change = tuner.changes[trial["change"]]
            by_stage[stages[name]] = trial["change"], change
    if len(by_stage) < 2:
        return None
    names, changes = zip(*by_stage.values(), strict=True)
    values = tuner.current | {key: value for change in changes for key, value in change.items()}
    return trials[0] | {"values": values, "change": " + ".join(names)}


def _conclude(tuner: Tuner) -> tuple[Recipe, dict[str, Any]]:
    """The recipe to keep, and the content of `trials.json`. All runs use the best trial's model."""
    trials, failures = tuner.finished(), tuner.failures()
    if not trials:
        raise ValueError(f"Every trial failed. The last said: {failures[-1]}")

    def rank(trial: dict[str, Any]) -> tuple[int, float]:
        return trial["epochs"], trial["score"]  # Scores compare only at one length of training.

    hp = keras_tuner.HyperParameters()
    for name, value in max(trials, key=rank)["model_values"].items():
        hp.Fixed(name, value)
    recipes = {"start": tuner.space.start, "none": tuner.space.start.without_augmentation()}
    titles = {"start": "As given", "none": "No augmentation", "best": "The best trial"}

    def repeat(name: str) -> evidence.Hits:
        numbers = range(1, evidence.REPEATS + 1)
        return np.concatenate([tuner.hits(recipes[name], hp, titles[name], n) for n in numbers])

    def hits_of(trial: dict[str, Any]) -> evidence.Hits:
        return tuner.hits(tuner.recipe(trial["values"]), hp, trial.get("change", titles["best"]))

    start, none = repeat("start"), tuner.hits(recipes["none"], hp, titles["none"])
    noise = evidence.noise(hits_of(max(trials, key=rank)), start)
    if joined := _joined(tuner, trials, start.mean() + noise / 2):
        trials.append(joined | {"score": float(hits_of(joined).mean())})
    best = max(trials, key=rank)
    recipes["best"] = tuner.recipe(best["values"])
    verdict = evidence.verdict(start, {"best": hits_of(best), "none": none}, repeat)
    return recipes[verdict["chosen"]], verdict | {
        "start_score": float(start.mean()),
        "baseline_score": float(none.mean()),
        "best": best,
        "augmentation_won": verdict["chosen"] != "none",
        "noise": noise,
        "validation_clips": start.shape[1],
        "steps": tuner.space.plan(recipes["start"]).steps,
        "failed_trials": len(failures),
        "failures": failures,
        "trials": trials,
    }


def _claim(out: Path, marker: dict[str, Any], search: str, overwrite: bool) -> None:
    if marker.get("search") != search:
        if (out / "recipe.yaml").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "the result of a different search")
        for stale in ("recipe.yaml", "trials.json", "scores.png"):
            (out / stale).unlink(missing_ok=True)
    storage.claim(out, "tune", search=search)


def _store(chosen: Recipe, summary: dict[str, Any], out: Path) -> None:
    storage.write_json(out / "trials.json", summary)
    plots.save(plots.search(summary), out / "scores.png")
    chosen.save(out / "recipe.yaml")


def _is_worker() -> bool:
    return "KERASTUNER_ORACLE_IP" in os.environ and "chief" not in os.environ["KERASTUNER_TUNER_ID"]


def _method(asked: str | None, has_ranges: bool) -> str:
    if asked not in (None, *METHODS):
        raise ValueError(f"Unknown method {asked!r}. {suggestion(asked, METHODS)}")
    if asked == "stepwise" and has_ranges:
        raise ValueError(
            "The method 'stepwise' takes no ranges, and no model's hyperparameters. Use 'random'."
        )
    return asked or ("random" if has_ranges else "stepwise")


def tune(
    data: Corpus | storage.PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    method: str | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    space: Space | None = None,
    model: ModelLike = "compact_cnn",
    embedding: EncoderLike | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    class_weight: ClassWeight = None,
    clips_per_class: int | None = None,
    seed: int = 0,
    test_fold: str | int | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    announce: review.Announce | None = None,
) -> Recipe:
    """Looks for settings that beat a recipe's own on validation clips, by more than noise.

    No augmentation is always a candidate. The test fold is never scored.

    Args:
        data: A corpus or its path; the built-in set by default. Copies from `augment` are left out.
        recipe: The layers to tune: a preset's name, a file, a `Recipe` or layers. By default
            `train`'s.
        method: `"stepwise"` changes one thing in each trial. It is the default, unless `space` or
            the model gives ranges; then `"random"` is. The others are `"bayesian"`, `"hyperband"`
            and `"grid"`, the paper's own. The last two set their own number of trials.
        trials: Ten by default, or as many as `"stepwise"` needs for every method and alpha.
        epochs: Or `steps`, per trial; for Hyperband, the most. By default a third of `train`'s.
        space: Searches only these settings, as in `{"mel_warp.alpha": (-0.3, 0.3)}`.
        model: With `embedding`, `learning_rate`, `class_weight` and `clips_per_class`, as in
            `train`. Hyperparameters that the model declares through `hp` are searched too.
        out: A folder for `recipe.yaml`, `trials.json` and `scores.png`. A killed search resumes
            from it, and a higher `trials` extends it.
        announce: Such as `print`. Before training it gets the split and the device.

    Returns:
        The recipe to use, with the scores in its `tuning`. A keras-tuner worker returns the one it
        was given.
    """
    _method(method, bool(space))
    require_positive(trials=trials)
    encoder = None if embedding is None else load_encoder(embedding)
    start = load_recipe(usual_recipe(encoder) if recipe is None else recipe)
    out = None if out is None else Path(out)
    with storage.occupied(out, "tune") as marker, tempfile.TemporaryDirectory() as scratch:
        corpus = corpus_for(data, [start], encoder)
        hypermodel = HyperModel(
            corpus,
            start,
            model=model,
            embedding=encoder,
            space=space,
            paper_grid=method == "grid",
            epochs=epochs,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            class_weight=class_weight,
            clips_per_class=clips_per_class,
            seed=seed,
            test_fold=test_fold,
        )
        hp = keras_tuner.HyperParameters()
        # Building the model declares its own hyperparameters.
        first, batches = hypermodel.plan(hypermodel.start, hp), hypermodel.batches
        first.network()
        method = _method(method, bool(space or hp.values))
        # A missing donor or an unreadable file is no trial's fault.
        batches.feed(first.pipeline().fixed)
        if out:
            ranges = [hp.get_config()["space"], repr(hypermodel.knobs)]
            _claim(out, marker, storage.fingerprint([first.key, method, ranges]), overwrite)
        remarks = review.about_copies(corpus), review.about_weights(first)
        length = f"Search: {method}, from the recipe {start.name}, at {first.steps:,} steps a run"
        review.announce_all(announce, batches.corpus, [first.split], length, *remarks)

        tuner = Tuner(hypermodel, hp, method, trials, out, scratch)
        tuner.search()
        if _is_worker():
            return hypermodel.start
        chosen, summary = _conclude(tuner)
        if out:
            _store(chosen, summary, out)
    return replace(chosen, name="tuned", tuning=summary)
