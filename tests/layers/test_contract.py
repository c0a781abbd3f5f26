"""What every registered layer promises."""

import contextlib
import json
import re

import keras
import numpy as np
import pytest
import scipy.ndimage
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.following import Follows
from tests.helpers import noise, run_python
from tests.layers.cases import NAMES, RANDOM_NAMES, inputs, is_spectral, make

SEED = np.array([7, 11])


@pytest.fixture(scope="module", params=NAMES)
def layer(request):
    return make(request.param)


def random_only(layer):
    if not layer.is_random:
        pytest.skip("it draws nothing")


def assert_same(actual, expected):
    for key in expected:
        np.testing.assert_allclose(actual[key], expected[key], rtol=1e-4, atol=1e-4, err_msg=key)


def changed_rows(first, second):
    difference = np.abs(np.asarray(first["audio"]) - np.asarray(second["audio"]))
    return difference.reshape(len(difference), -1).max(axis=1) > 1e-4


def open_specs(batch):
    specs = {key: tf.TensorSpec([None], part.dtype) for key, part in batch.items()}
    return specs | {"audio": tf.TensorSpec([None, None, *batch["audio"].shape[2:]])}


def as_model(layer, batch):
    specs = open_specs(batch)
    symbols = {
        k: keras.Input(tuple(s.shape[1:]), dtype=s.dtype.name, name=k) for k, s in specs.items()
    }
    return keras.Model(symbols, layer(symbols)["audio"])


def test_eager_equals_xla_and_no_fft_is_compiled(layer):
    batch = inputs(layer)
    compiled = tf.function(lambda x, seed: layer.augment(x, seed), jit_compile=True)
    tensors, seed = tf.nest.map_structure(tf.constant, batch), tf.constant(SEED)
    assert_same(compiled(tensors, seed), layer.augment(batch, SEED))
    program = compiled.experimental_get_compiler_ir(tensors, seed)("hlo")
    assert " fft(" not in program and "PyFunc" not in program
    # Otherwise an NVIDIA GPU multiplies with 10 bits.
    products = re.findall(r"= f32.* (?:dot|convolution)\(.*", program)
    assert all("operand_precision={highest,highest}" in product for product in products)
    assert products or layer.recipe_name not in ("spectrogram", "mel", "equalizer")


def test_a_seed_decides_the_output(layer):
    random_only(layer)
    batch = inputs(layer)
    first = layer.augment(batch, SEED)
    np.testing.assert_array_equal(layer.augment(batch, SEED)["audio"], first["audio"])
    assert any(changed_rows(layer.augment(batch, SEED + n), first).any() for n in (1, 2, 3))


@pytest.mark.parametrize("name", RANDOM_NAMES)
@pytest.mark.slow
def test_probability_and_parameters_are_drawn_per_example(name):
    layer = make(name, probability=0.5)
    # Moves by whole frames need many frames to differ.
    frames = 1000 if name in ("mel_shift", "mel_crop") else 60
    batch = inputs(layer, 256, frames if is_spectral(layer) else 1600, same=True)
    result, plain = layer.augment(batch, SEED), layer(batch)
    changed = changed_rows(result, plain)
    assert 0.3 < changed.mean() < 0.62
    rows = result["audio"].numpy()
    few = {"impulse_response": 8, "polarity": 1, "quantization": 5, "channels": 28, "aliasing": 28}
    possible = few.get(name, changed.sum())
    assert len({row.tobytes() for row in rows[changed]}) > 0.8 * possible
    untouched = (rows == plain["audio"].numpy()).reshape(256, -1).all(axis=1)
    assert untouched.mean() > 0.38 or layer.gives != layer.takes


@pytest.mark.slow
def test_epochs_are_fresh_and_repeatable(layer):
    random_only(layer)
    source = tf.data.Dataset.from_tensors(inputs(layer)).repeat(3)

    def two_epochs():
        dataset = fa.augment_dataset(source, layer, seed=0)
        return [batch["audio"].numpy().tobytes() for _ in range(2) for batch in dataset]

    first = two_epochs()
    assert (
        len(set(first)) >= (3 if layer.recipe_name == "polarity" else 6) and first == two_epochs()
    )


def test_it_is_on_only_in_training(layer, tmp_path):
    batch = inputs(layer)
    plain, model = layer.infer(batch)["audio"], as_model(layer, batch)
    if not layer.acts_when_off({}):
        np.testing.assert_array_equal(plain, batch["audio"])
    model.export(str(tmp_path / "served"))
    served = tf.saved_model.load(str(tmp_path / "served"))
    assert b"XlaMustCompile" not in (tmp_path / "served/saved_model.pb").read_bytes()
    for off in (layer(batch)["audio"], model.predict(batch, verbose=0), served.serve(batch)):
        np.testing.assert_allclose(off, plain, atol=1e-3)
    first, *others = ({"audio": model(batch, training=True)} for _ in range(6))
    assert any(changed_rows(first, other).any() for other in others) == layer.is_random


def test_a_map_without_a_flag_is_refused(layer):
    random_only(layer)
    with pytest.raises(ValueError, match="map_fn"):
        tf.data.Dataset.from_tensors(inputs(layer)).map(lambda batch: layer(batch))


@pytest.mark.slow
def test_mixed_precision_changes_nothing(layer):
    batch = inputs(layer)
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        mixed = make(layer.recipe_name)
        graph = tf.function(lambda x: mixed(x, training=True)).get_concrete_function(batch).graph
        called = mixed(batch)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert called["audio"].dtype == tf.float32 and called["lengths"].dtype == tf.int32
    assert "DT_HALF" not in str(graph.as_graph_def())
    np.testing.assert_array_equal(called["audio"], layer(batch)["audio"])


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.slow
def test_batch_and_time_may_be_unknown(layer, compiled):
    batch = inputs(layer)
    signature = [open_specs(batch), tf.TensorSpec([2], tf.int64)]
    traced = tf.function(layer.augment, input_signature=signature, jit_compile=compiled)
    expected = layer.augment(batch, SEED)
    for count in [4] if compiled else [4 if layer.mixes_examples else 1, 0]:
        result = traced({key: part[:count] for key, part in batch.items()}, SEED)
        assert result["audio"].shape == (count, *expected["audio"].shape[1:])
        assert_same(result, {key: part[:count] for key, part in expected.items()})


def test_padding_is_left_alone(layer):
    batch = inputs(layer)
    steps = batch["audio"].shape[1]
    batch["lengths"] = np.int32([steps // 4, steps, 1, 0])
    batch["audio"][np.arange(steps) >= batch["lengths"][:, None]] = 0
    result, plain = layer.augment(batch, SEED), layer(batch)
    assert np.isfinite(result["audio"]).all()
    for audio, off, length in zip(result["audio"], plain["audio"], result["lengths"], strict=True):
        if layer.gives == layer.takes:
            assert not audio[length:].numpy().any()
        else:
            np.testing.assert_allclose(audio[length:], off[length:], atol=1e-3)
    assert changed_rows(result, plain)[:2].any() == layer.is_random


@pytest.mark.slow
def test_a_gradient_is_right_or_refused(layer):
    batch = inputs(layer)
    audio, direction = (
        tf.constant(batch["audio"]),
        batch["audio"] * abs(noise(*batch["audio"].shape, seed=5)) / 10,
    )

    def total(values):
        return tf.reduce_sum(
            tf.cast(layer.augment(batch | {"audio": values}, SEED)["audio"], tf.float64) ** 2
        )

    refusal = pytest.raises(LookupError, match="has no gradient")
    with contextlib.nullcontext() if layer.has_gradient else refusal:
        with tf.GradientTape() as tape:
            tape.watch(audio)
            value = total(audio)
        slope = tf.reduce_sum(tape.gradient(value, audio) * direction)
        assert float(slope) == pytest.approx(
            float(total(audio + direction / 2) - total(audio - direction / 2)), rel=0.05, abs=1e-3
        )


def with_followers(layer):
    """A slow wave, the same as its target, and labels that number its steps from 1."""
    batch = inputs(layer)
    steps = batch["audio"].shape[1]
    if not is_spectral(layer):
        slow = scipy.ndimage.gaussian_filter1d(batch["audio"], 12, axis=1)
        batch["audio"] = 4 * slow if layer.follows == Follows.TIME else batch["audio"]
    batch["lengths"] = np.int32([steps, steps, 0.8 * steps, 0.6 * steps])
    inside = np.arange(steps) < batch["lengths"][:, None]
    batch["audio"][~inside] = 0
    labels = np.stack(
        [np.arange(1, steps + 1) * inside, (batch["labels"][:, None] + 2) * inside], 2
    )
    if layer.follows == Follows.DONOR:
        labels *= 0
    return batch | {"targets": batch["audio"], "frame_labels": np.float32(labels)}


@pytest.mark.slow
def test_targets_and_frame_labels_follow(layer):
    batch = with_followers(layer)
    result = {key: np.asarray(x) for key, x in layer.augment(batch, SEED, strength=1).items()}
    alone = {key: part for key, part in batch.items() if key not in ("targets", "frame_labels")}
    assert_same(result, layer.augment(alone, SEED))
    follows = layer.follows or Follows.NOTHING
    if isinstance(layer, Composer):
        assert changed_rows(result, {"audio": result["targets"]}).any()
    else:
        wanted = result["audio"] if follows.changes_targets else batch["audio"]
        np.testing.assert_allclose(result["targets"], wanted, atol=1e-4)

    labels, given = result["frame_labels"], batch["frame_labels"]
    if follows in (Follows.NOTHING, Follows.SOUND):
        return np.testing.assert_array_equal(labels, given)
    assert labels.shape != given.shape or (labels != given).any()
    if follows == Follows.TIME:
        origins = labels[..., 0].astype(int) - 1
        expected = np.stack([row[own] for row, own in zip(batch["audio"], origins, strict=True)])
        sounding = np.arange(labels.shape[1]) < result["lengths"][:, None]
        assert not labels[~sounding].any() and (origins[sounding] >= 0).mean() > 0.6
        # Only crossfades may differ.
        close = np.abs(result["audio"] - expected)[origins >= 0] < 0.01
        assert close.mean() > (0.999 if is_spectral(layer) else 0.85)
    elif follows == Follows.DONOR:
        own = np.eye(2)[batch["labels"]][:, None]
        assert (labels <= own).all() and labels.any(axis=(1, 2)).all()
        changed = result["audio"] != batch["audio"]
        assert labels.any(axis=2)[changed].all() and changed[labels.any(axis=2)].mean() > 0.99
    else:
        both = np.isin(labels[..., 1], (2, 3), invert=True) | (labels[..., 1] != given[..., 1])
        assert both[:, : batch["lengths"].min()].any() and labels[..., 1].max() <= 3


@pytest.mark.slow
def test_strength_goes_from_off_to_as_configured(layer):
    random_only(layer)
    batch = with_followers(layer)
    off = layer.infer(batch) if layer.acts_when_off({}) else batch
    key = "frame_labels" if layer.follows == Follows.TIME else "audio"

    def change(strength, key):
        results = (layer.augment(batch, [seed, 0], strength=strength) for seed in range(100))
        return np.mean([np.abs(result[key] - off[key]) for result in results])

    assert change(0, "audio") < (1e-4 if layer.gives != layer.takes else 1e-12)
    # Any move leaves noise unlike itself, so the labels tell how far it went.
    assert 0 < change(0.1, key) < 0.9 * change(1, key)


def test_silence_stays_finite(layer):
    batch = inputs(layer)
    batch["audio"][:2] = 0
    batch["audio"][2, batch["audio"].shape[1] // 2 :] = 0
    assert np.isfinite(layer.augment(batch, SEED)["audio"]).all()


@pytest.mark.slow
def test_channels_share_one_draw(layer):
    if layer.recipe_name in ("channels", "normalize", "loudness"):
        pytest.skip("it tells channels apart, or adds up their loudness")
    batch = inputs(layer)
    stereo = batch | {"audio": np.stack([batch["audio"]] * 2, axis=-1), "note": "kept"}
    result, mono = layer.augment(stereo, SEED), layer.augment(batch, SEED)
    assert result["note"] == "kept"
    for channel in range(2):
        assert_same({"audio": result["audio"][..., channel]}, {"audio": mono["audio"]})


@pytest.mark.slow
def test_every_layer_reloads_in_a_new_process(tmp_path):
    expected = {}
    for name in NAMES:
        layer = make(name)
        if name == "compose":
            layer = fa.Compose([fa.OneOf([make("background_noise"), layer]), fa.Spectrogram(128)])
        batch = inputs(layer)
        as_model(layer, batch).save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / f"{name}.npz", expected=layer(batch)["audio"], **batch)
        expected[name] = json.loads(json.dumps(layer.get_config()))
    printed = run_python(
        """
        import json, pathlib, sys
        import keras, numpy as np, fracaug_tf
        configs = {}
        for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
            model, batch = keras.saving.load_model(path), dict(np.load(path.with_suffix(".npz")))
            expected = batch.pop("expected")
            np.testing.assert_allclose(model(batch), expected, atol=1e-4)
            configs[path.stem] = model.layers[-1].get_config()
        print(json.dumps(configs))
        """,
        tmp_path,
    )
    assert json.loads(printed) == expected


@pytest.mark.slow
def test_a_users_compiled_map_does_not_deadlock():
    printed = run_python(
        """
        import numpy as np, tensorflow as tf, fracaug_tf as fa
        layer = fa.Compose([
            fa.RandomPitchShift(22050, probability=0.5), fa.RandomFrequencyMask(22050),
            fa.Spectrogram(num_frames=128), fa.RandomFractionalMel(), fa.RandomFractionalMask(),
        ])
        compiled = tf.function(layer.augment, jit_compile=True)
        audio = tf.random.normal([8, 66150])
        for calls in (None, 4):
            dataset = tf.data.Dataset.range(30).map(lambda seed: compiled(audio, seed), calls)
            print(sum(1 for _ in dataset))
        """,
        timeout=200,
    )
    assert printed.split() == ["30", "30"]
