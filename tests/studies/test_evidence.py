"""The tuner keeps a recipe unless a change beats it by more than noise."""

import keras
import numpy as np
import pytest

import fracaug_tf as fa
from fracaug_tf.studies import evidence
from tests.helpers import tiny_model, write_wav


def searches(clips, gain):
    """How often one of twelve trials is chosen, if the first is better by `gain`."""
    draw, chosen = np.random.default_rng(0), 0
    for _ in range(300):
        ease = draw.beta(2, 1, clips)
        # Each recipe has clips that happen to suit it, and each run has its own luck.
        quirks = draw.normal(0, 0.1, (13, clips)) + gain * (np.arange(13) == 0)[:, None]

        def runs(recipe, count, ease=ease, quirks=quirks):
            luck = draw.normal(0, 0.02, (count, 1))
            return draw.random((count, clips)) < ease + quirks[recipe] + luck

        trials = [runs(recipe, 1) for recipe in range(12)]
        best = int(np.argmax([trial.mean() for trial in trials]))
        found = evidence.verdict(runs(12, 3), {"best": trials[best]}, lambda _, n=best: runs(n, 3))
        chosen += found["chosen"] == "best"
    return chosen / 300


@pytest.mark.parametrize("clips", [10, 80, 500])
def test_luck_alone_seldom_wins(clips):
    assert searches(clips, 0) < 0.05


def test_a_real_gain_wins():
    assert searches(80, 0.3) > 0.9


@pytest.fixture
def harmful(monkeypatch):
    """Skips training. Each stage named in the list that is returned costs a third of the clips."""
    names = []

    def score(plan, batches, pipeline, network):
        active = {x.recipe_name for x in pipeline.rest.walk() if x.is_random and x.probability}
        lost = 4 * len(active & set(names)) if active else 6
        return {"wrong": list(range(lost * len(plan.scored) // 12))}

    monkeypatch.setattr("fracaug_tf.training.run._fit", lambda *_: None)
    monkeypatch.setattr("fracaug_tf.training.run.score", score)
    return names


def test_the_default_search_tries_every_method_and_alpha_and_keeps_a_tie(corpus, harmful):
    found, preset = fa.tune(corpus, model=tiny_model), fa.load_recipe("recommended")
    changes = {trial["change"] for trial in found.tuning["trials"]}
    assert changes >= {f"{stage.name} off" for stage in preset.stages}
    assert changes >= {"mel_warp.alpha halved", "mel_warp.alpha doubled"}
    assert found.stages == preset.stages and found.tuning["chosen"] == "start"


def test_two_harmful_methods_are_both_turned_off(corpus, harmful):
    harmful += ["mel_tempo", "mel_noise"]
    stages = ["mel_tempo", "mel_gain", "mel_noise"]
    found = fa.tune(corpus, {"stages": stages}, model=tiny_model, trials=3)
    assert [stage.settings["probability"] for stage in found.stages] == [0, 1, 0]


@pytest.mark.slow
def test_a_method_that_destroys_the_label_is_found_by_training(tmp_path):
    draw, time = np.random.default_rng(0), np.arange(4000) / 8000
    for name, start in (("early", 0.0), ("late", 0.25)):
        for take in range(60):
            beep = np.sin(2 * np.pi * draw.uniform(400, 2000) * time)
            audio = 0.3 * beep * ((time >= start) & (time < start + 0.25))
            write_wav(tmp_path / name / f"{take}.wav", audio + draw.normal(0, 0.01, 4000), 8000)

    def build(num_classes, input_shape):
        layers = [keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(num_classes)]
        return keras.Sequential(layers)

    recipe = {"stages": [{"mel_shift": {"fraction": [0.4, 0.6]}}, "mel_gain"]}
    found = fa.tune(tmp_path, recipe, model=build, trials=2, epochs=2, steps=30)
    assert found.tuning["chosen"] == "best" and found.tuning["best"]["change"] == "mel_shift off"
    scores = [fa.train(tmp_path, r, model=build, epochs=2, steps=90) for r in (found, recipe)]
    assert scores[0].metrics["accuracy"] > 0.9 > 0.6 > scores[1].metrics["accuracy"]
