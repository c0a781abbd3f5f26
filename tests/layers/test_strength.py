import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.studies.search_space import find_knobs, single_changes, with_values
from tests.helpers import db, noise

ONES = np.ones((4, 100), np.float32)


def gain_of(output):
    return round(float(db(np.mean(np.square(output)))), 3)


def test_strengths_multiply_through_composers():
    layer = fa.Compose([fa.RandomGain(20, strength=0.5), fa.MixUp(keep_labels=True)], strength=0.8)
    assert gain_of(layer.augment(ONES, 0)) == 8
    assert gain_of(layer.augment(ONES, 0, strength=0.25)) == 2
    layer.layers[0].strength = 1
    assert gain_of(layer(ONES, training=True)) == 16


def test_noise_fades_in_amplitude_and_a_switch_gets_rarer():
    audio, layer = noise(2, 4000), fa.RandomColoredNoise(8000, snr_db=10)
    added = [layer.augment(audio, 0, strength=s) - audio for s in (1, 0.25)]
    np.testing.assert_allclose(added[1], added[0] / 4, atol=1e-5)
    flipped = fa.RandomPolarity(probability=0.8).augment(np.ones((2000, 10)), 0, strength=0.25)
    assert np.mean(flipped < 0) == pytest.approx(0.2, abs=0.03)


def test_a_weakened_draw_may_leave_its_range():
    batch = {"audio": np.ones((1, 8000)), "lengths": [6000]}
    result = fa.RandomSpeed(8000, 2, interval_seconds=1).augment(batch, 0, strength=0.2)
    assert result["lengths"][0] == 3000 + 2500
    assert result["audio"].numpy()[0, 100:5400].min() > 0.4


def test_it_changes_without_tracing_or_compiling_again():
    layer = fa.RandomGain(20, strength=0)
    step = tf.function(lambda x: layer(x, training=True), jit_compile=True)
    dataset = fa.augment_dataset(tf.data.Dataset.from_tensors(ONES), layer)
    for strength in (0, 0.5, 1):
        layer.strength = strength
        assert gain_of(step(ONES)) == gain_of(next(iter(dataset))) == 20 * strength
    assert step.experimental_get_tracing_count() == 1


def test_a_schedule_counts_steps_across_epochs():
    def layer():
        return fa.RandomGain(20, strength={1: 0, 5: 1, 6: 0.1})

    expected, source = [0, 0, 5, 10, 15, 20, 2, 2], tf.data.Dataset.from_tensors(ONES).repeat(4)
    for dataset in (fa.augment_dataset(source, layer()), source.map(fa.map_fn(layer()))):
        assert [gain_of(batch) for _ in range(2) for batch in dataset] == expected
    reloaded = fa.RandomGain.from_config(layer().get_config())
    assert [gain_of(reloaded(ONES, training=True)) for _ in expected] == expected


@pytest.mark.parametrize(("per", "expected"), [("epoch", [0, 1]), ("step", [0.5, 2.5])])
def test_the_callback_sets_it_during_fit(per, expected):
    layer = fa.RandomGain(20, strength=1)
    model = keras.Sequential([keras.Input((100,)), layer, keras.layers.Dense(1)])
    model.layers[1].set_weights([np.full((100, 1), 0.01), np.zeros(1)])
    model.compile(keras.optimizers.SGD(0.0), lambda _, out: 10 * keras.ops.log10(out))
    scheduler = fa.StrengthScheduler(layer, lambda count: count / 10, per)
    history = model.fit(ONES, ONES[:, :1], 2, epochs=2, callbacks=[scheduler], verbose=0).history
    np.testing.assert_allclose(history["loss"], expected, atol=1e-3)


def test_a_recipe_ends_clean_in_one_fit():
    recipe = fa.load_recipe({"clean_steps": 2, "stages": [{"gain": {"gain_db": 6}}]})
    layer = recipe.build(sample_rate=8000, features=False, steps=5)
    dataset = fa.augment_dataset(tf.data.Dataset.from_tensors(ONES).repeat(5), layer)
    assert list(map(gain_of, dataset)) == [6, 6, 6, 0, 0]


def test_the_tuner_searches_a_policys_two_knobs():
    recipe = fa.load_recipe("rand_augment")
    knobs = find_knobs(recipe, recipe.build(sample_rate=8000), None, False)
    changes = single_changes(knobs, None)
    assert [x for change in changes.values() for x in change.values()] == [2, 0.25, 6, 1]
    tuned = with_values(recipe, knobs, {"some_of.count": 2, "some_of.strength": 0.25})
    assert fa.load_recipe(tuned.to_data()).build(sample_rate=8000).layers[-1].strength == 0.25


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: fa.RandomGain(strength=(0.2, 0.8)), "a schedule such as"),
        (lambda: fa.RandomGain().augment(ONES, 0, strength=2), "from 0 to 1"),
        (lambda: fa.RandomGain().augment(ONES, 0, strength=tf.ones(4)), "one number"),
        (lambda: setattr(fa.RandomGain(), "strength", 0.5), "strength=1"),
        (lambda: fa.StrengthScheduler(fa.RandomGain(strength={0: 1}), abs), "strength=1"),
        (lambda: fa.load_recipe(fa.RandomGain(strength={0: 1})), "one number"),
    ],
)
def test_a_strength_that_would_not_hold_is_refused(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
