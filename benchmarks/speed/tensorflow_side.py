"""Our layers through each interface, and the peers that run on TensorFlow."""

import functools
import itertools
import warnings

import keras
import numpy as np
import tensorflow as tf

import fracaug_tf as fa
from benchmarks.speed import cases
from benchmarks.speed.cases import PAPER_RATE, RATE
from fracaug_tf.layers.mel_levels import MelLevelLayer
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from fracaug_tf.training.run import new_network

warnings.simplefilter("ignore")

# Peers change the whole clip, so ours do too, rather than their default half of it.
WHOLE = {"interval_seconds": None}
PAPERS = Schedule("paper_cnn")


@functools.cache
def _donors():
    clips = [fa.Recording(clip, n % 2, n // 2, n) for n, clip in enumerate(cases.noises())]
    return fa.Bank(clips, RATE, "ab")


def _fractional():
    return [fa.RandomFractionalMel(PAPER_RATE), fa.RandomFractionalMask(probability=1)]


def make_layer(name, seconds, **settings):
    match name:
        case "features":
            frames = (1 + round(seconds * PAPER_RATE) // 256) // 2 // 4 * 4
            return fa.Compose([fa.Spectrogram(1024, 256, frames or None), *_fractional()])
        case "cached":
            return fa.Compose(_fractional())
        case "chain":
            parts = ("pitch_shift", "time_stretch", "background_noise", "frequency_mask")
            waveform = [make_layer(part, seconds) for part in parts]
            return fa.Compose([*waveform, fa.Spectrogram(1024, 256), fa.Mel(RATE)])
        case "one_of":
            return fa.OneOf([make_layer("pitch_shift", seconds) for _ in range(5)])
        case "all_of":
            return fa.Compose([make_layer("pitch_shift", seconds) for _ in range(5)])
        case "intervals":
            names = ("segment_swap", "segment_removal", "time_stretch", "pitch_shift")
            return fa.Compose([fa.LAYERS[one](RATE, interval_seconds=0.3) for one in names])
        case "rare":
            return make_layer("pitch_shift", seconds, probability=0.1)
        case "pitch_shift" | "time_stretch" | "speed" | "time_reverse" | "volume":
            settings |= WHOLE
        case "background_noise":
            settings |= WHOLE | {"bank": fa.Bank(cases.noises(), RATE)}
        case "impulse_response":
            settings["bank"] = fa.Bank(cases.rooms(), RATE)
        case "speaker_insertion" | "frequency_insertion":
            settings["bank"] = _donors()
        case "mixup" | "specmix":
            settings["num_classes"] = 2
        case "low_pass" | "band_pass" | "peak":
            return fa.RandomFilter(RATE, name)
        case "saturation":
            return fa.RandomClipping(soft=True)
        case "drift":
            return fa.RandomGain(drift_db=(-12, 12))
        case "short_noises":
            short = {"coverage": 0.1, "interval_seconds": 0.3, "snr_over": "clip"}
            return fa.RandomBackgroundNoise(RATE, fa.Bank(cases.noises(), RATE), **short)
        case "normalize":
            return fa.Normalize(RATE, measure="peak")
        case "compression":
            settings["ratio"] = None
        case "crop":
            settings["seconds"] = seconds / 2
    layer_class = fa.LAYERS[name]
    if "sample_rate" in layer_class.all_rules():
        settings["sample_rate"] = cases.sample_rate(name)
    if issubclass(layer_class, MelLevelLayer):
        settings["log"] = True
    return layer_class(**{"probability": 1} | settings)


def _ours(name, interface, batch, seconds):
    layer, like = make_layer(name, seconds), name if name in cases.CASES else "pitch_shift"
    if interface == "mixed lengths":
        clips = itertools.cycle([tf.constant(clip) for clip in cases.mixed_lengths(like)])
        return lambda: [layer.augment(next(clips), 0) for _ in range(200)], 200
    inputs = tf.constant(cases.make_input(like, batch, seconds))
    if layer.extra_fields:
        inputs = {"audio": inputs, "labels": tf.range(batch) % 2, "speakers": tf.range(batch) % 4}
    if interface == "targets":
        inputs = {"audio": inputs, "targets": -inputs}
    if interface == "frame_labels":
        inputs = {"audio": inputs, "frame_labels": tf.ones([batch, round(50 * seconds), 10])}
    if interface in ("eager", *cases.EXTRAS):
        seed = tf.constant([0, 0], tf.int64)
        strength = tf.constant(0.5) if interface == "strength" else None
        return lambda: layer.augment(inputs, seed, strength), batch
    if interface == "tf.data":
        dataset = fa.augment_dataset(tf.data.Dataset.from_tensors(inputs).repeat(), layer)
        batches = iter(dataset)
        return lambda: [next(batches) for _ in range(4)], 4 * batch
    symbols = tf.nest.map_structure(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), inputs)
    model = keras.Model(symbols, layer(symbols))
    step = tf.function(lambda x: model(x, training=True))
    return lambda: step(inputs), batch


def _tfio_masks(images):
    import tensorflow_io as tfio

    def mask(image):
        for _ in range(2):
            image = tfio.audio.time_mask(tfio.audio.freq_mask(image, 7), 13)
        return image

    return tf.map_fn(mask, images, parallel_iterations=32)


def _peer(name, who, batch, seconds):
    inputs = tf.constant(cases.make_input(name, batch, seconds))
    if who == cases.COPY:
        # Negation is one threaded pass into a new buffer; tf.identity would share the old one.
        return lambda: tf.negative(inputs), batch
    if who == "tensorflow-io":
        step = tf.function(_tfio_masks)
    elif name == "features":
        mel = keras.layers.MelSpectrogram(1024, 256, sampling_rate=PAPER_RATE, num_mel_bins=128)
        step = tf.function(mel, jit_compile=True)
    else:
        mixer = keras.layers.MixUp() if name == "mixup" else keras.layers.CutMix()
        labels = tf.one_hot(np.arange(batch) % 2, 2)
        # Its Beta draw does not compile under XLA.
        step = tf.function(lambda x: mixer({"images": x[..., None], "labels": labels}))
    return lambda: tf.nest.flatten(step(inputs))[0][:1].numpy(), batch


@functools.cache
def _training():
    """One network serves every feed, so that only the feed differs."""
    corpus = fa.load_corpus(sample_rate=PAPER_RATE, seconds=3)
    batches, split = Batches(corpus), corpus.split()
    return batches, split, new_network(Plan(split, fa.load_recipe("fractional"), PAPERS), batches)


def _fit(recipe):
    batches, split, network = _training()
    plan = Plan(split, fa.load_recipe(recipe.replace("alone", "none")), PAPERS)
    dataset = batches.augmented(plan, plan.pipeline())
    if recipe == "alone":
        dataset = dataset.take(12).cache().repeat()
    return lambda: network.fit(dataset, steps_per_epoch=100, verbose=0, shuffle=False), 100 * 32


def prepare(name, who, batch, seconds):
    """A function that does the work once, and the number of clips that it covers."""
    if name == "fit":
        return _fit(who)
    if who in ("eager", "model", "tf.data", "mixed lengths", *cases.EXTRAS):
        return _ours(name, who, batch, seconds)
    return _peer(name, who, batch, seconds)
