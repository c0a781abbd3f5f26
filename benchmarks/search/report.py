"""Prints what each level of each factor adds to a round's accuracy."""

import numpy as np

from benchmarks.search import design, results


def _effects(found, levels, column):
    """Least-squares effects and their standard errors, within each test split and seed."""
    blocks = sorted({(row["test"], row["seed"]) for row, _ in found})
    inputs = np.array(
        [
            [chosen[factor] == level for factor, level in levels]
            + [(row["test"], row["seed"]) == block for block in blocks]
            for row, chosen in found
        ],
        float,
    )
    scores = np.array([float(row[column]) for row, _ in found])
    effects, _, rank, _ = np.linalg.lstsq(inputs, scores, rcond=None)
    variance = np.sum((scores - inputs @ effects) ** 2) / max(len(scores) - rank, 1)
    errors = np.sqrt(variance * np.abs(np.diag(np.linalg.pinv(inputs.T @ inputs))))
    return dict(zip(levels, zip(effects, errors, strict=True), strict=False))


def _cell(found, effects, factor, level):
    rows = [row for row, chosen in found if chosen[factor] == level]
    if not rows:
        return ""
    accuracy, moved, hiss, seconds = (
        np.mean([float(row[name]) for row in rows])
        for name in ("accuracy", "moved", "hiss", "cpu_seconds")
    )
    effect = (
        "{:+5.1f}±{:3.1f}".format(*effects[factor, level]) if (factor, level) in effects else ""
    )
    changes = f"{moved - accuracy:+4.1f} {hiss - accuracy:+5.1f}"
    return f"{accuracy:4.1f} {effect:9} {changes} {seconds:3.0f}s"


def show(name, plan):
    done = results.read()
    by_task = {}
    for run, chosen in design.runs(plan):
        if row := done.get(results.key(run)):
            by_task.setdefault(run.task, []).append((row, chosen))
    varied = [(factor, level) for factor, own in plan.factors.items() for level in list(own)[1:]]
    effects = {task: _effects(found, varied, "accuracy") for task, found in by_task.items()}

    print(f"\n{name}: mean, effect against the first level, change if moved, with hiss, CPU time")
    print(" " * 26, *(f"| {task}, {len(found)} runs".ljust(33) for task, found in by_task.items()))
    for factor, levels in plan.factors.items():
        for level in levels:
            cells = (_cell(found, effects[task], factor, level) for task, found in by_task.items())
            print(f"{factor} {level}".ljust(26), *(f"| {cell:31}" for cell in cells))
