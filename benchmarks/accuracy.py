"""The runs behind docs/accuracy.md.

    python -m benchmarks.accuracy run DATA [BLOCK ...]   trains what results/accuracy.csv lacks
    python -m benchmarks.accuracy tables                 writes the page's table from that file

DATA holds UrbanSound8K (folds 1, 2 and 10 are used) and fsdd.
"""

import csv
import itertools
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import fracaug_tf as fa
from benchmarks.speed.report import fill, table
from fracaug_tf import storage
from fracaug_tf.experiments import protocols
from fracaug_tf.experiments.comparison import RUN_COLUMNS, summarise
from fracaug_tf.experiments.runs import Runs
from fracaug_tf.experiments.trainer import Schedule, Trainer
from fracaug_tf.recipes.presets import EDAUDIO_COPIES

RESULTS = Path("benchmarks/results/accuracy.csv")
COLUMNS = ("dataset", *RUN_COLUMNS)
PAPER = {
    ("paper_cnn", "mel"): {"none": 58.6, "paper_mask": 60.8, "paper_warp": 61.3, "paper_3_3": 62.5},
    ("paper_cnn", "log_mel"): {
        "none": 64.8,
        "paper_mask": 65.8,
        "paper_warp": 69.4,
        "paper_3_3": 70.3,
    },
    ("paper_cnn_256", "log_mel"): {"none": 66.3, "paper_3_3": 71.4},
    ("resnet18", "log_mel"): {"none": 62.0, "paper_3_3": 68.1},
}


class Block(NamedTuple):
    recipes: tuple[str, ...] = ("none", "paper_3_3")
    steps: int = 5400
    model: str = "paper_cnn"
    features: str = "log_mel"
    dataset: str = "urbansound8k"
    folds: tuple[str, ...] = ("1", "2", "10")

    def key(self, recipe, fold):
        return (self.dataset, self.model, self.features, recipe, fold, "0", str(self.steps))


BLOCKS = {
    "log_mel": Block(
        ("none", "paper_3_3", "paper_warp", "paper_mask", "paper_warp_bands", "paper_3_3_bands")
    ),
    "mel": Block(features="mel"),
    "dense_256": Block(model="paper_cnn_256"),
    "longer": Block(steps=16200),
    "resnet18": Block(steps=1350, model="resnet18", folds=("10",)),
    "speech": Block(
        ("none", *EDAUDIO_COPIES, "fractional_mask", "fractional_mel"),
        steps=1500,
        dataset="fsdd",
        folds=("1", "2", "3", "4", "5"),
    ),
}


def finished():
    if not RESULTS.exists():
        return {}
    with RESULTS.open(newline="") as file:
        return {tuple(row[column] for column in COLUMNS[:7]): row for row in csv.DictReader(file)}


def _recipe(block, name, corpus):
    if block.dataset == "fsdd" and name != "none":
        return protocols.edaudio_recipes(corpus)[name]
    recipe = fa.load_recipe(name.removesuffix("_bands"))
    recipe = protocols.in_domain(recipe, "bands" if name.endswith("_bands") else "bins")
    return replace(recipe, features={"log": block.features == "log_mel"})


def run(data, names):
    for block in (BLOCKS[name] for name in names or BLOCKS):
        if block.dataset == "fsdd":
            corpus = fa.load_corpus(data / "fsdd")
        else:
            corpus = fa.load_corpus(data / "UrbanSound8K").in_folds(1, 2, 10)
        runs, schedule = Runs(Trainer(corpus), None), Schedule(block.model, 1, block.steps)
        for name, fold in itertools.product(block.recipes, block.folds):
            if (key := block.key(name, fold)) in finished():
                continue
            split, recipe = corpus.split(fold, validation=False), _recipe(block, name, corpus)
            scores = runs.score(recipe, split, schedule, on="test", description=" ".join(key))
            values = (*key, round(scores["accuracy"], 4), round(scores["weighted_f1"], 4))
            rows = [*finished().values(), dict(zip(COLUMNS, values, strict=True))]
            storage.write_csv(RESULTS, COLUMNS, rows)
            print(*values, flush=True)


def tables():
    done, rows, waiting = finished(), [], []
    for title, block in BLOCKS.items():
        whole = [n for n in block.recipes if all(block.key(n, f) in done for f in block.folds)]
        whole = whole if "none" in whole else []
        if missing := [name for name in block.recipes if name not in whole]:
            waiting.append(f"`{title}`" + (f" ({', '.join(missing)})" if whole else ""))
        runs = [done[block.key(name, fold)] for name in whole for fold in block.folds]
        runs = [run | {key: float(run[key]) for key in COLUMNS[7:]} for run in runs]
        papers = PAPER[block.model, block.features] if block.dataset != "fsdd" else {}
        for name, *ours in summarise(runs, ()).rows() if runs else ():
            paper = papers.get(name.removesuffix("_bands"), "")
            rows.append([f"`{title}`", f"{block.steps:,}", f"`{name}`", *ours, paper])
    header = [
        "Block",
        "Steps",
        "Recipe",
        "Accuracy %",
        "Weighted F1 %",
        "Gain",
        "p (Holm)",
        "Verdict",
        "Paper",
    ]
    text = table(header, rows) + (f"\n\nNot measured: {', '.join(waiting)}." if waiting else "")
    fill(Path("docs/accuracy.md"), {"results": text})


if __name__ == "__main__":
    if sys.argv[1:2] == ["run"] and len(sys.argv) > 2:
        run(Path(sys.argv[2]), sys.argv[3:])
    elif sys.argv[1:] == ["tables"]:
        tables()
    else:
        sys.exit(__doc__)
