"""What a release stored must open in every later one. Never regenerate these files."""

import json
import shutil

import numpy as np
import pytest

import fracaug_tf as fa
from fracaug_tf.recipes.origins import corpus_for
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


def test_the_settings_that_came_with_release_0_2_open(stored):
    folder = ROOT / "tests/stored/v1-additions"
    (prediction,) = fa.predict(folder / "model.keras", stored / "audio/low/0.wav")
    expected = json.loads((folder / "expected.json").read_text())["probabilities"]
    assert prediction.probabilities == pytest.approx(expected, abs=1e-4)
    assert fa.load_recipe(folder).to_yaml() == (folder / "recipe.yaml").read_text()


def test_recipes_open(stored):
    layers = fa.load_recipe(stored / "train").build().walk()
    assert [x.alpha for x in layers if "alpha" in x.settings] == [(-0.2, 0.2), (0, 0.1)]
    assert fa.load_recipe(stored / "tune").sample_rate == 4000


def test_shards_and_copies_open(stored):
    def clips(name):
        return sorted(audio.tobytes() for audio, _ in fa.load_corpus(stored / name).waveforms())

    assert clips("shards") == clips("audio")
    for name in ("copies", "arrays"):
        clip_counts = fa.train(stored / name, model=tiny_model, epochs=1).metrics["clips"]
        assert clip_counts == {"train": 12, "validation": 2, "test": 2}


def test_finished_files_are_not_written_again(stored):
    def stamps():
        return {
            path: path.stat().st_mtime_ns
            for glob in ("*/shard-*", "*/*/*_aug1.wav")
            for path in stored.glob(glob)
        }

    corpus, before, manifest = (
        fa.load_corpus(stored / "audio"),
        stamps(),
        contents(stored)["copies/manifest.csv"],
    )
    fa.prepare(corpus, stored / "shards")
    fa.augment(corpus, stored / "copies", {"stages": [{"time_mask": {"probability": 1.0}}]})
    assert stamps() == before and contents(stored)["copies/manifest.csv"] == manifest


@pytest.mark.slow
def test_an_earlier_releases_scores_are_kept_and_not_taken_for_new_ones(stored):
    corpus, before = fa.load_corpus(stored / "audio"), contents(stored)
    studies = {
        "tune": lambda **more: fa.tune(corpus, "specaugment", trials=1, **more),
        "compare": lambda **more: fa.compare(corpus, ["specaugment"], folds=[1], **more),
    }
    for name, study in studies.items():
        with pytest.raises(FileExistsError, match="overwrite"):
            study(epochs=1, out=stored / name)
    assert contents(stored) == before
    for name, study in studies.items():
        study(epochs=1, model=tiny_model, out=stored / name, overwrite=True)
        runs = {path.name: path.read_bytes() for path in (stored / name / "runs").iterdir()}
        kept = [run for run in runs if before.get(f"{name}/runs/{run}") == runs[run]]
        assert len(kept) == 2 <= len(runs) - 2


def test_a_stored_recipes_rate_is_not_forced_on_other_data(stored, tones):
    for name in ("tune", "train"):
        corpus = corpus_for(tones, [fa.load_recipe(stored / name)])
        assert (corpus.sample_rate, corpus.seconds) == (8000, 0.5)


def test_a_stored_model_scales_pcm(stored):
    audio = fa.load_audio(stored / "audio/low/0.wav")[0][None]
    model = fa.load_model(stored / "train")
    np.testing.assert_allclose(model(np.int16(audio * 32768)), model(audio), atol=1e-5)


def test_a_newer_format_asks_for_an_upgrade(stored):
    marker = stored / "shards/fracaug.json"
    marker.write_text(marker.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(ValueError, match="Upgrade"):
        fa.load_corpus(stored / "shards")
