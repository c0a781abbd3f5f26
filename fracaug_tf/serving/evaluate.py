"""Scores a trained model on labelled recordings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import plots, progress, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import clip_starts
from fracaug_tf.serving.listening import Piece, listen, load_for
from fracaug_tf.serving.scores import scores
from fracaug_tf.serving.stress import CLEAN, CONDITIONS
from fracaug_tf.serving.trained import load_model, model_info

_FILES = ("metrics.json", "confusion_matrix.png", "stress.csv", "stress.png")


def _scores(
    model: keras.Model, corpus: Corpus, audio: Iterable[np.ndarray], title: str
) -> dict[str, Any]:
    info, samples = model_info(model), model.input_shape[1]

    def pieces() -> Iterator[Piece]:
        for number, clip in enumerate(audio):
            starts = clip_starts(len(clip), samples, info.sample_rate)
            yield from ((number, clip[start : start + samples]) for start in starts)

    rows = []
    with progress.bar(title, len(corpus)) as advance:
        for heard in listen(model, pieces()):
            rows.append(heard.overall(info.multi_label))
            advance(1)
    return scores(corpus, np.array(rows))


def _as_taken_by(model: keras.Model, corpus: Corpus) -> Corpus:
    info = model_info(model)
    corpus = corpus.with_classes(info.class_names).at_rate(info.sample_rate)
    return replace(corpus, label_sets=corpus.label_flags) if info.multi_label else corpus


def _measure(model: keras.Model, corpus: Corpus, stress: bool) -> dict[str, Any]:
    metrics = _scores(model, corpus, corpus.clips.read(corpus.rows), CLEAN)
    missed = metrics.pop("wrong")
    metrics["missed"] = list(dict.fromkeys(map(corpus.clips.name, corpus.rows[missed])))
    if stress:
        metrics["stress"] = {CLEAN: metrics["accuracy"]} | {
            title: _scores(model, corpus, change(corpus), title)["accuracy"]
            for title, change in CONDITIONS.items()
        }
    return metrics | {"class_names": list(corpus.class_names)}


def _store(metrics: dict[str, Any], out: Path) -> None:
    storage.claim(out, "evaluate")
    for name in _FILES:
        (out / name).unlink(missing_ok=True)
    confusion = plots.confusion_matrix(np.array(metrics["confusion"]), metrics["class_names"])
    plots.save(confusion, out / "confusion_matrix.png")
    if "stress" in metrics:
        columns = stress_columns(metrics)
        rows = (
            {"condition": x} | {k: own[x] for k, own in columns.items()} for x in metrics["stress"]
        )
        storage.write_csv(out / "stress.csv", ["condition", *columns], rows)
        plots.save(plots.stress(columns, metrics["clips"]), out / "stress.png")
    storage.write_json(out / "metrics.json", metrics)


def stress_columns(metrics: dict[str, Any]) -> dict[str, dict[str, float]]:
    """The accuracy under each condition, for the model and for any baseline."""
    both = {"model": metrics, "baseline": metrics.get("baseline")}
    return {name: own["stress"] for name, own in both.items() if own}


def evaluate(
    model: keras.Model | storage.PathLike,
    data: Corpus | storage.PathLike,
    *,
    stress: bool = False,
    baseline: keras.Model | storage.PathLike | None = None,
    folds: Sequence[str | int] | str | int | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Scores a model on labelled clips, whose classes are matched with its own by name.

    Args:
        model: One that `train` made, its file or its folder.
        data: A corpus or its path. Copies from `augment` are left out.
        stress: Also scores the clips when quieter, in noise, in a room, over a telephone's band,
            and after real MP3 and Opus encoding.
        baseline: Another model to score on the same clips, such as one without augmentation.
        folds: Those to score. By default the data's test split, or without one, every clip.
        out: A folder for `metrics.json`, the confusion matrix and `stress.csv` with its picture.

    Returns:
        The scores of `train`'s `metrics.json`, the `missed` files, and if they were asked for, the
        accuracies under `stress` and all the same for the `baseline`.
    """
    out = None if out is None else Path(out)
    with storage.occupied(out, "evaluate"):
        if out and (out / "metrics.json").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "an evaluation")
        models = [load_model(one) for one in (model, baseline) if one is not None]
        corpus = (data if isinstance(data, Corpus) else load_for(models[0], data)).originals()
        folds = [folds] if isinstance(folds, str | int) else folds
        if folds or corpus.test_folds == ("test",):
            corpus = corpus.in_folds(*folds or ["test"])
        if not len(corpus):
            raise ValueError("There are no clips to score.")
        parts = [_as_taken_by(one, corpus) for one in models]
        metrics, *other = (_measure(*pair, stress) for pair in zip(models, parts, strict=True))
        metrics["clips"] = len(corpus)
        metrics["folds"] = [corpus.fold_names[fold] for fold in np.unique(corpus.folds)]
        metrics |= {"baseline": other[0]} if other else {}
        if out:
            _store(metrics, out)
    return metrics
