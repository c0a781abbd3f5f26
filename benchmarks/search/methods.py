"""Candidate methods on log-Mel spectrograms, `(batch, channels, frames, bands)` in decibels."""

import numpy as np
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.layers.settings import FLAG, Number, Range
from fracaug_tf.ops import hashing, power_to_db
from fracaug_tf.ops.patches import clip_mean
from fracaug_tf.ops.tensors import as_float, dim, per_example, valid_steps

SILENCE_DB = -100.0
DECIBELS = Range(-100, 100, neutral=0.0)
POINTS = Number(2, 64, whole=True)


def _power(mel):
    return tf.exp(mel * (np.log(10) / 10))


def _count(size):
    return as_float(tf.range(size))


def _between(places, size):
    """`(..., places, size)` weights that read fractional places by straight lines."""
    return tf.maximum(1 - tf.abs(places[..., None] - _count(size)), 0.0)


def _over_bands(points, bands):
    """`(..., bands)` straight lines through evenly spread points."""
    count = points.shape[-1]
    weights = _between(tf.linspace(0.0, count - 1.0, bands), count)
    return tf.reduce_sum(points[..., None, :] * weights, axis=-1)


def _frame_weights(batch, count):
    """`(batch, frames, count)` weights that spread `count` points over each clip."""
    last = as_float(tf.maximum(batch["lengths"][:, None] - 1, 1))
    return _between(_count(dim(batch["audio"], 2)) * (count - 1) / last, count)


def _peak(batch):
    inside = tf.where(valid_steps(batch["audio"], batch["lengths"]), batch["audio"], SILENCE_DB)
    return tf.reduce_max(inside, axis=(1, 2, 3), keepdims=True)


def _read_frames(batch, frames):
    """The frames at `(batch, frames)` whole places; silence outside the clip."""
    mel = batch["audio"]
    inside = (frames >= 0) & (frames < batch["lengths"][:, None])
    read = tf.gather(mel, tf.clip_by_value(frames, 0, dim(mel, 2) - 1), axis=2, batch_dims=1)
    return tf.where(inside[:, None, :, None], read, SILENCE_DB)


class Candidate(fa.SpectrogramLayer):
    """Takes every setting in `rules` by name, and leaves padding as it is."""

    def __init__(self, **settings):
        own = {name: settings.pop(name) for name in type(self).rules}
        super().__init__(**settings)
        self.configure(**own)

    def inside(self, batch, changed):
        mel = batch["audio"]
        return {"audio": tf.where(valid_steps(mel, batch["lengths"]), changed, mel)}

    def gained(self, batch, gain_db):
        """Silence stays silent."""
        mel = batch["audio"]
        return self.inside(batch, tf.where(mel < SILENCE_DB + 1e-3, mel, mel + gain_db))


class MelTempo(Candidate):
    """Plays the frames at `rate`, which wanders by up to `wander` octaves along the clip."""

    rules = {"rate": Range(0.25, 4, neutral=1.0), "wander": Number(0, 2)}

    def sample(self, draws, batch):
        wander = draws.uniform("wander", (-self.wander, self.wander), 8)
        return {"rate": draws.uniform("rate", self.rate), "wander": wander}

    def transform(self, batch, parameters):
        octaves = tf.reduce_sum(_frame_weights(batch, 8) * parameters["wander"][:, None], -1)
        places = tf.cumsum(parameters["rate"][:, None] * 2**octaves, axis=1, exclusive=True)
        # The nearest frame keeps clicks as sharp as they are at inference.
        return self.inside(batch, _read_frames(batch, tf.cast(places + 0.5, tf.int32)))


class MelShift(Candidate):
    """Delays a clip by a fraction of its length; what leaves re-enters if `rollover`."""

    rules = {"fraction": Range(-1, 1, neutral=0.0), "rollover": FLAG}

    def sample(self, draws, batch):
        return {"fraction": draws.uniform("fraction", self.fraction)}

    def transform(self, batch, parameters):
        lengths = batch["lengths"][:, None]
        delay = tf.cast(tf.round(parameters["fraction"][:, None] * as_float(lengths)), tf.int32)
        frames = tf.range(dim(batch["audio"], 2)) - delay
        frames = frames % tf.maximum(lengths, 1) if self.rollover else frames
        return self.inside(batch, _read_frames(batch, frames))


class MelCrop(Candidate):
    """Keeps a `fraction` of the clip around a loud frame, and repeats it to the clip's length."""

    rules = {"fraction": Range(0, 1, neutral=1.0)}

    def sample(self, draws, batch):
        places = {name: draws.uniform(name) for name in ("loud_place", "place")}
        return places | {"fraction": draws.uniform("fraction", self.fraction)}

    def transform(self, batch, parameters):
        lengths = as_float(batch["lengths"][:, None])
        energy = tf.cumsum(tf.reduce_sum(_power(batch["audio"]), (1, 3)) ** 0.5, axis=1)
        before = energy < parameters["loud_place"][:, None] * energy[:, -1:]
        width = tf.math.ceil(parameters["fraction"][:, None] * lengths)
        start = tf.reduce_sum(as_float(before), 1, True) - parameters["place"][:, None] * width
        start = tf.clip_by_value(tf.math.ceil(start), 0.0, lengths - width)
        frames = start + (_count(dim(batch["audio"], 2)) - start) % width
        return self.inside(batch, _read_frames(batch, tf.cast(frames, tf.int32)))


class MelBend(Candidate):
    """Moves the bands by a fraction of their number, drawn at `points` places along them."""

    rules = {"fraction": Range(-0.5, 0.5, neutral=0.0), "points": Number(1, 64, whole=True)}

    def sample(self, draws, batch):
        return {"fraction": draws.uniform("fraction", self.fraction, self.points)}

    def transform(self, batch, parameters):
        bands = batch["audio"].shape[3]
        places = _count(bands) - bands * _over_bands(parameters["fraction"], bands)
        weights = _between(tf.clip_by_value(places, 0.0, bands - 1.0), bands)
        return self.inside(batch, tf.matmul(batch["audio"], weights[:, None], transpose_b=True))


class MelEqualizer(Candidate):
    """Adds a gain drawn at `points` places along the bands, as another microphone would."""

    rules = {"gain_db": DECIBELS, "points": POINTS}

    def sample(self, draws, batch):
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.points)}

    def transform(self, batch, parameters):
        curve = _over_bands(parameters["gain_db"], batch["audio"].shape[3])
        return self.gained(batch, curve[:, None, None])


class MelRipple(Candidate):
    """Adds a gain drawn on a grid of `points` times by `points` bands."""

    rules = {"gain_db": DECIBELS, "points": POINTS}

    def sample(self, draws, batch):
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.points**2)}

    def transform(self, batch, parameters):
        grid = tf.reshape(parameters["gain_db"], [-1, self.points, self.points])
        field = _frame_weights(batch, self.points) @ _over_bands(grid, batch["audio"].shape[3])
        return self.gained(batch, field[:, None])


class MelContrast(Candidate):
    """Multiplies each level's distance from the clip's peak by `factor`."""

    rules = {"factor": Range(0.1, 10, neutral=1.0)}

    def sample(self, draws, batch):
        return {"factor": draws.uniform("factor", self.factor)}

    def transform(self, batch, parameters):
        depth = batch["audio"] - _peak(batch)
        return self.gained(batch, depth * (per_example(parameters["factor"], depth) - 1))


class MelEcho(Candidate):
    """Adds a room's tail, `level_db` under the sound, that falls by `decay_db` each frame."""

    rules = {"level_db": DECIBELS, "decay_db": Range(0.1, 60)}

    def sample(self, draws, batch):
        return {name: draws.uniform(name, self.settings[name]) for name in MelEcho.rules}

    def transform(self, batch, parameters):
        frames = _count(dim(batch["audio"], 2))
        lag = frames[:, None] - frames
        level, decay = (parameters[name][:, None, None] for name in MelEcho.rules)
        tail = tf.where(lag > 0, _power(tf.maximum(level - decay * lag, -120.0)), 0.0)
        power = _power(batch["audio"])
        return self.inside(batch, power_to_db(power + tail[:, None] @ power))


class MelNoise(Candidate):
    """Adds noise `snr_db` under the clip's mean power, tilted by `tilt_db` from bottom to top."""

    rules = {"snr_db": Range(-20, 100), "tilt_db": DECIBELS}

    def sample(self, draws, batch):
        drawn = {name: draws.uniform(name, self.settings[name]) for name in MelNoise.rules}
        return drawn | {"key": draws.key("noise")}

    def transform(self, batch, parameters):
        power = _power(batch["audio"])
        frames, bands = dim(power, 2), power.shape[3]
        colour = _power(parameters["tilt_db"][:, None] * tf.linspace(-0.5, 0.5, bands))
        colour *= _power(-parameters["snr_db"][:, None]) / tf.reduce_mean(colour, 1, keepdims=True)
        # Real noise flickers by a few decibels, and most in the narrow low bands.
        flicker = tf.reshape(hashing.noise(parameters["key"], frames * bands), [-1, frames, bands])
        noise = colour[:, None] * _power(flicker * tf.linspace(4.0, 2.0, bands))
        level = clip_mean(power, batch["lengths"])
        return self.inside(batch, power_to_db(power + level * noise[:, None]))


class Pairing(Candidate):
    """Draws another row of the batch, and that row's `share`."""

    mixes_examples = True

    def sample(self, draws, batch):
        count = dim(batch["audio"], 0)
        partner = (tf.range(count) + 1 + draws.below("partner", count - 1)) % count
        return {"partner": partner, "share": draws.uniform("share", self.share)}


class MelMixStyle(Pairing):
    """Moves each band's mean power towards another clip's, after Freq-MixStyle."""

    rules = {"share": Range(0, 1)}

    def transform(self, batch, parameters):
        power = _power(batch["audio"] - _peak(batch))
        power = tf.where(valid_steps(power, batch["lengths"]), power, 0.0)
        style = power_to_db(tf.reduce_sum(power, axis=2, keepdims=True) + 1e-5)
        towards = tf.gather(style, parameters["partner"]) - style
        return self.gained(batch, per_example(parameters["share"], style) * towards)


class MelBetweenClass(Pairing):
    """Mixes two sounds at equal peaks, and their one-hot labels (Tokozume and others, 2018)."""

    rules = {"share": Range(0, 1)}
    extra_fields = ("labels",)

    def transform(self, batch, parameters):
        def mixed(values, own, other):
            partners = tf.gather(values, parameters["partner"])
            return per_example(own, values) * values + per_example(other, values) * partners

        share, peak = parameters["share"], _peak(batch)
        power = mixed(_power(batch["audio"] - peak), (1 - share) ** 2, share**2)
        labels = mixed(batch["labels"], 1 - share, share)
        return self.inside(batch, power_to_db(power) + peak) | {"labels": labels}


# In the order in which a recipe applies them.
METHODS = {
    "warp": fa.RandomMelWarp,
    "bend": MelBend,
    "crop": MelCrop,
    "tempo": MelTempo,
    "shift": MelShift,
    "contrast": MelContrast,
    "echo": MelEcho,
    "gain": fa.RandomMelGain,
    "ripple": MelRipple,
    "background": fa.RandomMelBackground,
    "between_class": MelBetweenClass,
    "mix_style": MelMixStyle,
    "equalizer": MelEqualizer,
    "noise": MelNoise,
    "mask": fa.RandomFractionalMask,
    "specaugment": fa.SpecAugment,
    "mixup": fa.MixUp,
}
