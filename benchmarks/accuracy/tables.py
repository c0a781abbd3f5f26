"""Fills docs/accuracy.md from the results."""

import collections
from pathlib import Path

import numpy as np

from benchmarks.accuracy import blocks, tuning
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
# Each block's title, and the folds whose scores played no part in choosing the defaults.
_DEFAULTS = {
    "fsdd": ("FSDD", ("1", "4")),
    "esc10": ("ESC-10", ("4", "5")),
    "urbansound8k": ("UrbanSound8K", ("10",)),
    "fsdd_10": ("FSDD, 10 clips per class", ("1", "4")),
    "esc10_5": ("ESC-10, 5 clips per class", ("4", "5")),
}


def _rows(name, done, score="accuracy"):
    """Each recipe of a block against its first."""
    block = blocks.BLOCKS[name]
    share = {"test_share": 1 / 2 if block.dataset == "urbansound8k" else 1 / 4}
    runs = [
        run._asdict()
        | done[run]
        | share
        | {"recipe": own if number else BASELINE, "accuracy": done[run][score]}
        for number, own in enumerate(block.recipes)
        for run in block.runs(own)
    ]
    rows = zip(block.recipes, summarise(runs, ()).rows(), strict=True)
    return [[f"`{recipe}`", *scores] for recipe, (_, *scores) in rows]


def _beside_the_paper(done):
    rows = [
        [f"`{name}`", f"{blocks.BLOCKS[name].steps:,}", *row, theirs[recipe.removesuffix("_bands")]]
        for name, theirs in _PAPER.items()
        for recipe, row in zip(blocks.BLOCKS[name].recipes, _rows(name, done), strict=True)
    ]
    return table(["Block", "Steps", *_SCORES, "Paper"], rows)


def _mean(name, recipe, done, score="accuracy", folds=None):
    """In percent."""
    runs = [run for run in blocks.BLOCKS[name].runs(recipe) if not folds or run.fold in folds]
    return 100 * np.mean([done[run][score] for run in runs])


def _default(done):
    rows = []
    for name, (title, unused) in _DEFAULTS.items():
        plain, augmented = (_mean(name, recipe, done) for recipe in ("none", "recommended"))
        *_, gain, _, verdict = _rows(name, done)[1]
        cut = f"{(augmented - plain) / (100 - plain):.0%}"
        apart = (f"{_mean(name, own, done, folds=unused):.1f}" for own in ("none", "recommended"))
        rows.append([title, f"{plain:.1f}", f"{augmented:.1f}", gain, verdict, cut, *apart])
    head = ["Data", "`none` %", "`recommended` %", "Gain", "Verdict", "Errors cut"]
    return table([*head, "Unseen folds: `none` %", "`recommended` %"], rows)


def _is_done(name, done):
    return all(run in done for _, run in blocks.BLOCKS[name].jobs())


def _whisper(done):
    """The data sets whose every fold has been run."""
    rows = []
    for data, (title, _) in _DEFAULTS.items():
        if _is_done(name := f"{data}_whisper", done):
            means = (f"{_mean(name, own, done):.1f}" for own in blocks.BLOCKS[name].recipes)
            *_, gain, _, verdict = _rows(name, done)[1]
            rows.append([title, *means, gain, verdict])
    return table(["Data", "`none` %", "`pretrained` %", "Gain", "Verdict"], rows)


def _stressed(done):
    rows = []
    for name, (title, _) in _DEFAULTS.items():
        clean, *others = (
            _mean(name, "recommended", done, s) for s in ("accuracy", *blocks.STRESSES)
        )
        rows.append([title, *(f"{round(other - clean, 1) + 0:+.1f}" for other in others)])
    return table(["Data", "20 dB quieter", "Scaled as int16", "Moved in time", "Hiss"], rows)


def _channels(done):
    """The default's accuracy, and each other recipe's gain. Those clear of noise are in bold."""
    rows = []
    for name in (name for name in blocks.BLOCKS if name.endswith("_channels")):
        title = _DEFAULTS[blocks.BLOCKS[name].dataset][0]
        columns = [_rows(name, done, score) for score in ("accuracy", *blocks.CHANNELS)]
        base, *others = zip(*columns, strict=True)
        rows.append([title, base[0][0], *(cells[1].split()[0] for cells in base)])
        for own in others:
            gains = (
                gain if verdict == "within noise" else f"**{gain}**" for *_, gain, _, verdict in own
            )
            rows.append(["", own[0][0], *gains])
    return table(["Data", "Recipe", "As recorded", "MP3, 8 kb/s", "Opus, 6 kb/s", "Rooms"], rows)


def _parts(done):
    rows = []
    for name in ("fsdd_parts", "esc10_parts"):
        title = _DEFAULTS[blocks.BLOCKS[name].dataset][0]
        gains = (gain for *_, gain, _, _ in _rows(name, done)[1:])
        rows.append([title, f"{_mean(name, 'recommended', done):.1f}", *gains])
    return table(["Data", "`recommended` %", "Without the warp", "With the mask"], rows)


def _tuning():
    """The tasks whose every fold has been searched."""
    done, rows = tuning.finished(), []
    for task in tuning.TASKS:
        results = [done.get(search.key) for search in tuning.SEARCHES[f"tune_{task}"]]
        if not all(results):
            continue
        default, tuned, seconds = (
            np.mean([result[key] for result in results if result[key] is not None])
            for key in ("default", "tuned", "cpu_seconds")
        )
        chosen = collections.Counter(result["chosen"] for result in results).most_common()
        listed = "; ".join(f"`{change}` {count}" for change, count in chosen)
        title = _DEFAULTS.get(task, [task.title()])[0]
        scores = f"{100 * default:.1f}", f"{100 * tuned:.1f}"
        rows.append([title, *scores, listed, f"{seconds / 60:.0f}"])
    return table(["Task", "Default %", "Tuned %", "Chosen, in folds", "Core-minutes"], rows)


def write(page=PAGE):
    done = blocks.finished()
    tables = {
        "default": _default(done),
        "stressed": _stressed(done),
        "channels": _channels(done),
        "parts": _parts(done),
        "tuning": _tuning(),
        "whisper": _whisper(done),
        "paper": _beside_the_paper(done),
        "speech": table(_SCORES, _rows("speech", done)),
    }
    fill(page, tables)
