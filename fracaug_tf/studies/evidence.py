"""Decides whether a search has found anything, given how much validation scores vary."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# Runs on seeds that no trial used, for the starting recipe and for its challenger.
REPEATS = 3
# What suits the validation speakers or recordings may suit others this much less.
_OTHER_CLIPS_ERROR = 0.01
_TITLES = {"best": "the best trial", "none": "no augmentation"}

# Which validation clips each run got right, as `(runs, clips)`.
Hits = np.ndarray


def noise(first: Hits, second: Hits) -> float:
    """The 95% margin of the difference in accuracy, over the choice of clips and of seeds."""
    clips = first.shape[1]
    # Clips that all agree still say little if they are few.
    spread = max(float(np.var(first.mean(axis=0) - second.mean(axis=0))), 1 / clips)
    repeated = [hits.mean(axis=1).var(ddof=1) for hits in (first, second) if len(hits) > 1]
    seeds = float(np.mean(repeated)) * (1 / len(first) + 1 / len(second))
    return 1.96 * math.sqrt(spread / clips + seeds + _OTHER_CLIPS_ERROR**2)


def verdict(
    start: Hits, challengers: Mapping[str, Hits], repeat: Callable[[str], Hits]
) -> dict[str, Any]:
    """Names the recipe to keep: `"start"`, unless the first of the best challengers beats it.

    The best of many runs flatters itself, so it is judged on what `repeat` gives for its name.
    """
    name = max(challengers, key=lambda name: challengers[name].mean())
    if challengers[name].mean() <= start.mean():
        conclusion = "No trial scored above the recipe as given, so it stays."
        return {"chosen": "start", "final": None, "conclusion": conclusion}
    again = repeat(name)
    gain, margin = float(again.mean() - start.mean()), noise(again, start)
    final = {"challenger": name, "score": float(again.mean()), "gain": gain, "noise": margin}
    conclusion = (
        f"On {REPEATS} new seeds, {_TITLES[name]} differed from the recipe as given by "
        f"{100 * gain:+.1f} ± {100 * margin:.1f} points, so "
        + ("it is chosen." if gain > margin else "the recipe stays.")
    )
    return {"chosen": name if gain > margin else "start", "final": final, "conclusion": conclusion}
