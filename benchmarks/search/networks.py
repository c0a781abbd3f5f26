"""The candidate networks: a 2-D stem, then residual blocks over time."""

import keras
from keras import layers, ops

from fracaug_tf.models.compact import FusedBatchNormalization

_DB_PER_UNIT = 20.0
# A band this far under the loudest holds no signal worth raising.
_WEAKEST_BAND_DB = 40.0
_ACTIVE_DB = 30.0


class Views(layers.Layer):
    """Log-Mel to channels that do not depend on the input's level.

    Args:
        views: `"peak"` is the height above a floor under the clip's peak. `"mean"` takes each
            band's mean off that, and `"active"` its mean over the loud frames. `"band"` puts the
            floor under each band's own mean power, and `"frame"` under each frame's peak.
        floor_db: How far the floor lies under the peak.
    """

    def __init__(self, views, floor_db, **kwargs):
        super().__init__(**kwargs)
        self.views, self.floor_db = views, floor_db

    def call(self, mel):
        mel = mel - ops.max(mel, axis=(1, 2), keepdims=True)
        return ops.stack([self._view(name, mel) for name in self.views], axis=-1) / _DB_PER_UNIT

    def _view(self, name, mel):
        if name == "band":
            power = ops.mean(ops.exp(mel * 0.230259), axis=1, keepdims=True)
            level = ops.log(power + 1e-12) / 0.230259
            level = ops.maximum(level, ops.max(level, axis=2, keepdims=True) - _WEAKEST_BAND_DB)
            mel = mel - level
            mel = mel - ops.max(mel, axis=(1, 2), keepdims=True)
            return ops.relu(mel + self.floor_db - 15)
        if name == "frame":
            top = ops.maximum(ops.max(mel, axis=2, keepdims=True), _ACTIVE_DB - self.floor_db)
            return ops.relu(mel - top + _ACTIVE_DB)
        height = ops.relu(mel + self.floor_db)
        if name == "active":
            weight = ops.relu(ops.max(mel, axis=2, keepdims=True) + _ACTIVE_DB)
            weight = weight / ops.sum(weight, axis=1, keepdims=True)
            return height - ops.sum(weight * height, axis=1, keepdims=True)
        return height - ops.mean(height, axis=1, keepdims=True) if name == "mean" else height


def _normalised(convolution, x):
    return FusedBatchNormalization(momentum=0.9)(convolution(x))


def _over_time(x, width, kernel, **options):
    return _normalised(layers.Conv1D(width, kernel, padding="same", use_bias=False, **options), x)


def _branch(mel, num_classes, *, views, floor_db, stem, fold, width, blocks, pool, dropout):
    """Class scores from `(frames, bands)` log-Mel.

    Args:
        stem: For each 2-D convolution: channels, kernel, stride in time, stride in frequency.
        fold: How frequency ends: `"flatten"` into the channels, its `"mean"`, `"max"` or
            `"mean+max"`.
        blocks: For each residual block over time: kernel and stride.
        pool: Summaries over time, of `"mean"`, `"max"` and `"std"`.
    """
    x = Views(views, floor_db)(mel)
    for channels, kernel, *strides in stem:
        convolution = layers.Conv2D(channels, kernel, strides, "same", use_bias=False)
        x = layers.ReLU()(_normalised(convolution, x))
    if fold == "flatten":
        x = layers.Reshape((x.shape[1], -1))(x)
    else:
        x = ops.concatenate([getattr(ops, name)(x, axis=2) for name in fold.split("+")], axis=-1)
    x = layers.ReLU()(_over_time(x, width, 1))
    for kernel, stride in blocks:
        if stride > 1:
            x = layers.AveragePooling1D(stride, padding="same")(x)
        inner = layers.ReLU()(_over_time(x, width, kernel))
        x = layers.ReLU()(x + _over_time(inner, width, kernel))
    summaries = {
        "mean": lambda: ops.mean(x, axis=1),
        "max": lambda: ops.max(x, axis=1),
        "std": lambda: ops.sqrt(ops.var(x, axis=1) + 1e-4),
    }
    pooled = ops.concatenate([summaries[name]() for name in pool], axis=-1)
    return layers.Dense(num_classes)(layers.Dropout(dropout)(pooled))


def build(shape, num_classes, branches=None, joint=False, **shared):
    """A model that gives the mean log-probabilities of its branches.

    The cross-entropy of that mean is the mean of the branches' own, so each learns by itself.

    Args:
        branches: By name, each branch's changes to the `shared` settings. By default there is one.
        joint: Trains the branches' mean scores as one classifier instead.
    """
    mel = keras.Input(shape)
    branches = branches or {"only": {}}
    scores = [_branch(mel, num_classes, **shared | branches[name]) for name in sorted(branches)]
    mean = sum(map(ops.log_softmax, scores)) / len(scores)
    return keras.Model(mel, ops.log_softmax(mean) if joint else mean)
