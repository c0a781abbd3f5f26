import dataclasses
import json
import random
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.models.building import MODELS
from fracaug_tf.models.papers import HashedDropout
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from fracaug_tf.training.run import new_network, run
from tests.helpers import contents, noise, tiny_model, tone, write_wav


def test_parameter_counts_are_the_papers():
    assert fa.paper_cnn(num_classes=10).count_params() == 92_202
    assert MODELS["paper_cnn_256"]().count_params() == 92_202 + (256 - 64) * (129 + 10)
    # torchvision's ResNet-18 has 11,689,512, with 1,000 classes; ours adds a 1-to-3 convolution.
    assert sum(np.prod(w.shape) for w in fa.resnet18(1000).trainable_weights) == 11_689_512 + 30


@pytest.mark.parametrize("shape", [(128, 128), (259, 40), (10, 13)])
def test_the_cnn_takes_any_size(shape):
    np.testing.assert_allclose(np.sum(fa.paper_cnn(3)(noise(2, *shape)), axis=1), 1, rtol=1e-5)


def test_the_cnn_follows_features_of_unknown_length():
    features = fa.Compose([fa.Spectrogram(256), fa.RandomFractionalMel(8000, 40)])
    model = keras.Sequential([keras.Input((None,)), features, fa.paper_cnn(2)])
    model.compile("adam", "sparse_categorical_crossentropy")
    batches = tf.data.Dataset.from_tensor_slices([1000, 4000]).map(
        lambda n: (tf.random.normal((2, n)), [0, 1])
    )
    assert np.isfinite(model.fit(batches, verbose=0).history["loss"][0])


def test_dropout_draws_every_value_independently_and_only_in_training():
    layer, ones = HashedDropout(0.3, seed=0), tf.ones((8, 50, 50, 8))
    with tf.GradientTape() as tape:
        tape.watch(ones)
        first = layer(ones, training=True)
    np.testing.assert_array_equal(tape.gradient(first, ones), first)
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.7], rtol=1e-6)
    dropped, again = first.numpy() == 0, layer(ones, training=True).numpy() == 0
    assert dropped.mean() == pytest.approx(0.3, abs=0.005)
    for other in (again, *(np.roll(dropped, 1, axis) for axis in range(4))):
        assert (dropped & other).mean() == pytest.approx(0.09, abs=0.005)
    np.testing.assert_array_equal(layer(ones), ones)


def test_a_trained_model_labels_raw_files(trained, tmp_path):
    assert set(contents(trained)) == {
        "model.keras",
        "metrics.json",
        "recipe.yaml",
        "learning_curves.png",
        "confusion_matrix.png",
        "fracaug.json",
    }
    metrics = json.loads((trained / "metrics.json").read_text())
    confusion = np.array(metrics["confusion"])
    assert metrics["accuracy"] == np.trace(confusion) / confusion.sum() > 0.6
    info = fa.model_info(keras.saving.load_model(trained / "model.keras"))
    assert (info.class_names, info.sample_rate) == (("high", "low", "middle"), 8000)
    for seconds in (0.5, 31):
        audio = 0.3 * tone(300, seconds, 44100) + 0.23 * noise(round(44100 * seconds))
        write_wav(tmp_path / f"{seconds}.wav", np.outer(audio, [1, 1]), 44100)
    assert [prediction.label for prediction in fa.predict(trained, tmp_path)] == ["low", "low"]


def test_predict_agrees_with_the_reported_accuracy(trained, corpus):
    test = corpus.split().test
    labels = [p.label for p in fa.predict(trained, [test.clips.path(row) for row in test.rows])]
    accuracy = np.mean(np.array(labels) == np.array(corpus.class_names)[test.labels])
    assert accuracy == json.loads((trained / "metrics.json").read_text())["accuracy"]


def test_results_are_not_overwritten_silently(trained, corpus, tones, tmp_path):
    out = shutil.copytree(trained, tmp_path / "run")
    before = contents(out)
    with pytest.raises(FileExistsError, match="overwrite"):
        fa.train(corpus, out=out)
    with pytest.raises(FileExistsError, match="other files"):
        fa.train(corpus, out=tones, overwrite=True)
    assert contents(out) == before
    fa.train(corpus, "none", model=tiny_model, epochs=1, out=out, overwrite=True)
    assert contents(out)["model.keras"] != before["model.keras"]


@pytest.mark.slow
def test_a_seed_repeats_a_run(corpus):
    runs = [
        fa.train(corpus, "none", model=tiny_model, steps=7, epochs=2, seed=s).metrics
        for s in (1, 1, 2)
    ]
    assert runs[0]["history"] == runs[1]["history"] != runs[2]["history"]
    assert runs[0]["steps"] == 7


def test_any_number_of_steps_gives_the_usual_curve(corpus):
    metrics = fa.train(corpus, "paper_3_3", model=tiny_model, steps=101, epochs=10).metrics
    assert metrics["steps"] == 101 and len(metrics["history"]["val_loss"]) == 10


@pytest.mark.slow
def test_the_users_generators_and_keras_state_are_left_alone(corpus):
    first = keras.layers.Dense(1).name
    draws = []
    for seed in (1, 2):
        keras.utils.set_random_seed(seed)
        result = fa.compare(corpus, ["specaugment"], folds=[1], model=tiny_model, steps=1)
        draws.append((random.random(), np.random.rand(), float(tf.random.uniform([])), result.runs))
    assert [a == b for a, b in zip(*draws, strict=True)] == [False, False, False, True]
    assert keras.layers.Dense(1).name not in (first, "dense")


@pytest.mark.parametrize(
    "activation, loss, expected, sums_to_one",
    [
        ("sigmoid", "binary_crossentropy", keras.losses.binary_crossentropy, False),
        ("sigmoid", None, keras.losses.binary_crossentropy, False),
        ("softmax", "mse", keras.losses.mean_squared_error, True),
        (None, keras.losses.BinaryCrossentropy(True), keras.losses.binary_crossentropy, False),
        (
            None,
            keras.losses.SparseCategoricalCrossentropy(True),
            keras.losses.categorical_crossentropy,
            True,
        ),
    ],
)
@pytest.mark.slow
def test_a_users_outputs_and_loss_are_kept(corpus, activation, loss, expected, sums_to_one):
    def build(num_classes, input_shape):
        model = tiny_model(num_classes, input_shape)
        model.add(keras.layers.Activation(activation))
        model.compile(keras.optimizers.SGD(0.0), loss)
        return model

    result, validation = fa.train(corpus, "none", model=build, steps=1), corpus.split().validation
    outputs = result.model(np.stack([audio for audio, _ in validation.waveforms()])).numpy()
    assert np.allclose(outputs.sum(axis=1), 1) == sums_to_one
    reported = result.metrics["history"]["val_loss"][0]
    assert reported == pytest.approx(
        np.mean(expected(np.eye(3)[validation.labels], outputs)), rel=1e-4
    )


def test_training_that_cannot_be_kept_is_refused(corpus):
    class Own(keras.Sequential):
        def compute_loss(self, *_, **__):
            return 0.0

    def sparse(num_classes, input_shape):
        model = tiny_model(num_classes, input_shape)
        model.compile(loss=lambda y, x: keras.losses.sparse_categorical_crossentropy(y, x, True))
        return model

    with pytest.raises(ValueError, match="own compute_loss would not be called"):
        fa.train(corpus, model=lambda input_shape: Own(tiny_model(3, input_shape).layers))
    with pytest.raises(ValueError, match="must take labels as one-hot rows"):
        fa.train(corpus, model=sparse)


def test_rows_counted_in_32_bits_train(corpus):
    narrow = dataclasses.replace(corpus, rows=corpus.rows.astype(np.int32))
    assert fa.train(narrow, "specaugment", model=tiny_model, steps=3).metrics["steps"] == 3


def test_statistics_come_from_clean_training_clips_decoded_once(corpus, monkeypatch):
    split, batches = corpus.split(), Batches(corpus)
    features = fa.load_recipe("none").build(corpus)(
        np.stack([x for x, _ in split.train.waveforms()])
    )
    decoded, read = [], fa.data.files.read_spans
    monkeypatch.setattr(
        "fracaug_tf.data.files.read_spans", lambda *a: decoded.append(a[0]) or read(*a)
    )
    for name in ("fractional", "none"):
        network = new_network(Plan(split, fa.load_recipe(name), Schedule("paper_cnn")), batches)
        standard = network.layers[1](features).numpy()
        assert standard.mean() == pytest.approx(0, abs=1e-3) and standard.std() == pytest.approx(
            1, abs=1e-3
        )
    assert len(decoded) == len(set(decoded)) == 72


@pytest.mark.parametrize(
    "name, versions", [("none", 1), ("paper_mask", 2), ("paper_3_3", 6), ("fractional", 12)]
)
def test_each_clip_has_as_many_versions_as_its_recipe_says(corpus, name, versions):
    split, batches = corpus.split(), Batches(corpus)
    plan = Plan(split, fa.load_recipe(name), Schedule(batch_size=len(split.train)))
    passes = batches.augmented(plan, plan.pipeline()).take(12)
    assert len({row.tobytes() for x, _ in passes for row in x.numpy()}) == versions * len(
        split.train
    )


@pytest.mark.slow
def test_stored_copies_equal_those_made_on_the_way(corpus):
    split, batches = corpus.split(), Batches(corpus)
    plans = (Plan(split, fa.load_recipe("paper_3_3"), Schedule(steps=n)) for n in (1, 1000))
    made, stored = (batches.augmented(plan, plan.pipeline()).take(15) for plan in plans)
    for (x, y), (same_x, same_y) in zip(made, stored, strict=True):
        np.testing.assert_allclose(same_x, x, atol=1e-3)
        np.testing.assert_array_equal(same_y, y)


@pytest.mark.parametrize(("first_epoch", "loud_epochs"), [(0, 6), (4, 2)])
@pytest.mark.filterwarnings("ignore:The model does not have any trainable weights")
def test_clean_steps_end_the_training_and_take_at_most_half(corpus, first_epoch, loud_epochs):
    def loudness(y_true, y_pred):
        return keras.ops.mean(y_pred)

    split, batches = corpus.split(), Batches(corpus)
    recipe = fa.load_recipe({"clean_steps": 4, "stages": [{"gain": {"gain_db": 100}}]})
    inputs = keras.Input((None, None))
    level = keras.ops.mean(inputs, axis=[1, 2])[:, None] + keras.ops.zeros((1, 3))
    probe = keras.Model(inputs, level)
    probe.compile(loss=loudness)
    plan = Plan(split, recipe, Schedule(epochs=8, steps=16))
    fitted = run(plan, batches, probe, initial_epoch=first_epoch).history
    loud = [loss > 40 for loss in fitted.history["loss"]]
    assert loud == [True] * loud_epochs + [False] * (8 - first_epoch - loud_epochs)


@pytest.mark.slow
def test_even_a_short_run_is_augmented_by_default_and_trains_on_all_but_the_test_fold(corpus):
    metrics = fa.train(corpus, steps=3).metrics
    assert (metrics["recipe"], metrics["model"]) == ("recommended", "compact_cnn")
    assert metrics["clips"] == {"train": 60, "validation": 0, "test": 12}


@pytest.mark.slow
def test_every_kind_of_stage_trains_together(corpus):
    stages = [
        "speaker_insertion",
        "frequency_insertion",
        "background_noise",
        "vtlp",
        "specmix",
        "mixup",
    ]
    metrics = fa.train(corpus, {"stages": stages}, model=tiny_model, epochs=1).metrics
    assert np.isfinite(metrics["history"]["val_loss"]).all()


def test_awkward_class_names_stay_text(tones, tmp_path):
    names = {"low": "=cmd|'/c calc'!A1", "high": r"$\frac{$ <b>", "middle": "../../猫"}
    rows = [f"{p},{names[p.parts[-3]]}" for p in sorted(tones.rglob("*.wav"))]
    (tmp_path / "list.csv").write_text("\n".join(["path,label", *rows]), "utf-8")
    result = fa.train(
        tmp_path / "list.csv", "none", model=tiny_model, epochs=1, out=tmp_path / "out"
    )
    assert set(fa.model_info(result.model).class_names) == set(names.values())
    assert {path.name for path in tmp_path.iterdir()} == {"list.csv", "out"}


def test_a_model_file_cannot_run_code(tmp_path):
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "m.keras"
    )
    with pytest.raises(ValueError, match=r"(?i)lambda"):
        fa.load_model(tmp_path / "m.keras")
