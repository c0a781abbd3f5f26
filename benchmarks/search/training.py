"""Trains and scores one run."""

import functools
import time
import zlib

import keras
import numpy as np
import tensorflow as tf

from benchmarks.search import networks, tasks
from benchmarks.search.methods import METHODS
from fracaug_tf.models.muon import Muon

# Each layer is called once for this many rows, which spreads the cost of the call.
_ROWS = 128


@functools.lru_cache(maxsize=200)
def _layer(name, sample_rate, fft_length, **settings):
    """Layers are kept between runs, because each takes a second to compile."""
    scale = {"sample_rate": sample_rate, "fft_length": fft_length} if "warp" in name else {}
    return METHODS[name](**scale, **settings)


def _batches(mel, copies, labels, layers, seed, *, steps, batch, clean=0, **_):
    """Batches that are augmented until the last `clean` share of the steps.

    Rows are passed without their lengths, so that padding can be moved into and filled.
    """
    random = np.random.default_rng(seed)
    order = np.empty(0, int)
    for step in range(0, steps, _ROWS // batch):
        while len(order) < _ROWS:
            order = np.append(order, random.permutation(len(copies)))
        rows, order, augmented = order[:_ROWS], order[_ROWS:], step < steps * (1 - clean)
        audio = copies[rows] if augmented else mel[rows % len(mel)]
        fields, number = {"audio": audio, "labels": labels[rows % len(mel)]}, random.integers(2**62)
        for name, layer in layers.items() if augmented else ():
            fields = layer.augment(fields, [number, zlib.crc32(name.encode())])
        for start in range(0, _ROWS, batch):
            yield fields["audio"][start : start + batch], fields["labels"][start : start + batch]


def _optimizer(steps, learning_rate, weight_decay, muon):
    if muon:
        return Muon(learning_rate, steps, weight_decay)
    rates = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 10, warmup_target=learning_rate, warmup_steps=steps // 10
    )
    adamw = keras.optimizers.AdamW(rates, weight_decay=weight_decay)
    adamw.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return adamw


def _fit(model, batches, *, steps, learning_rate, weight_decay, smoothing, muon=False, **_):
    """Returns the CPU seconds of the steps, without the tracing and compiling in the first."""
    optimizer = _optimizer(steps, learning_rate, weight_decay, muon)
    optimizer.build(model.trainable_variables)

    @tf.function(autograph=False)
    def step(mel, labels):
        targets = labels * (1 - smoothing) + smoothing / labels.shape[1]
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(tf.reduce_sum(targets * model(mel, training=True), axis=1))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    step(*next(batches))
    start = time.process_time()
    for _ in range(steps - 1):
        step(*next(batches))
    return time.process_time() - start


def _evened(rows, sources):
    """Repeats rows, so that a recording counts by the square root of its number of clips."""
    counts = np.bincount(sources)[sources]
    return np.repeat(rows, np.round(np.sqrt(counts.max() / counts)).astype(int))


def train(data, run):
    """The accuracy, in percent, under each of `tasks.CONDITIONS`, and the cost."""
    task = tasks.TASKS[run.task]
    clips = tasks.corpus(data, task.folder)
    features, fft_length = tasks.features(data, task.folder, **run.features)
    trained, tested = tasks.split(clips, task, run.test, run.seed)
    if run.training.get("even_sources"):
        trained = _evened(trained, clips.sources[trained])
    mel = features["accuracy"][trained]
    labels = np.eye(clips.num_classes, dtype=np.float32)[clips.labels[trained]]
    methods, copies = dict(run.recipe), mel
    if stage := methods.pop("ahead", None):
        copies = tasks.copies(data, task.folder, trained, stage, **run.features)
    layers = {
        name: _layer(name, clips.sample_rate, fft_length, **methods[name])
        for name in sorted(methods, key=list(METHODS).index)
    }

    seconds, scores = 0, dict.fromkeys(features, 0)
    for member in range(run.training.get("members", 1)):
        seed = run.seed + 1000 * member
        keras.utils.set_random_seed(seed)
        model = networks.build(mel.shape[1:], clips.num_classes, **run.network)
        batches = _batches(mel, copies, labels, layers, seed, **run.training)
        seconds += _fit(model, batches, **run.training)
        infer = tf.function(model, input_signature=[tf.TensorSpec([None, *mel.shape[1:]])])
        for name, changed in features.items():
            parts = np.array_split(changed[tested], len(tested) // 64)
            scores[name] += np.concatenate([infer(part) for part in parts])
    return {"cpu_seconds": round(seconds, 1)} | {
        name: round(100 * np.mean(own.argmax(1) == clips.labels[tested]), 2)
        for name, own in scores.items()
    }
