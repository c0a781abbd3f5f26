"""Saves the programs that the layers give XLA where there is a GPU, as StableHLO."""

import gzip
from unittest import mock

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

from benchmarks.gpu import programs
from benchmarks.speed.tensorflow_side import make_layer, with_fields
from fracaug_tf.layers import features
from fracaug_tf.layers.core import tracing


def _export(work, stem):
    layer, audio = make_layer(work.name, work.seconds), programs.first_input(work)

    def augment(audio, seed):
        result = layer.augment(with_fields(audio, layer, work), tf.cast(seed, tf.int64))
        return result["audio"] if isinstance(result, dict) else result

    np.save(f"{stem}.npy", programs.some_values(augment(tf.constant(audio), programs.SEED)))
    with (
        mock.patch.object(tracing, "runs_on_gpu", lambda: True),
        mock.patch.object(features, "_may_use_fft", lambda: work.who == programs.FFT),
    ):
        function = jax.jit(jax2tf.call_tf(augment, has_side_effects=False))
        anywhere = [jax.export.DisabledSafetyCheck.platform()]
        program = jax.export.export(function, disabled_checks=anywhere)(audio, programs.SEED)
    with gzip.open(f"{stem}.gz", "wb", compresslevel=1) as file:
        file.write(program.serialize())


def main(folder, *rows):
    folder.mkdir(parents=True, exist_ok=True)
    for work in programs.PROGRAMS:
        if not rows or work.name in rows:
            _export(work, folder / programs.stem(work))
