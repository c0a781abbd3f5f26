"""Which runs there are, and the file that holds their test scores."""

import csv
import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import filelock

import fracaug_tf as fa
from benchmarks.accuracy.conditions import CHANNELS
from fracaug_tf import storage
from fracaug_tf.recipes import Recipe, Stage
from fracaug_tf.recipes.presets import EDAUDIO_COPIES
from fracaug_tf.studies import protocols

RESULTS = Path("benchmarks/results/accuracy.csv")
MODELS = Path("runs/accuracy")
STRESSES = ("quiet", "int16", "moved", "hiss")
SCORES = ("accuracy", "weighted_f1", *STRESSES, *CHANNELS)
FIVE_FOLDS = ("1", "2", "3", "4", "5")
# Folder, and training clips per class.
DATASETS = {
    "fsdd": ("fsdd", None),
    "esc10": ("esc10", None),
    "urbansound8k": ("UrbanSound8K", None),
    "fsdd_10": ("fsdd", 10),
    "esc10_5": ("esc10", 5),
}


class Run(NamedTuple):
    """`recipe` is the fingerprint of what it holds. 0 `steps` are the default's."""

    dataset: str
    model: str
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
    log: bool = True
    dataset: str = "urbansound8k"
    folds: tuple[str, ...] = ("1", "2", "10")

    @property
    def embedding(self):
        return self.model if self.model.startswith("whisper") else None

    def recipe(self, name):
        return replace(_recipe(name), features={} if self.log else {"log": False})

    def runs(self, name):
        holds = self.recipe(name).fingerprint()
        return [Run(self.dataset, self.model, holds, fold, 0, self.steps) for fold in self.folds]

    def jobs(self):
        """The recipes go ahead of their baseline."""
        return [(name, run) for name in reversed(self.recipes) for run in self.runs(name)]


def _default(dataset, recipes=("none", "recommended"), model="compact_cnn", steps=0):
    folds = Block().folds if dataset == "urbansound8k" else FIVE_FOLDS
    return Block(recipes, steps, model, dataset=dataset, folds=folds)


_PARTS = ("recommended", "without_warp", "with_mask")
_BOTH = ("recommended", "with_reverb_and_codec")
_METHODS = ("none", *EDAUDIO_COPIES, "fractional_mask", "fractional_mel")
_WHISPER = "whisper-tiny"
_STAGES = tuple(stage.name for stage in fa.load_recipe("recommended").stages)
_EACH = ("none", *_STAGES, "fractional_mel", "fractional_mask", "pretrained", "recommended")
BLOCKS = {
    **{name: _default(name) for name in DATASETS},
    **{f"{name}_whisper": _default(name, ("none", "pretrained"), _WHISPER) for name in DATASETS},
    "fsdd_whisper_parts": _default("fsdd_10", _EACH, _WHISPER),
    "esc10_whisper_parts": _default("esc10_5", _EACH, _WHISPER),
    "fsdd_10_channels": _default("fsdd_10", (*_BOTH, "with_reverb", "with_codec")),
    "fsdd_channels": _default("fsdd", _BOTH),
    "esc10_5_channels": _default("esc10_5", _BOTH),
    "fsdd_parts": _default("fsdd_10", _PARTS),
    "esc10_parts": _default("esc10_5", _PARTS),
    # The longer runs come first, because they pass through the shorter ones.
    "longer": Block(steps=16200),
    "log_mel": Block(
        ("none", "paper_mask", "paper_warp", "paper_3_3", "paper_warp_bands", "paper_3_3_bands")
    ),
    "mel": Block(log=False),
    "dense_256": Block(model="paper_cnn_256"),
    "resnet18": Block(steps=1350, model="resnet18", folds=("10",)),
    "speech": Block(_METHODS, 1500, dataset="fsdd_cropped", folds=FIVE_FOLDS[:3]),
    "speech_compact": _default("fsdd", (*_METHODS, "mel_warp"), steps=1500),
}


@functools.cache
def _recipe(name):
    preset = fa.load_recipe("recommended")
    if name in _STAGES:
        return Recipe(tuple(stage for stage in preset.stages if stage.name == name))
    if name == "without_warp":
        return replace(preset, stages=tuple(s for s in preset.stages if s.name != "mel_warp"))
    if name.startswith(("with_reverb", "with_codec")):
        added = (Stage(own, {"probability": 0.5}) for own in ("reverb", "codec") if own in name)
        return replace(preset, stages=(*added, *preset.stages))
    if name == "with_mask":
        mask = Stage("fractional_mask", fa.RandomFractionalMask().settings)
        return replace(preset, stages=(*preset.stages[:-2], mask, *preset.stages[-2:]))
    recipe = protocols.edaudio_recipes().get(name) or fa.load_recipe(name.removesuffix("_bands"))
    return protocols.in_domain(recipe, "bands" if name.endswith("_bands") else "bins")


def load_corpus(data, dataset, sample_rate=None):
    if dataset == "fsdd_cropped":
        return fa.load_corpus(data / "fsdd", segment=False)
    corpus = fa.load_corpus(data / DATASETS[dataset][0], sample_rate=sample_rate)
    return corpus.in_folds(1, 2, 10) if dataset == "urbansound8k" else corpus


def finished():
    with RESULTS.open(newline="") as file:
        _, *rows = csv.reader(file)
    return {
        Run(*row[:4], *map(int, row[4:6])): {
            name: float(score) for name, score in zip(SCORES, row[6:], strict=True) if score
        }
        for row in rows
    }


def record(run, scores):
    # The lock lets processes that train different blocks share the table.
    with filelock.FileLock(MODELS / "results.lock"):
        done = finished() | {run: {key: round(scores[key], 4) for key in SCORES if key in scores}}
        rows = [run._asdict() | done[run] for run in sorted(done)]
        storage.write_csv(RESULTS, [*Run._fields, *SCORES], rows)
    print(*run, *done[run].values(), flush=True)
