"""Runs `tune` with no options, and scores what it chose on the test fold."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np

import fracaug_tf as fa
from benchmarks.accuracy import blocks
from fracaug_tf import storage

RESULTS = Path("benchmarks/results/tuning.json")
_TREMOLO_HZ = (8, 10, 12.5, 15.6)


class Search(NamedTuple):
    """`steps` is a trial's length. None is the default, a third of a run."""

    task: str
    fold: str
    steps: int | None = None

    @property
    def key(self):
        recipe = fa.load_recipe("recommended").fingerprint()
        return f"{self.task}-{recipe}-{self.fold}-{self.steps or 0}"


TASKS = ("tremolo", "fsdd_10", "esc10_5")
SEARCHES = {
    f"tune_{task}": [Search(task, fold) for fold in blocks.FIVE_FOLDS] for task in TASKS
} | {"tune_longer": [Search(task, "5", 1200) for task in ("tremolo", "fsdd_10")]}


def tremolo(data):
    """FSDD's digits, labelled by the rate of a tremolo, which a change of tempo destroys."""
    digits, random = blocks.load_corpus(data, "fsdd"), np.random.default_rng(0)
    rates = random.choice(_TREMOLO_HZ, len(digits))
    clips = []
    for (audio, length), hz in zip(digits.waveforms(), rates, strict=True):
        turns = hz * np.arange(length) / digits.sample_rate + random.random()
        clips.append(audio[:length] * (0.55 + 0.45 * np.sin(2 * np.pi * turns)))
    labels = [f"{hz:g} Hz" for hz in rates]
    return fa.Corpus.from_arrays(clips, labels, digits.sample_rate, digits.speakers)


def finished():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def _search(data, search):
    known = search.task in blocks.DATASETS
    corpus = blocks.load_corpus(data, search.task) if known else tremolo(data)
    few = blocks.DATASETS[search.task][1] if known else 25
    options, start = {"clips_per_class": few, "test_fold": search.fold}, time.process_time()
    resumed = (out := blocks.MODELS / search.key).exists()
    tuned = fa.tune(corpus, steps=search.steps, out=out, overwrite=True, **options)
    found = tuned.tuning
    result = {
        "cpu_seconds": None if resumed else round(time.process_time() - start),
        "chosen": found["best"]["change"] if found["chosen"] == "best" else found["chosen"],
        "trials": {trial["change"]: round(trial["score"], 4) for trial in found["trials"]}
        | {name: round(found[f"{name}_score"], 4) for name in ("start", "baseline")},
    }
    if search.steps:
        return result

    def accuracy(recipe):
        return round(fa.train(corpus, recipe, **options).metrics["accuracy"], 4)

    if known:
        run = blocks.BLOCKS[search.task].runs("recommended")[int(search.fold) - 1]
        default = blocks.finished()[run]["accuracy"]
    else:
        default = accuracy(None)
    kept = found["chosen"] == "start"
    return result | {"default": default, "tuned": default if kept else accuracy(tuned)}


def run_searches(data, name):
    for search in SEARCHES[name]:
        if search.key not in finished():
            result = _search(data, search)
            with filelock.FileLock(blocks.MODELS / "results.lock"):
                results = finished() | {search.key: result}
                storage.write_json(RESULTS, dict(sorted(results.items())))
            print(search, result, flush=True)
