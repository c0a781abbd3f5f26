import keras
import numpy as np
import pytest
import scipy.stats

import fracaug_tf as fa
from fracaug_tf.studies import protocols, store
from fracaug_tf.studies.report import summarise
from fracaug_tf.studies.statistics import holm
from fracaug_tf.training import run as running
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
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


def test_statistics_are_scipys_with_nadeau_and_bengios_correction():
    none, good, noisy = [0.5, 0.6, 0.7, 0.4], [0.6, 0.71, 0.79, 0.5], [0.6, 0.55, 0.72, 0.38]
    result = summarise(runs_of(none=none, good=good, noisy=noisy), ["a", "b"])
    plain, score = scipy.stats.ttest_rel(good, none), result.scores["good"]
    # Four folds test on a third as many clips as they train on.
    widening = np.sqrt(1 + 4 / 3)
    assert score.p_value == pytest.approx(2 * 2 * scipy.stats.t.sf(plain.statistic / widening, 3))
    assert score.gain.margin == pytest.approx(widening * (plain.confidence_interval().high - 0.1))
    assert score.class_gains == [pytest.approx(0.1), None]
    assert (score.verdict, result.scores["noisy"].verdict) == ("helps", "within noise")
    assert "too few runs" in str(summarise(runs_of(none=[0.1], good=[0.9]), ["a", "b"]))


@pytest.mark.parametrize(
    "gain, folds, verdict",
    [(0.1, 5, "helps"), (-0.1, 3, "hurts"), (0, 5, "within noise"), (0.01, 2, "within noise")],
)
def test_the_same_gain_in_every_fold_is_no_noise_unless_it_is_one_clip(gain, folds, verdict):
    none = np.linspace(0.4, 0.8, folds)
    assert summarise(runs_of(none=none, same=none + gain), []).scores["same"].verdict == verdict


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.slow
def test_runs_are_paired_stored_and_reused(corpus, tmp_path, monkeypatch):
    fitted, fit = [], running._fit
    monkeypatch.setattr(running, "_fit", lambda *a, **k: fitted.append(1) or fit(*a, **k))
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


@pytest.mark.slow
def test_equal_epochs_is_the_papers_protocol(corpus, tmp_path):
    ((_, result),) = protocols.reproduce_paper(corpus, tmp_path, rows=["mel"], folds=[1], **QUICK)
    assert {run["recipe"]: run["steps"] for run in result.runs} == {
        "none": 3,
        "paper_mask": 6,
        "paper_warp": 6,
        "paper_3_3": 18,
    }
    assert {run["features"] for run in result.runs} == {"mel"}


def test_edaudios_protocol_tries_the_presets_and_both_fractional_methods():
    recipes = protocols.edaudio_recipes()
    assert len(recipes) == 15 and recipes["pitch_shift"] == fa.load_recipe("pitch_shift")


def test_recipes_with_different_features_are_refused(corpus):
    recipes = {"a": "specaugment", "b": {"features": {"num_mels": 20}, "stages": ["gain"]}}
    with pytest.raises(ValueError, match="different features"):
        fa.compare(corpus, recipes)


@pytest.mark.slow
def test_a_path_is_loaded_as_the_recipe_asks(tones, tmp_path):
    recipe = {"seconds": 0.25, "sample_rate": 4000, "stages": ["gain"]}
    loaded = fa.load_corpus(tones, sample_rate=4000, seconds=0.25)
    for data in (tones, loaded):
        fa.compare(data, [recipe], folds=[1], out=tmp_path, **QUICK)
    assert len(list((tmp_path / "runs").iterdir())) == 2


@pytest.mark.slow
def test_runs_keep_the_precision_policy_and_are_stored_under_it(corpus, tmp_path, monkeypatch):
    seen, fit = [], running._fit
    monkeypatch.setattr(
        running, "_fit", lambda *a, **k: seen.append(a[3].compute_dtype) or fit(*a, **k)
    )
    for policy in ("mixed_bfloat16", "float32"):
        keras.config.set_dtype_policy(policy)
        fa.compare(corpus, ["specaugment"], folds=[1], steps=1, out=tmp_path, overwrite=True)
    assert seen == ["bfloat16"] * 2 + ["float32"] * 2


def test_a_runs_identity_follows_all_that_decides_its_score(corpus, monkeypatch):
    def key(model=tiny_model, recipe="specaugment"):
        return Plan(corpus.split(), fa.load_recipe(recipe), Schedule(model)).key

    def weighted(weight):
        return lambda labels, outputs: weight * keras.losses.mean_squared_error(labels, outputs)

    def starting_from(value, loss=None):
        def build(num_classes, input_shape):
            model = tiny_model(num_classes, input_shape)
            model.layers[-1].bias.assign(np.full(num_classes, value))
            model.compile(loss=loss)
            return model

        return build

    keys = [
        key(),
        key(starting_from(1)),
        key(starting_from(2)),
        key(starting_from(2, "mse")),
        *(key(starting_from(2, weighted(weight))) for weight in (1, -1)),
        key("paper_cnn"),
    ]
    assert [
        key(recipe={"stages": [{"specaugment": {"num_time_masks": 2}}]}),
        key("paper_cnn"),
    ] == keys[::6]
    changes = [
        (fa.SpecAugment.__init__, "__defaults__", (3, 2, (0.0, 0.1), (0.0, 0.05))),
        (fa, "__version__", "9"),
        (keras, "__version__", "9"),
    ]
    for change in changes:
        monkeypatch.setattr(*change)
        keys.append(key())
    assert len(set(keys)) == 10


@pytest.mark.slow
def test_a_layer_that_a_model_function_reuses_starts_afresh_in_every_run(corpus):
    shared = keras.layers.Dense(3)
    shared.build((None, 32))
    before = shared.get_weights()[0]

    def build(input_shape):
        return keras.Sequential(
            [keras.Input(input_shape), keras.layers.GlobalMaxPooling1D(), shared]
        )

    fa.compare(
        corpus,
        [{"features": {"num_mels": 32}, "stages": ["gain"]}],
        folds=[1],
        model=build,
        steps=2,
    )
    np.testing.assert_array_equal(shared.get_weights()[0], before)


@pytest.mark.slow
def test_a_network_that_is_used_again_trains_as_a_new_one_does(corpus):
    batches, split = Batches(corpus), corpus.split(validation=False)
    losses = []
    for seed in (0, 1, 0):
        plan = Plan(split, fa.load_recipe("none"), Schedule(steps=3, seed=seed))
        store.scores_of(plan, batches, None, "")
        losses.append(store._traced[batches][1].history.history["loss"])
    assert losses[0] == losses[2] != losses[1]
