"""Figures. They are drawn without pyplot, so they need no display and leave no global state."""

import collections
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from fracaug_tf.storage import atomic

_MAX_NAMED_CLASSES = 60


def _text(name: str) -> str:
    """Keeps a name from being read as mathematics, and within the margins."""
    return (name if len(name) <= 40 else name[:39] + "…").replace("$", r"\$")


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)


def learning_curves(history: Mapping[str, Sequence[float]]) -> Figure:
    figure = _figure(9, 3.5)
    for axes, metric in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for key, label in ((metric, "training"), (f"val_{metric}", "validation")):
            if key in history:
                axes.plot(np.arange(len(history[key])) + 1, history[key], ".-", label=label)
        axes.set(xlabel="epoch", ylabel=metric)
        axes.legend()
    return figure


def confusion_matrix(counts: np.ndarray, class_names: Sequence[str]) -> Figure:
    size = min(4 + 0.3 * len(class_names), 18)
    figure = _figure(size, size)
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true", title="Held-out clips")
    if len(class_names) <= _MAX_NAMED_CLASSES:
        names = list(map(_text, class_names))
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in zip(*np.nonzero(counts), strict=True):
            color = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=color)
    return figure


def search(summary: Mapping[str, Any]) -> Figure:
    """Every full-length trial in `trials.json`, against the recipe as it was given."""
    best = summary["best"]
    trials = [trial for trial in summary["trials"] if trial["epochs"] == best["epochs"]]
    # One panel of single changes, or one for each setting that was drawn.
    names = [None] if "change" in best else list(best["values"])
    columns = min(len(names), 2)
    rows = -(-len(names) // columns)
    figure = _figure(max(5 * columns, 9), 1.5 + (2.8 * rows if names[0] else 0.4 * len(trials) + 1))
    start, noise, none = (100 * summary[key] for key in ("start_score", "noise", "baseline_score"))
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(rows, columns, number)
        band = max(start - noise, 0), min(start + noise, 100)
        axes.axvline(start, color="black", label="the recipe as given")
        axes.axvspan(*band, color="0.88", label=f"within noise of it (±{noise:.1f} points, 95%)")
        axes.axvline(none, color="C1", linestyle="--", label="no augmentation")
        for row, trial in enumerate(trials):
            places = np.atleast_1d(trial["values"][name] if name else row)
            color, label = ("C3", "the best trial") if trial == best else ("C0", "a trial")
            axes.plot([100 * trial["score"]] * len(places), places, "o-", color=color, label=label)
        axes.set_xlabel(f"accuracy on {summary['validation_clips']} validation clips, %")
        if name:
            axes.set_ylabel(_text(name))
        else:
            axes.set_yticks(range(len(trials)), [_text(trial["change"]) for trial in trials])
            axes.invert_yaxis()
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3)
    figure.suptitle(textwrap.fill(summary["conclusion"], 95))
    return figure


def comparison(
    differences: Mapping[str, tuple[float, float | None]],
    class_changes: Mapping[str, Sequence[float | None]],
    class_names: Sequence[str],
) -> Figure:
    """Each recipe's gain over no augmentation with its margin, and the gain per class."""
    names = list(map(_text, differences))
    figure = _figure(12, 2.8 + 0.35 * len(names))
    overall, per_class = figure.subplots(1, 2, sharey=True)
    means = [100 * mean for mean, _ in differences.values()]
    margins = [100 * (margin or 0) for _, margin in differences.values()]
    overall.errorbar(means, range(len(names)), xerr=margins, fmt="o", capsize=3)
    overall.axvline(0, color="black", linestyle=":")
    overall.set_yticks(range(len(names)), names)
    overall.set_xlabel("gain in points, with 95% interval")

    changes = 100 * np.nan_to_num(np.array(list(class_changes.values()), float))
    limit = max(np.abs(changes).max(), 1)
    image = per_class.imshow(changes, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    if len(class_names) <= _MAX_NAMED_CLASSES:
        labels = list(map(_text, class_names))
        per_class.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    figure.colorbar(image, label="recall gain in points")
    return figure


def stress(columns: Mapping[str, Mapping[str, float]], clips: int) -> Figure:
    """Each model's accuracy under each condition."""
    conditions, height = list(next(iter(columns.values()))), 0.8 / len(columns)
    figure = _figure(8, 1.5 + 0.3 * len(conditions) * len(columns))
    axes = figure.subplots()
    for number, (name, scores) in enumerate(columns.items()):
        places = np.arange(len(conditions)) - 0.4 + (number + 0.5) * height
        bars = axes.barh(places, [100 * x for x in scores.values()], height, label=name)
        axes.bar_label(bars, fmt="%.1f", padding=2)
    axes.set_yticks(range(len(conditions)), conditions)
    axes.set(xlim=(0, 108), xlabel=f"accuracy on {clips} clips, %")
    axes.invert_yaxis()
    if len(columns) > 1:
        figure.legend(loc="outside upper center", ncols=len(columns))
    return figure


def timeline(events: Sequence[Any], levels: np.ndarray, seconds: float, title: str) -> Figure:
    """A recording's level, above a row of events for each class. Likelier ones are darker."""
    counts = collections.Counter(event.label for event in events)
    names = sorted(name for name, _ in counts.most_common(_MAX_NAMED_CLASSES))
    rows = 0.5 + 0.25 * len(names)
    figure = _figure(12, 2.2 + rows)
    level, axes = figure.subplots(2, sharex=True, height_ratios=[1.2, rows])
    starts = np.arange(0, len(levels), max(len(levels) // 2000, 1))
    shown = np.maximum.reduceat(levels, starts)
    floor = max(shown.min(), shown.max() - 70) - 3
    level.fill_between(starts / len(levels) * seconds, floor, np.maximum(shown, floor), color="0.6")
    level.set(ylabel="level, dB", title=_text(title))
    for row, name in enumerate(names):
        own = [event for event in events if event.label == name]
        colors = [to_rgba(f"C{row}", event.probability) for event in own]
        spans = [(event.start, event.end - event.start) for event in own]
        axes.broken_barh(spans, (row - 0.4, 0.8), color=colors, linewidth=0.5)
    axes.set_yticks(range(len(names)), list(map(_text, names)))
    axes.set(xlim=(0, seconds), ylim=(max(len(names), 1) - 0.5, -0.5), xlabel="seconds")
    return figure


def before_and_after(
    titles: Sequence[str],
    images: Sequence[np.ndarray],
    seconds: float,
    band_hz: np.ndarray,
    waveforms: Sequence[np.ndarray] = (),
    notes: Sequence[str] = (),
) -> Figure:
    """Mel images of `(frames, bands)` on one colour scale, above lines of `notes`."""
    figure = _figure(4.5 * len(images), (3.8 if waveforms else 2.8) + 0.16 * len(notes))
    ratios = [1, 2.5] if waveforms else [1]
    grid = figure.subplots(
        len(ratios), len(images), squeeze=False, sharex=True, sharey="row", height_ratios=ratios
    )
    brightest = max(float(image.max()) for image in images)
    audible = images[0][images[0] >= images[0].max() - 90]
    darkest = float(np.percentile(audible, 10))
    for column, (title, image) in enumerate(zip(titles, images, strict=True)):
        grid[0, column].set_title(_text(title))
        shown = grid[-1, column].imshow(
            image.T,
            origin="lower",
            aspect="auto",
            cmap="magma",
            extent=(0, seconds, -0.5, len(band_hz) - 0.5),
            vmin=darkest,
            vmax=brightest,
        )
        grid[-1, column].set_xlabel("seconds")
    for axes, waveform in zip(grid[0], waveforms, strict=False):
        starts = np.arange(0, len(waveform), max(len(waveform) // 2000, 1))
        low, high = np.minimum.reduceat(waveform, starts), np.maximum.reduceat(waveform, starts)
        axes.fill_between(starts / len(waveform) * seconds, low, high, linewidth=0.3, color="C0")
    ticks = [hz for hz in 250 * 2 ** np.arange(11) if band_hz[-1] / 50 < hz <= band_hz[-1]]
    places = np.interp(ticks, band_hz, np.arange(len(band_hz)))
    grid[-1, 0].set_yticks(places, [f"{hz / 1000:g}" for hz in ticks])
    grid[-1, 0].set_ylabel("kHz, on the Mel scale")
    figure.colorbar(shown, ax=grid[-1], label="dB")
    if notes:
        figure.supxlabel("\n".join(notes), x=0.01, ha="left", fontsize=8, parse_math=False)
    return figure
