"""Fills docs/accuracy.md from the results."""

from pathlib import Path

import numpy as np

from benchmarks.accuracy import averaging, blocks
from benchmarks.speed.report import fill, table
from fracaug_tf.studies.report import BASELINE, summarise

PAGE = Path("docs/accuracy.md")
_SCORES = ["Recipe", "Accuracy %", "Weighted F1 %", "Gain", "p (Holm)", "Verdict"]
# The paper's ten-fold accuracies. It trained each set for the same epochs.
_PAPER = {
    "log_mel": {"none": 64.8, "paper_mask": 65.8, "paper_warp": 69.4, "paper_3_3": 70.3},
    "longer": {"none": 64.8, "paper_3_3": 70.3},
    "mel": {"none": 58.6, "paper_3_3": 62.5},
    "dense_256": {"none": 66.3, "paper_3_3": 71.4},
    "resnet18": {"none": 62.0, "paper_3_3": 68.1},
}


def _rows(name, done):
    """Each recipe of a block against its first."""
    block = blocks.BLOCKS[name]
    share = {"test_share": 1 / 2 if block.dataset == "urbansound8k" else 1 / 4}
    runs = [
        run._asdict()
        | done[run]
        | share
        | ({"recipe": BASELINE} if run.recipe == block.recipes[0] else {})
        for run in block.runs()
    ]
    rows = zip(block.recipes, summarise(runs, ()).rows(), strict=True)
    return [[f"`{recipe}`", *scores] for recipe, (_, *scores) in rows]


def _by_block(names, done):
    return [
        [f"`{name}`", f"{blocks.BLOCKS[name].steps:,}", *row]
        for name in names
        for row in _rows(name, done)
    ]


def _beside_the_paper(done):
    rows = [
        [*row, _PAPER[row[0].strip("`")][row[2].strip("`").removesuffix("_bands")]]
        for row in _by_block(_PAPER, done)
    ]
    return table(["Block", "Steps", *_SCORES, "Paper"], rows)


def _by_fold(done):
    runs, rows = blocks.BLOCKS["recommended"].runs(), []
    groups = {"1": "1", "2": "2", "10, not used to choose": "10", "All three": "1 2 10"}
    for title, folds in groups.items():
        plain, augmented = (
            100
            * np.mean(
                [done[r]["accuracy"] for r in runs if r.recipe == n and r.fold in folds.split()]
            )
            for n in ("none", "recommended")
        )
        gains = f"{augmented - plain:+.1f}", f"{augmented / plain - 1:+.1%}"
        rows.append([title, f"{plain:.1f}", f"{augmented:.1f}", *gains])
    return table(["Test fold", "`none` %", "`recommended` %", "Gain", "Relative"], rows)


def _averaged():
    scores, rows = (
        np.genfromtxt(averaging.RESULTS, delimiter=",", names=True, dtype=None, encoding="utf-8"),
        [],
    )
    for recipe in np.unique(scores["recipe"]):
        own = scores[scores["recipe"] == recipe]
        rows.append([f"`{recipe}`", *(f"{100 * own[view].mean():.1f}" for view in averaging.VIEWS)])
    return table(["Trained with", "Plain %", "Five warps %", "Three masks %"], rows)


def write(page=PAGE):
    done = blocks.finished()
    preset = ("recommended", "esc10_long", "esc10", "esc10_brief", "fsdd")
    tables = {
        "folds": _by_fold(done),
        "recommended": table(["Block", "Steps", *_SCORES], _by_block(preset, done)),
        "fractional": table(_SCORES, _rows("fractional_part", done)),
        "averaging": _averaged(),
        "paper": _beside_the_paper(done),
        "speech": table(_SCORES, _rows("speech", done)),
    }
    fill(page, tables)
