"""Trains a small denoiser on (noisy, clean) pairs. Whatever moves the one moves the other."""

import keras
import numpy as np
import tensorflow as tf

import fracaug_tf as fa

corpus = fa.load_corpus()
split, rate = corpus.split(), corpus.sample_rate


def pairs(part):
    """Stands in for your own recordings."""
    clean = np.stack([audio for audio, _ in part.waveforms()])
    return fa.RandomColoredNoise(rate, snr_db=0, db_per_octave=0).augment(clean, 0), clean


layers = fa.Compose(
    [
        fa.RandomCrop(rate, seconds=0.256),  # These three change both sides alike.
        fa.RandomGain(),
        fa.RandomPolarity(),
        fa.RandomClicks(rate, probability=0.5),  # This leaves the target clean.
    ]
)
train = tf.data.Dataset.from_tensor_slices(pairs(split.train)).shuffle(500).batch(16)
train = fa.augment_dataset(train, layers, y="targets")

audio = keras.Input((None,))
blocks = keras.layers.Reshape((-1, 32))(audio)
bands = keras.layers.Conv1D(128, 3, padding="same", use_bias=False)(blocks)
mask = keras.layers.Conv1D(128, 3, padding="same", activation="sigmoid")(keras.ops.abs(bands))
denoised = keras.layers.Conv1D(32, 3, padding="same", use_bias=False)(bands * mask)
model = keras.Model(audio, keras.layers.Reshape((-1,))(denoised))
model.compile(keras.optimizers.Adam(3e-3), "mse")
model.fit(train, epochs=10, verbose=2)

noisy, clean = pairs(split.test)
before, after = (np.mean((x - clean) ** 2) for x in (noisy, model.predict(noisy, verbose=0)))
print(f"On unheard voices the noise falls by {10 * np.log10(before / after):.1f} dB")
