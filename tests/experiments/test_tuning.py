import json

import keras
import keras_tuner
import pytest

import fracaug_tf as fa
from fracaug_tf.experiments.trainer import Trainer
from tests.helpers import tiny_model

QUICK = {"model": tiny_model, "epochs": 1}
MASK = {"stages": ["fractional_mask"]}


@pytest.fixture
def fits(monkeypatch):
    """Each training's random layers, with training itself left out."""
    seen = []

    def record(self, network, pipeline, *_, **__):
        seen.append([x.settings for x in pipeline.rest.walk() if "alpha" in x.settings])

    monkeypatch.setattr(Trainer, "fit", record)
    return seen


@pytest.fixture
def scored(monkeypatch):
    """Makes the mask's top alpha the score, and notes the clips scored."""
    seen = set()

    def score(self, network, pipeline, part):
        seen.update(part.rows)
        masks = [x for x in pipeline.rest.walk() if isinstance(x, fa.RandomFractionalMask)]
        return {"accuracy": masks[0].alpha[1] if masks else 0.05}

    monkeypatch.setattr(Trainer, "score", score)
    return seen


def trials(out):
    return json.loads((out / "trials.json").read_text())["trials"]


@pytest.mark.oldest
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
def test_the_best_on_validation_wins_and_resumes(corpus, tmp_path, fits, scored, method, count):
    options = {"method": method, "trials": 4, "model": tiny_model, "epochs": 3, "out": tmp_path}
    best = fa.tune(corpus, MASK, **options)
    finished = trials(tmp_path)
    assert len(finished) == count and len(fits) == count + 1 and [] in fits
    assert best.stages[0].settings["alpha"][1] == max(
        t["score"] for t in finished if t["epochs"] == 3
    )
    assert scored == set(corpus.split().validation.rows)
    assert fa.tune(corpus, MASK, **options) == best and len(fits) == count + 1


def test_the_papers_grid(corpus, fits, scored):
    fa.tune(corpus, {"stages": ["fractional_mel"]}, method="grid", **QUICK)
    assert sorted(fit[0]["alpha"] for fit in fits if fit) == [
        (-n / 10, n / 10) for n in (5, 4, 3, 2, 1)
    ]


def test_no_augmentation_can_win(corpus, fits, scored):
    best = fa.tune(corpus, MASK, space={"fractional_mask.alpha": (0, 0.04)}, trials=2, **QUICK)
    assert not best.build().is_random


def test_a_changed_search_reuses_nothing_and_a_longer_one_extends(corpus, tmp_path, fits, scored):
    def search(bounds, count, **options):
        space = {"fractional_mask.alpha": bounds}
        return fa.tune(corpus, MASK, space=space, trials=count, out=tmp_path, **QUICK, **options)

    search((0.1, 0.2), 2)
    search((0.1, 0.2), 3)
    assert len(fits) == 4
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


def test_a_models_own_hyperparameters_are_searched(corpus, tmp_path, fits, scored):
    def build(hp, num_classes, input_shape):
        model = tiny_model(num_classes, input_shape)
        model.compile(keras.optimizers.SGD(hp.Float("rate", 0.1, 0.2)))
        return model

    fa.tune(corpus, MASK, model=build, trials=2, epochs=1, out=tmp_path)
    assert len({trial["model_values"]["rate"] for trial in trials(tmp_path)}) == 2


def test_the_hypermodel_works_with_a_stock_tuner(corpus, tmp_path):
    hypermodel = fa.HyperModel(corpus, MASK, model=tiny_model)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_accuracy", 2, directory=tmp_path, seed=1)
    tuner.search(epochs=2, verbose=0)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert tuner.get_best_models()[0].output_shape == (None, 3)
