"""Run as a script under a Keras backend. It prints what must be the same on all of them."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import noise

AUDIO, LABELS = noise(8, 2000), np.arange(8) % 2


def augmentation():
    layers = [
        fa.RandomSpeed(8000, probability=0.7),
        fa.RandomBackgroundNoise(8000, fa.Bank([noise(3000, seed=1)], 8000)),
        fa.RandomFilter(8000, "peak", strength={0: 0, 3: 1}),
        fa.Spectrogram(128),
        fa.RandomFractionalMel(8000, 16),
        fa.MixUp(keep_labels=True),
    ]
    return fa.Compose(layers, seed=5, strength=1)


def dense(units):
    return keras.layers.Dense(units, kernel_initializer=keras.initializers.Constant(0.02))


def training(folder):
    layer = augmentation()
    model = keras.Sequential(
        [keras.Input((2000,)), layer, keras.layers.GlobalAveragePooling1D(), dense(1)]
    )
    model.compile(keras.optimizers.SGD(1e-5), "mse")
    scheduler = fa.StrengthScheduler(layer, lambda step: 1 - step / 8, "step")
    history = model.fit(AUDIO, LABELS, 4, epochs=3, shuffle=False, callbacks=[scheduler], verbose=0)
    predicted = model.predict(AUDIO, verbose=0)
    model.save(folder / f"{keras.backend.backend()}.keras")
    reloaded = keras.saving.load_model(min(folder.glob("*.keras"), key=lambda x: x.stat().st_mtime))
    np.testing.assert_allclose(reloaded.predict(AUDIO, verbose=0), predicted, atol=1e-3)
    return [*history.history["loss"], *predicted.ravel()]


def gradients_and_masks():
    """The first layer learns through ours, and the pooling sees the length that they leave."""
    layers = [keras.layers.Masking(), dense(4), fa.RandomMelTempo((0.5, 0.8), log=True, seed=1)]
    model = keras.Sequential([keras.Input((20, 3)), *layers, keras.layers.GlobalAveragePooling1D()])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    mel = np.pad(noise(4, 8, 3) + 1, [(0, 0), (0, 12), (0, 0)])
    losses = model.fit(mel, np.ones((4, 4)), epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[2] < 0.9 * losses[0]
    return losses


def eager_and_over_a_dataset():
    batch = {"audio": AUDIO, "frame_labels": np.tile(np.arange(20), (8, 1)), "name": "kept"}
    layer = fa.RandomShift(seed=3)
    result = fa.RandomShift(seed=2)(batch, training=True)
    assert keras.ops.is_tensor(result["audio"]) and result["name"] == "kept"
    dataset = tf.data.Dataset.from_tensors(AUDIO).map(lambda x: layer(x, training=True))
    moved = fa.augment_dataset(dataset, fa.RandomGain(), seed=0)
    return [*keras.ops.convert_to_numpy(result["frame_labels"])[:, 0], *next(iter(moved))[:, 0]]


def networks():
    for model in (fa.compact_cnn(2), fa.paper_cnn(2), fa.resnet18(2)):
        model.compile("sgd", "sparse_categorical_crossentropy")
        assert np.isfinite(model.train_on_batch(noise(2, 36, 36), LABELS[:2]))


def a_stored_model():
    model = fa.load_model(Path(__file__).parents[2] / "saved_models/fsdd_compact.keras")
    return model.predict(np.int16(noise(1, *model.input_shape[1:]) * 3e4), verbose=0).ravel()


if __name__ == "__main__":
    if keras.backend.backend() != "tensorflow":
        networks()
    parts = (
        training(Path(sys.argv[1])),
        gradients_and_masks(),
        eager_and_over_a_dataset(),
        a_stored_model(),
    )
    print(json.dumps([list(map(float, part)) for part in parts]))
