"""Which runs there are, and the file that holds their test scores."""

import csv
import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import fracaug_tf as fa
from fracaug_tf import storage
from fracaug_tf.recipes import Stage
from fracaug_tf.recipes.presets import EDAUDIO_COPIES
from fracaug_tf.studies import protocols

RESULTS = Path("benchmarks/results/accuracy.csv")
MODELS = Path("runs/accuracy")
_FEATURES = {"log_mel": {}, "mel": {"log": False}, "log_mel_64": {"num_mels": 64, "num_frames": 64}}
FIVE_FOLDS = ("1", "2", "3", "4", "5")


class Run(NamedTuple):
    dataset: str
    model: str
    features: str
    recipe: str
    fold: str
    seed: int
    steps: int

    @property
    def model_path(self):
        return MODELS / f"{'-'.join(map(str, self))}.keras"


class Block(NamedTuple):
    recipes: tuple[str, ...] = ("none", "paper_3_3")
    steps: int = 5400
    model: str = "paper_cnn"
    features: str = "log_mel"
    dataset: str = "urbansound8k"
    folds: tuple[str, ...] = ("1", "2", "10")
    seeds: tuple[int, ...] = (0,)

    def runs(self):
        head = (self.dataset, self.model, self.features)
        return [
            Run(*head, recipe, fold, seed, self.steps)
            for recipe, seed, fold in itertools.product(self.recipes, self.seeds, self.folds)
        ]


# Longer runs come first, because they pass through the shorter ones.
BLOCKS = {
    "longer": Block(steps=16200),
    "recommended": Block(("none", "recommended"), steps=16200, seeds=(0, 1)),
    "esc10_long": Block(("none", "recommended"), 4000, dataset="esc10", folds=FIVE_FOLDS),
    "esc10": Block(("none", "recommended"), 1500, dataset="esc10", folds=FIVE_FOLDS),
    "esc10_brief": Block(
        ("none", "recommended", "fractional"), 300, dataset="esc10", folds=FIVE_FOLDS
    ),
    "fsdd": Block(("none", "recommended"), 1500, dataset="fsdd", folds=FIVE_FOLDS),
    "log_mel": Block(
        ("none", "paper_mask", "paper_warp", "paper_3_3", "paper_warp_bands", "paper_3_3_bands")
    ),
    "fractional_part": Block(("without_mask", "recommended", "with_warp"), features="log_mel_64"),
    "mel": Block(features="mel"),
    "dense_256": Block(model="paper_cnn_256"),
    "resnet18": Block(steps=1350, model="resnet18", folds=("10",)),
    "speech": Block(
        ("none", *EDAUDIO_COPIES, "fractional_mask", "fractional_mel"),
        steps=1500,
        dataset="fsdd",
        folds=("1", "2", "3"),
    ),
}


def load_corpus(data, dataset):
    if dataset == "urbansound8k":
        return fa.load_corpus(data / "UrbanSound8K").in_folds(1, 2, 10)
    return fa.load_corpus(data / dataset, segment=False)


def load_recipe(run):
    if run.dataset == "fsdd" and (recipe := protocols.edaudio_recipes().get(run.recipe)):
        return recipe
    preset = fa.load_recipe("recommended")
    variants = {
        "without_mask": tuple(stage for stage in preset.stages if stage.name != "fractional_mask"),
        "with_warp": (Stage("fractional_mel", {"probability": 0.5}), *preset.stages),
    }
    if run.recipe in variants:
        recipe = replace(preset, stages=variants[run.recipe])
    else:
        recipe = fa.load_recipe(run.recipe.removesuffix("_bands"))
    recipe = protocols.in_domain(recipe, "bands" if run.recipe.endswith("_bands") else "bins")
    return replace(recipe, features=_FEATURES[run.features])


def finished():
    with RESULTS.open(newline="") as file:
        _, *rows = csv.reader(file)
    return {
        Run(*names, int(seed), int(steps)): {"accuracy": float(accuracy), "weighted_f1": float(f1)}
        for *names, seed, steps, accuracy, f1 in rows
    }


def record(run, scores):
    done = finished() | {run: {key: round(scores[key], 4) for key in ("accuracy", "weighted_f1")}}
    rows = [run._asdict() | done[run] for run in sorted(done)]
    storage.write_csv(RESULTS, list(rows[0]), rows)
    print(*run, *done[run].values(), flush=True)
