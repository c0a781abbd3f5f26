"""Turns a round's factors into runs.

A round varies all of its factors at once, each in a balanced random order. Every run then informs
every factor, which gives far smaller errors than changing one thing at a time.
"""

import random
from typing import NamedTuple

from benchmarks.search.tasks import TASKS


class Run(NamedTuple):
    task: str
    test: str
    seed: int
    features: dict
    network: dict
    training: dict
    recipe: dict


class Round(NamedTuple):
    """`factors` holds changes to `base` by name and then by level. A first level is the control.

    `sizes` gives for each task its seeds, and the runs for each test split and seed.
    """

    base: dict
    factors: dict[str, dict[str, dict]]
    sizes: dict[str, tuple[range, int]]


def changed(settings, *changes):
    """Nested settings with changes merged in. None removes an entry."""
    settings = dict(settings)
    for change in changes:
        for name, value in change.items():
            if isinstance(value, dict):
                value = changed(settings.get(name, {}), value)
            settings[name] = value
    return {name: value for name, value in settings.items() if value is not None}


def runs(plan):
    """Yields each run of a round, with its level of each factor."""
    for task, (seeds, count) in plan.sizes.items():
        for seed in seeds:
            for test in TASKS[task].tests:
                columns = {}
                for factor, levels in plan.factors.items():
                    order = random.Random(f"{task} {test} {seed} {factor}")
                    names = order.sample(list(levels), len(levels))
                    columns[factor] = order.sample((names * count)[:count], count)
                for row in range(count):
                    levels = {factor: column[row] for factor, column in columns.items()}
                    changes = [plan.factors[factor][level] for factor, level in levels.items()]
                    yield Run(task, test, seed, **changed(plan.base, *changes)), levels
