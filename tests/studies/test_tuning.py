import json

import keras
import keras_tuner
import numpy as np
import pytest

import fracaug_tf as fa
from fracaug_tf.recipes.origins import corpus_for
from tests.helpers import noise, tiny_model, write_wav

QUICK = {"model": tiny_model, "epochs": 1}
MASK = {"stages": [{"fractional_mask": {"alpha": [0, 0.001]}}]}
# The recipe as given and its challenger on three seeds each, and no augmentation.
CLOSING_RUNS = 7


@pytest.fixture
def fits(monkeypatch):
    """Each training's random layers, with training itself left out."""
    seen = []

    def record(plan, batches, pipeline, *_):
        seen.append([x.settings for x in pipeline.rest.walk() if "alpha" in x.settings])

    monkeypatch.setattr("fracaug_tf.training.run._fit", record)
    return seen


@pytest.fixture
def scored(monkeypatch):
    """Makes the score follow the mask's top alpha, and notes the clips scored."""
    seen = set()

    def score(plan, batches, pipeline, network):
        seen.update(plan.scored.rows)
        masks = [x for x in pipeline.rest.walk() if isinstance(x, fa.RandomFractionalMask)]
        accuracy, clips = min(5 * masks[0].alpha[1], 1) if masks else 0.45, len(plan.scored)
        scores = {"accuracy": accuracy, "weighted_f1": accuracy, "confusion": np.eye(3).tolist()}
        return scores | {"wrong": list(range(round(accuracy * clips), clips))}

    monkeypatch.setattr("fracaug_tf.training.run.score", score)
    return seen


def trials(out):
    return json.loads((out / "trials.json").read_text())["trials"]


@pytest.mark.slow
def test_layers_are_tuned_into_a_recipe_that_trains(corpus, tmp_path):
    layers = fa.Compose([fa.RandomGain(), fa.Spectrogram(256), fa.RandomFractionalMel(8000, 32)])
    best = fa.tune(corpus, layers, trials=2, out=tmp_path, **QUICK)
    assert best == fa.load_recipe(tmp_path / "recipe.yaml") and (tmp_path / "scores.png").exists()
    assert set(trials(tmp_path)[0]["values"]) == {
        "gain.gain_db",
        "gain.probability",
        "fractional_mel.alpha",
        "fractional_mel.probability",
    }
    model = fa.train(corpus, best, **QUICK).model
    assert model.get_layer("features").output.shape == (None, 63, 32)


@pytest.mark.parametrize(
    "method, count", [("random", 4), ("bayesian", 4), ("hyperband", 6), ("grid", 4)]
)
@pytest.mark.slow
def test_the_best_on_validation_wins_and_resumes(corpus, tmp_path, fits, scored, method, count):
    options = {"method": method, "trials": 4, "model": tiny_model, "epochs": 3, "out": tmp_path}
    best = fa.tune(corpus, MASK, **options)
    finished = trials(tmp_path)
    assert len(finished) == count and len(fits) == count + CLOSING_RUNS and [] in fits
    assert 5 * best.stages[0].settings["alpha"][1] == pytest.approx(
        max(t["score"] for t in finished if t["epochs"] == 3), abs=1 / 24
    )
    assert scored == set(corpus.split().validation.rows)
    assert fa.tune(corpus, MASK, **options) == best and len(fits) == count + CLOSING_RUNS


def test_the_papers_grid(corpus, fits, scored):
    fa.tune(corpus, {"stages": ["fractional_mel"]}, method="grid", **QUICK)
    assert sorted(fit[0]["alpha"] for fit in fits[:5]) == [
        (-n / 10, n / 10) for n in (5, 4, 3, 2, 1)
    ]


def test_no_augmentation_can_win(corpus, fits, scored):
    best = fa.tune(corpus, MASK, space={"fractional_mask.alpha": (0, 0.01)}, trials=2, **QUICK)
    assert not best.build().is_random


@pytest.mark.slow
def test_a_changed_search_reuses_nothing_and_a_longer_one_extends(corpus, tmp_path, fits, scored):
    def search(bounds, count, **options):
        space = {"fractional_mask.alpha": bounds}
        return fa.tune(corpus, MASK, space=space, trials=count, out=tmp_path, **QUICK, **options)

    search((0.2, 0.3), 2)
    search((0.2, 0.3), 3)
    assert len(fits) == 3 + CLOSING_RUNS
    with pytest.raises(FileExistsError, match="different search"):
        search((0.5, 0.6), 2)
    low, high = search((0.5, 0.6), 2, overwrite=True).stages[0].settings["alpha"]
    assert 0.5 <= low <= high <= 0.6 and len(trials(tmp_path)) == 2


def test_a_search_whose_trials_all_fail_is_an_error(corpus, tmp_path):
    space = {"frequency_mask.width_hz": (3000, 3900)}
    with pytest.raises(ValueError, match=r"Every trial failed.*must fit"):
        fa.tune(
            corpus,
            {"stages": [{"frequency_mask": {"num_bands": 3}}]},
            space=space,
            trials=4,
            out=tmp_path,
            **QUICK,
        )
    assert not (tmp_path / "recipe.yaml").exists()


@pytest.mark.parametrize(
    "recipe, options, cause",
    [
        ("none", {}, "nothing to tune"),
        (
            "fractional",
            {"space": {"fractional_mel.alfa": (0, 1)}},
            "Did you mean 'fractional_mel.alpha'",
        ),
        ("fractional", {"space": {"fractional_mel.alpha": (0, 1)}}, "-0.5 to 0.5"),
        ("fractional", {"method": "stepwise", "space": {"a.b": (0, 1)}}, "takes no ranges"),
        ("fractional", {"method": "bayes"}, "Did you mean 'bayesian'"),
    ],
)
def test_an_impossible_search_is_refused(corpus, recipe, options, cause):
    with pytest.raises(ValueError, match=cause):
        fa.tune(corpus, recipe, **options)


@pytest.mark.parametrize(
    "name", [n for n, c in fa.LAYERS.items() if c.is_random and not n.endswith(("_of", "compose"))]
)
def test_every_layer_is_legal_at_both_ends_of_its_search(corpus, name):
    hypermodel = fa.HyperModel(corpus, {"stages": [name]})
    hp = keras_tuner.HyperParameters()
    hypermodel.values(hp)
    for end in ("min_value", "max_value"):
        hp.values |= {p.name: getattr(p, end) for p in hp.space if p.name != "augment"}
        assert hypermodel.recipe(hp).build(corpus, banks=False).is_random


def test_a_recipe_that_leaves_out_only_its_mel_layer_can_be_tuned(corpus):
    knobs = fa.HyperModel(corpus, {"stages": ["spectrogram", "mel_gain"]}).knobs
    assert {(knob.name.partition(".")[0], knob.place) for knob in knobs} == {("mel_gain", 1)}


def test_a_models_own_hyperparameters_are_searched(corpus, tmp_path, fits, scored):
    def build(hp, num_classes, input_shape):
        model = tiny_model(num_classes, input_shape)
        model.compile(keras.optimizers.SGD(hp.Float("rate", 0.1, 0.2)))
        return model

    fa.tune(corpus, MASK, model=build, trials=2, epochs=1, out=tmp_path)
    assert len({trial["model_values"]["rate"] for trial in trials(tmp_path)}) == 2


@pytest.mark.slow
def test_the_hypermodel_works_with_a_stock_tuner(corpus, tmp_path):
    hypermodel = fa.HyperModel(corpus, MASK, model=tiny_model)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_accuracy", 2, directory=tmp_path, seed=1)
    tuner.search(epochs=2, verbose=0)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert tuner.get_best_models()[0].output_shape == (None, 3)


@pytest.mark.slow
def test_the_hypermodel_gives_fixed_copies_the_baselines_steps(corpus):
    hypermodel, steps = fa.HyperModel(corpus, "paper_3_3", model=tiny_model), []
    for augment in (True, False):
        hp = keras_tuner.HyperParameters()
        hp.Fixed("augment", augment)
        hypermodel.fit(hp, model := hypermodel.build(hp), epochs=2)
        steps.append(int(model.optimizer.iterations))
    assert steps == [4, 4]


def test_the_scores_are_returned(corpus, tmp_path, fits, scored):
    best = fa.tune(corpus, MASK, trials=2, out=tmp_path, **QUICK)
    stored = json.loads((tmp_path / "trials.json").read_text())
    assert {"version": 1} | json.loads(json.dumps(best.tuning)) == stored


@pytest.mark.slow
def test_a_tuned_recipe_is_never_tested_on_the_clips_that_chose_it(corpus, tmp_path, fits, scored):
    fa.tune(corpus, MASK, trials=1, out=tmp_path, **QUICK)
    validation, said = set(scored), []
    (fold,) = {corpus.fold_names[n] for n in corpus.split().validation.folds}
    for test in (
        lambda: fa.train(corpus, tmp_path, test_fold=fold),
        lambda: fa.compare(corpus, [tmp_path], folds=[fold]),
    ):
        with pytest.raises(ValueError, match=f"was tuned on clips of fold {fold}"):
            test()
    scored.clear()
    fa.compare(corpus, [tmp_path], announce=said.append, **QUICK)
    assert scored == set(corpus.rows) - validation and f"Not tested: fold {fold}" in "\n".join(said)


def test_a_tuned_recipes_rate_and_length_hold_for_its_own_data_alone(tones, tmp_path, fits, scored):
    fa.tune(
        fa.load_corpus(tones, sample_rate=4000, seconds=0.3),
        MASK,
        space={"fractional_mask.alpha": (0, 0.01)},
        trials=1,
        out=tmp_path / "tuned",
        **QUICK,
    )
    recipe = fa.load_recipe(tmp_path / "tuned")
    write_wav(tmp_path / "other/a/1.wav", noise(32000), 16000)
    same, other = (corpus_for(data, [recipe]) for data in (tones, tmp_path / "other"))
    assert [(c.sample_rate, c.seconds) for c in (same, other)] == [(4000, 0.3), (16000, 2)]
    assert recipe.build(other).describe() == fa.load_recipe("none").build(other).describe()


@pytest.mark.slow
def test_studies_leave_augmented_copies_out(tones, tmp_path, monkeypatch, scored):
    fa.augment(tones, tmp_path, "specaugment")
    copies = []
    monkeypatch.setattr(
        "fracaug_tf.training.run._fit",
        lambda plan, *_: copies.append(plan.split.train.is_copy.sum()),
    )
    fa.tune(tmp_path, {"stages": ["gain"]}, trials=1, **QUICK)
    fa.compare(tmp_path, ["specaugment"], folds=[1], **QUICK)
    assert len(copies) > 4 and not any(copies)
