"""Trains a detector of beeps and bursts on frame labels, under Keras's JAX backend."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np
import tensorflow as tf

import fracaug_tf as fa

RATE, FRAMES, FRAME = 8000, 50, 320


def scenes(count, seed):
    """Stands in for your own recordings: two seconds each, labelled every 40 ms."""
    random = np.random.default_rng(seed)
    audio = random.normal(0, 0.02, (count, FRAMES * FRAME)).astype(np.float32)
    labels = np.zeros((count, FRAMES, 2), np.float32)
    for row, kind in np.ndindex(count, 2):
        start, frames = random.integers(FRAMES - 15), random.integers(5, 15)
        time = np.arange(frames * FRAME) / RATE
        beep = np.sin(2 * np.pi * random.uniform(300, 3000) * time)
        sound = random.normal(size=len(time)) if kind else beep
        audio[row, start * FRAME : (start + frames) * FRAME] += random.uniform(0.05, 0.2) * sound
        labels[row, start : start + frames, kind] = 1
    return audio, labels


# What moves time goes in the dataset, where the labels can follow.
moves = fa.Compose([fa.RandomShift(), fa.RandomSpeed(RATE, interval_seconds=None)])
train = tf.data.Dataset.from_tensor_slices(scenes(32, seed=0)).shuffle(32).repeat().batch(16)
train = fa.augment_dataset(train, moves, y="frame_labels")

# The rest may go in the model.
features = fa.Compose(
    [
        fa.RandomFilter(RATE, "peak"),
        fa.Spectrogram(256, 160, num_frames=FRAMES),
        fa.RandomFractionalMel(RATE, 32),
    ]
)
model = keras.Sequential(
    [
        keras.Input((FRAMES * FRAME,)),
        features,
        keras.layers.Rescaling(1 / 20),
        keras.layers.Conv1D(32, 3, padding="same", activation="relu"),
        keras.layers.Dense(2, activation="sigmoid"),
    ]
)
model.compile(keras.optimizers.Adam(1e-2), "binary_crossentropy")
model.fit(train, steps_per_epoch=100, epochs=3, verbose=2)

audio, labels = scenes(64, seed=1)
found = model.predict(audio, verbose=0) > 0.5
f1 = 2 * np.sum(found * labels) / (found.sum() + labels.sum())
print(f"On new scenes the F1 score over frames is {f1:.2f}")
