import keras
import numpy as np
import pytest
import scipy.stats

import fracaug_tf as fa
from fracaug_tf.experiments import protocols
from fracaug_tf.experiments.comparison import summarise
from fracaug_tf.experiments.statistics import holm
from fracaug_tf.experiments.trainer import Trainer
from tests.helpers import read_csv, tiny_model

QUICK = {"model": tiny_model, "steps": 3}


def runs_of(**accuracies):
    return [
        {
            "recipe": name,
            "fold": fold,
            "seed": 0,
            "accuracy": a,
            "weighted_f1": a,
            "confusion": [[100 * a, 100 - 100 * a], [0, 0]],
        }
        for name, values in accuracies.items()
        for fold, a in enumerate(values)
    ]


def test_statistics_equal_scipys():
    none, good, noisy = [0.5, 0.6, 0.7, 0.4], [0.6, 0.71, 0.79, 0.5], [0.6, 0.55, 0.72, 0.38]
    result = summarise(runs_of(none=none, good=good, noisy=noisy), ["a", "b"])
    expected, score = scipy.stats.ttest_rel(good, none), result.scores["good"]
    assert score.p_value == pytest.approx(2 * expected.pvalue)
    assert score.gain.mean + score.gain.margin == pytest.approx(expected.confidence_interval().high)
    assert score.class_gains == [pytest.approx(0.1), None]
    assert (score.verdict, result.scores["noisy"].verdict) == ("helps", "within noise")
    assert "too few runs" in str(summarise(runs_of(none=[0.1], good=[0.9]), ["a", "b"]))


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_runs_are_paired_stored_and_reused(corpus, tmp_path, monkeypatch):
    fitted, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda *a, **k: fitted.append(1) or fit(*a, **k))
    small = fa.compare(corpus, ["specaugment"], folds=[1], out=tmp_path, **QUICK)
    large = fa.compare(corpus, ["specaugment"], folds=[1, 2], out=tmp_path, **QUICK)
    assert len(fitted) == 4 and all(run in large.runs for run in small.runs)
    rows = read_csv(tmp_path / "runs.csv")
    assert [(r["recipe"], r["fold"], r["steps"]) for r in rows] == [
        (n, f, "3") for n in ("none", "specaugment") for f in "12"
    ]
    assert len(read_csv(tmp_path / "classes.csv")) == 3 and (tmp_path / "comparison.png").exists()
    with pytest.raises(FileExistsError, match="lacks"):
        fa.compare(corpus, ["specaugment"], folds=[1], out=tmp_path, **QUICK)


def test_equal_epochs_is_the_papers_protocol(corpus, tmp_path):
    ((_, result),) = protocols.reproduce_paper(corpus, tmp_path, rows=["mel"], folds=[1], **QUICK)
    assert {run["recipe"]: run["steps"] for run in result.runs} == {
        "none": 3,
        "paper_mask": 6,
        "paper_warp": 6,
        "paper_3_3": 18,
    }
    assert {run["features"] for run in result.runs} == {"mel"}


def test_edaudio_intervals_scale_with_the_clips(corpus):
    recipes = protocols.edaudio_recipes(corpus)
    assert len(recipes) == 15
    np.testing.assert_allclose(recipes["pitch_shift"].stages[0].settings["interval_seconds"], 0.2)


def test_recipes_with_different_features_are_refused(corpus):
    recipes = {"a": "specaugment", "b": {"features": {"num_mels": 20}, "stages": ["gain"]}}
    with pytest.raises(ValueError, match="different features"):
        fa.compare(corpus, recipes)


def test_a_path_is_loaded_as_the_recipe_asks(tones, tmp_path):
    recipe = {"seconds": 0.25, "sample_rate": 4000, "stages": ["gain"]}
    loaded = fa.load_corpus(tones, sample_rate=4000, seconds=0.25)
    for data in (tones, loaded):
        fa.compare(data, [recipe], folds=[1], out=tmp_path, **QUICK)
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_runs_keep_the_precision_policy_and_are_stored_under_it(corpus, tmp_path, monkeypatch):
    seen, fit = [], Trainer.fit
    monkeypatch.setattr(
        Trainer, "fit", lambda *a, **k: seen.append(a[1].compute_dtype) or fit(*a, **k)
    )
    for policy in ("mixed_bfloat16", "float32"):
        keras.config.set_dtype_policy(policy)
        fa.compare(corpus, ["specaugment"], folds=[1], steps=1, out=tmp_path)
    assert seen == ["bfloat16"] * 2 + ["float32"] * 2
