"""Cross-validates recipes against no augmentation."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fracaug_tf import storage
from fracaug_tf.data.corpus import Corpus, Split
from fracaug_tf.layers import Compose
from fracaug_tf.models.building import ModelLike, model_name
from fracaug_tf.models.encoders.choosing import EncoderLike, load_encoder
from fracaug_tf.recipes import Recipe, RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for, was_chosen_on
from fracaug_tf.studies.report import BASELINE, PRECISION, Comparison, summarise, write_report
from fracaug_tf.studies.store import scores_of
from fracaug_tf.training import review
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule, require_positive, usual_recipe
from fracaug_tf.training.weights import ClassWeight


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


def _with_baseline(named: dict[str, Recipe], plan: Plan) -> dict[str, Recipe]:
    """Puts no augmentation first, on the features that the other recipes use."""
    if BASELINE in named and any(
        s.holds(lambda layer: layer.is_random) for s in named[BASELINE].stages
    ):
        raise ValueError(f"The name {BASELINE!r} is kept for no augmentation. Rename that recipe.")
    others = {name: recipe for name, recipe in named.items() if name != BASELINE}
    if not others:
        raise ValueError("Name at least one recipe to compare with no augmentation.")

    # Building each recipe also shows a missing donor or folder before any training.
    features = {
        name: Compose(replace(plan, recipe=recipe).pipeline().plain).describe()
        for name, recipe in others.items()
    }
    first, *rest = features
    if differing := [name for name in rest if features[name] != features[first]]:
        raise ValueError(
            f"The recipes {first!r} and {differing[0]!r} compute different features, so a gain "
            "could not be put down to augmentation. Give them the same, or compare them apart."
        )
    return {BASELINE: others[first].without_augmentation()} | others


def _fair_splits(
    corpus: Corpus, folds: Sequence[str | int] | None, recipes: list[Recipe]
) -> tuple[list[Split], str]:
    """The splits to test on, and a remark on any that were left out."""
    names = dict.fromkeys(map(str, folds or corpus.test_folds))
    splits = [corpus.split(fold, validation=False) for fold in names]
    used = [s.test_fold for s in splits if any(was_chosen_on(r, s.test) for r in recipes)]
    if not folds and len(used) < len(splits):
        splits = [split for split in splits if split.test_fold not in used]
    review.require_fair_test(splits, recipes)
    return splits, f"Not tested: fold {', '.join(used)}, whose clips tuned a recipe" * bool(used)


def _refuse_to_lose_runs(out: Path, plans: list[Plan]) -> None:
    report = out / "comparison.json"
    if report.exists() and set(storage.read_json(report)["ids"]) - {plan.key for plan in plans}:
        raise storage.refuse_overwrite(out, "a comparison with runs that this one lacks")


def compare(
    data: Corpus | storage.PathLike | None = None,
    recipes: Sequence[RecipeLike] | Mapping[str, RecipeLike] | None = None,
    *,
    model: ModelLike = "compact_cnn",
    embedding: EncoderLike | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    equal: str = "steps",
    folds: Sequence[str | int] | None = None,
    seeds: int = 1,
    seed: int = 0,
    batch_size: int = 32,
    learning_rate: float | None = None,
    class_weight: ClassWeight = None,
    clips_per_class: int | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    announce: review.Announce | None = None,
) -> Comparison:
    """Trains every recipe, and no augmentation, on the same folds and seeds.

    Args:
        data: A corpus or its path; the built-in set by default. Copies from `augment` are left out.
        recipes: Presets, files, `Recipe`s or layers; or a dict of them by name. By default
            `train`'s.
        model: With `embedding`, `epochs`, `steps`, `learning_rate`, `class_weight` and
            `clips_per_class`, as in `train`.
        equal: `"steps"` trains all alike. `"epochs"` is the paper's protocol, in which a recipe
            with `copies` trains that many times longer.
        folds: Those to test on; all by default, but for any that a recipe was tuned on.
        seeds: Runs per fold, with seeds counted from `seed`.
        out: A folder for the report and for every finished run, which a later call reuses.
        overwrite: Replaces a report even if the new one lacks some of its runs.
        announce: Such as `print`. Before training it gets the splits and the device.
    """
    if equal not in ("steps", "epochs"):
        raise ValueError(f"equal must be 'steps' or 'epochs'. Received {equal!r}.")
    require_positive(seeds=seeds)
    encoder = None if embedding is None else load_encoder(embedding)
    recipes = [usual_recipe(encoder)] if recipes is None else recipes
    schedule = Schedule(
        model,
        epochs=epochs,
        steps=steps,
        batch_size=batch_size,
        seed=seed,
        learning_rate=learning_rate,
        class_weight=class_weight,
        papers_length=equal == "epochs",
        encoder=encoder,
    )
    named, out = _named_recipes(recipes), None if out is None else Path(out)
    with storage.occupied(out, "compare"):
        loaded = corpus_for(data, named.values(), encoder)
        corpus = loaded.originals()
        splits, remark = _fair_splits(corpus, folds, list(named.values()))
        splits = [split.with_few(clips_per_class, seed) for split in splits]
        named = _with_baseline(named, Plan(splits[0], Recipe(), schedule))
        # The recipes go first, so that a fault in one shows soonest.
        jobs = [
            (name, Plan(split, named[name], replace(schedule, seed=own_seed)))
            for split, own_seed, name in itertools.product(
                splits, range(seed, seed + seeds), reversed(named)
            )
        ]
        if out:
            if not overwrite:
                _refuse_to_lose_runs(out, [plan for _, plan in jobs])
            storage.claim(out, "compare")
        review.announce_all(announce, corpus, splits, review.about_copies(loaded), remark)

        batches = Batches(corpus)
        runs: list[dict[str, Any]] = []
        features = "log_mel" if named[BASELINE].features.get("log", True) else "mel"
        features = encoder.title if encoder else features
        for name, plan in jobs:
            fold, own_seed = plan.split.test_fold, plan.schedule.seed
            scores = scores_of(plan, batches, out, f"{name}, fold {fold}, seed {own_seed}")
            runs.append(
                {"model": model_name(schedule.model), "features": features, "recipe": name}
                | {"fold": fold, "seed": own_seed, "steps": plan.steps}
                | {
                    key: scores[key]
                    for key in ("accuracy", "weighted_f1", PRECISION, "confusion")
                    if key in scores
                }
                | {"test_share": len(plan.split.test) / len(plan.split.train)}
            )
        runs.sort(key=lambda run: list(named).index(run["recipe"]))
        result = summarise(runs, corpus.class_names)
        if out:
            write_report(result, [plan.key for _, plan in jobs], out)
    return result
