"""The methods that the search tries: the package's layers, and candidates that are not in it."""

import functools

import numpy as np
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.layers.mel_levels import MelLevelLayer
from fracaug_tf.layers.mixing import sample_partner
from fracaug_tf.layers.settings import Number, Range
from fracaug_tf.ops import frames, levels, mel_levels, power_to_db
from fracaug_tf.ops.tensors import as_float, dim, per_example


def _power(mel):
    return tf.exp(mel * (np.log(10) / 10))


def _count(size):
    return as_float(tf.range(size))


def _peak(batch):
    return tf.reduce_max(batch["audio"], axis=(1, 2, 3), keepdims=True)


class Candidate(MelLevelLayer):
    """Takes every setting in `rules` by name. Its rows are decibels, and have no padding."""

    def __init__(self, **settings):
        own = {name: settings.pop(name) for name in type(self).rules}
        super().__init__(True, **settings)
        self.configure(**own)


class MelBend(Candidate):
    """Moves the bands by a fraction of their number, drawn at `points` places along them."""

    rules = {"fraction": Range(-0.5, 0.5, neutral=0.0), "points": Number(1, 64, whole=True)}

    def sample(self, draws, batch):
        return {"fraction": draws.uniform("fraction", self.fraction, self.points)}

    def transform(self, batch, parameters):
        bands = batch["audio"].shape[3]
        places = _count(bands) - bands * mel_levels.over_bands(
            parameters["fraction"], batch["audio"]
        )
        places = tf.clip_by_value(places, 0.0, bands - 1.0)
        weights = tf.maximum(1 - tf.abs(places[..., None] - _count(bands)), 0.0)
        return {"audio": tf.matmul(batch["audio"], weights[:, None], transpose_b=True)}


class MelRipple(Candidate):
    """Adds a gain drawn on a grid of `points` times by `points` bands."""

    rules = {"gain_db": Range(-100, 100), "points": Number(2, 64, whole=True)}

    def sample(self, draws, batch):
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.points**2)}

    def transform(self, batch, parameters):
        grid = tf.reshape(parameters["gain_db"], [-1, self.points, self.points])
        curves = tf.linalg.matrix_transpose(mel_levels.over_bands(grid, batch["audio"]))
        count = dim(batch["audio"], 2)
        field = levels.envelope(curves, count, tf.range(count))
        return self.gained(batch, tf.linalg.matrix_transpose(field))


class MelContrast(Candidate):
    """Multiplies each level's distance from the clip's peak by `factor`."""

    rules = {"factor": Range(0.1, 10, neutral=1.0)}

    def sample(self, draws, batch):
        return {"factor": draws.uniform("factor", self.factor)}

    def transform(self, batch, parameters):
        depth = (batch["audio"] - _peak(batch))[:, 0]
        return self.gained(batch, depth * (per_example(parameters["factor"], depth) - 1))


class MelEcho(Candidate):
    """Adds a room's tail, `level_db` under the sound, that falls by `decay_db` each frame."""

    rules = {"level_db": Range(-100, 100), "decay_db": Range(0.1, 60)}

    def sample(self, draws, batch):
        return {name: draws.uniform(name, self.settings[name]) for name in MelEcho.rules}

    def transform(self, batch, parameters):
        places = _count(dim(batch["audio"], 2))
        lag = places[:, None] - places
        level, decay = (parameters[name][:, None, None] for name in MelEcho.rules)
        tail = tf.where(lag > 0, _power(tf.maximum(level - decay * lag, -120.0)), 0.0)
        power = _power(batch["audio"])
        return {"audio": power_to_db(power + tail[:, None] @ power)}


class MelBetweenClass(Candidate):
    """Mixes two sounds at equal peaks, and their one-hot labels (Tokozume and others, 2018)."""

    rules = {"share": Range(0, 1)}
    mixes_examples = True
    extra_fields = ("labels",)

    def sample(self, draws, batch):
        return {
            "partner": sample_partner(draws, batch),
            "share": draws.uniform("share", self.share),
        }

    def transform(self, batch, parameters):
        def mixed(values, own, other):
            partners = tf.gather(values, parameters["partner"])
            return per_example(own, values) * values + per_example(other, values) * partners

        share, peak = parameters["share"], _peak(batch)
        power = mixed(_power(batch["audio"] - peak), (1 - share) ** 2, share**2)
        labels = mixed(batch["labels"], 1 - share, share)
        return {"audio": power_to_db(power) + peak, "labels": labels}


def _classmate(draws, batch):
    """A row with the same label."""
    labels = batch["labels"]
    same = tf.matmul(labels, labels, transpose_b=True)
    return tf.argmax(same + draws.uniform("partner", (0, 0.5), dim(labels, 0)), 1, tf.int32)


def _frame_at(mel, share):
    """The frame by which `share` of a clip's sound has passed."""
    loud = tf.maximum(tf.reduce_max(mel, (1, 3)) - tf.reduce_max(mel, (1, 2, 3))[:, None] + 30, 0)
    so_far = tf.cumsum(loud, axis=1)
    return tf.reduce_sum(tf.cast(so_far < share[:, None] * so_far[:, -1:], tf.int32), axis=1)


class MelSplice(Candidate):
    """Goes on with a clip of the same class once `share` of the sound has passed."""

    rules = {"share": Range(0, 1)}
    mixes_examples = True
    extra_fields = ("labels",)

    def sample(self, draws, batch):
        return {"partner": _classmate(draws, batch), "share": draws.uniform("share", self.share)}

    def transform(self, batch, parameters):
        mel = batch["audio"]
        other = tf.gather(mel - _peak(batch), parameters["partner"]) + _peak(batch)
        own_cut, other_cut = (_frame_at(x, parameters["share"])[:, None] for x in (mel, other))
        places, lengths = tf.range(dim(mel, 2)), batch["lengths"]
        rest = frames.read(other, lengths, places - own_cut + other_cut, lengths, -100.0)
        return {"audio": tf.where((places < own_cut)[:, None, :, None], mel, rest)}


class MelMorph(MelSplice):
    """Moves `share` of the way towards a clip of the same class, aligned with it in time."""

    def transform(self, batch, parameters):
        mel = batch["audio"]
        own = tf.maximum(mel - _peak(batch), -60.0)
        loud = tf.maximum(tf.reduce_max(own, (1, 3)) + 30, 0.1)
        passed = (tf.cumsum(loud, axis=1) - loud / 2) / tf.reduce_sum(loud, 1, keepdims=True)
        other, other_passed = (tf.gather(x, parameters["partner"]) for x in (own, passed))
        nearest = tf.argmin(tf.abs(passed[:, :, None] - other_passed[:, None]), 2, tf.int32)
        other = tf.gather(other, nearest, axis=2, batch_dims=1)
        return {"audio": own + per_example(parameters["share"], mel) * (other - own) + _peak(batch)}


class MelTrim(Candidate):
    """Silences a `share` of the sound at either end, as a tight cut would."""

    rules = {"share": Range(-1, 1)}

    def sample(self, draws, batch):
        return {end: tf.maximum(draws.uniform(end, self.share), 0.0) for end in ("start", "end")}

    def transform(self, batch, parameters):
        mel, places = batch["audio"], tf.range(dim(batch["audio"], 2))
        start = tf.where(parameters["start"] > 0, _frame_at(mel, parameters["start"]), 0)
        end = tf.where(parameters["end"] > 0, _frame_at(mel, 1 - parameters["end"]), 2**30)
        kept = (places >= start[:, None]) & (places <= end[:, None])
        return {"audio": tf.where(kept[:, None, :, None], mel, -100.0)}


class MelGate(Candidate):
    """Lowers what lies more than `depth_db` under the peak, as a noise gate would."""

    rules = {"depth_db": Range(0, 100)}

    def sample(self, draws, batch):
        return {"depth_db": draws.uniform("depth_db", self.depth_db)}

    def transform(self, batch, parameters):
        depth = (batch["audio"] - _peak(batch))[:, 0]
        return self.gained(batch, tf.minimum(depth + per_example(parameters["depth_db"], depth), 0))


def _in_decibels(layer_class):
    return functools.partial(layer_class, log=True)


# In the order in which a recipe applies them.
METHODS = {
    "splice": MelSplice,
    "morph": MelMorph,
    "trim": MelTrim,
    "gate": MelGate,
    "warp": fa.RandomMelWarp,
    "wide_warp": fa.RandomMelWarp,
    "bend": MelBend,
    "crop": _in_decibels(fa.RandomMelCrop),
    "tempo": lambda rate, wander: fa.RandomMelTempo(rate, wander, log=True),
    "shift": _in_decibels(fa.RandomMelShift),
    "contrast": MelContrast,
    "echo": MelEcho,
    "gain": fa.RandomMelGain,
    "ripple": MelRipple,
    "background": fa.RandomMelBackground,
    "between_class": MelBetweenClass,
    "mix_style": _in_decibels(fa.RandomMelMixStyle),
    "equalizer": lambda gain_db, points: fa.RandomMelEqualizer(gain_db, points, log=True),
    "noise": _in_decibels(fa.RandomMelNoise),
    "mask": fa.RandomFractionalMask,
    "specaugment": fa.SpecAugment,
    "mixup": fa.MixUp,
}
