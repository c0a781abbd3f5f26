"""What release 0.1 stored must open in every later one. Never regenerate these files."""

import json
import shutil

import numpy as np
import pytest

import fracaug_tf as fa
from fracaug_tf.experiments.trainer import Trainer
from tests.helpers import ROOT, contents, tiny_model

EXPECTED = json.loads((ROOT / "tests/stored/v1/expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/stored/v1", tmp_path / "v1")


def test_models_predict_as_they_did(stored):
    (prediction,) = fa.predict(stored / "train", stored / "audio/low/0.wav")
    assert prediction.probabilities == pytest.approx(EXPECTED["probabilities"], abs=1e-4)
    model = fa.load_model(stored / "layers.keras")
    assert sorted({layer.recipe_name for layer in model.layers[0].walk()}) == EXPECTED["layers"]
    audio = fa.load_audio(stored / "audio/low/0.wav")[0]
    assert np.mean(model(audio[None])) == pytest.approx(EXPECTED["layers_mean"], abs=1e-3)


def test_recipes_open(stored):
    assert fa.load_recipe(stored / "train").stages == fa.load_recipe("fractional").stages
    assert fa.load_recipe(stored / "tune").sample_rate == 4000


def test_shards_and_copies_open(stored):
    def clips(name):
        return sorted(audio.tobytes() for audio, _ in fa.load_corpus(stored / name).waveforms())

    assert clips("shards") == clips("audio")
    for name in ("copies", "arrays"):
        clip_counts = fa.train(stored / name, model=tiny_model, epochs=1).metrics["clips"]
        assert clip_counts == {"train": 12, "validation": 2, "test": 2}


def test_finished_work_is_not_done_again(stored, monkeypatch):
    monkeypatch.delattr(Trainer, "fit")
    corpus, before = fa.load_corpus(stored / "audio"), contents(stored)
    fa.tune(corpus, "specaugment", trials=1, epochs=1, out=stored / "tune")
    fa.compare(corpus, ["specaugment"], folds=[1], epochs=1, out=stored / "compare")
    fa.prepare(corpus, stored / "shards")
    fa.augment(corpus, stored / "copies", "time_mask")
    for name in ("tune/recipe.yaml", "compare/runs.csv", "copies/manifest.csv"):
        assert (stored / name).read_bytes() == before[name]


def test_a_newer_format_asks_for_an_upgrade(stored):
    marker = stored / "shards/fracaug.json"
    marker.write_text(marker.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(ValueError, match="Upgrade"):
        fa.load_corpus(stored / "shards")
