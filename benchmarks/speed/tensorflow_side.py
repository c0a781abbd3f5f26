"""Our layers through each interface, and the peers that run on TensorFlow."""

import functools
import warnings

import keras
import numpy as np
import tensorflow as tf

import fracaug_tf as fa
from benchmarks.speed import cases
from benchmarks.speed.cases import PAPER_RATE, RATE
from fracaug_tf.layers.mel_levels import MelLevelLayer
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan
from fracaug_tf.training.run import new_network

warnings.simplefilter("ignore")

# Peers change the whole clip, so ours do too, rather than their default half of it.
WHOLE = {"interval_seconds": None}


@functools.cache
def _donors():
    clips = [fa.Recording(clip, n % 2, n // 2, n) for n, clip in enumerate(cases.noises())]
    return fa.Bank(clips, RATE, "ab")


def _fractional():
    return [fa.RandomFractionalMel(PAPER_RATE), fa.RandomFractionalMask(probability=1)]


def make_layer(name, seconds, **settings):
    match name:
        case "features":
            return fa.Compose([fa.Spectrogram(1024, 256), *_fractional()])
        case "whisper":
            mel = fa.Mel(RATE, 80, mel_scale="slaney", norm="slaney", range_db=80)
            return fa.Compose([fa.Spectrogram(400, 160, padding="reflect"), mel])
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


def with_fields(audio, layer, work):
    fields, count = {"audio": audio}, audio.shape[0]
    if layer.extra_fields:
        numbers = tf.range(count) if work.batch else tf.constant(0)
        fields |= {"labels": numbers % 2, "speakers": numbers % 4}
    if work.who == "targets":
        fields["targets"] = -audio
    if work.who == "frame_labels":
        fields["frame_labels"] = tf.ones([count, round(50 * work.seconds), 10])
    return fields if len(fields) > 1 else audio


def _ours(work):
    layer = make_layer(work.name, work.seconds)
    pool = cases.inputs(work, lambda audio: with_fields(tf.constant(audio), layer, work))
    if work.who == "tf.data":
        parts = map(tf.data.Dataset.from_tensors, pool)
        dataset = functools.reduce(tf.data.Dataset.concatenate, parts).cache().repeat()
        batches = iter(fa.augment_dataset(dataset, layer))
        return lambda: [next(batches) for _ in range(4)], 4 * work.batch
    if work.who == "model":
        symbols = tf.nest.map_structure(
            lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), pool[0]
        )
        model = keras.Model(symbols, layer(symbols))
        return cases.in_turn(tf.function(lambda x: model(x, training=True)), pool, work)
    seed = tf.constant([0, 0], tf.int64)
    strength = tf.constant(0.5) if work.who == "strength" else None
    return cases.in_turn(lambda x: layer.augment(x, seed, strength), pool, work)


def _peer(work):
    if work.who == cases.COPY:
        step = tf.negative  # One threaded pass into a new buffer; tf.identity would share the old.
    elif work.name == "features":
        mel = keras.layers.MelSpectrogram(1024, 256, sampling_rate=PAPER_RATE, num_mel_bins=128)
        step = tf.function(mel, jit_compile=True)
    else:
        mixer = keras.layers.MixUp() if work.name == "mixup" else keras.layers.CutMix()
        labels = tf.one_hot(np.arange(work.batch) % 2, 2)
        # Its Beta draw does not compile under XLA.
        step = tf.function(lambda x: mixer({"images": x[..., None], "labels": labels}))
    return cases.in_turn(step, cases.inputs(work, tf.constant), work)


@functools.cache
def _training(seconds):
    """One network serves every feed, so that only the feed differs."""
    corpus = fa.load_corpus(sample_rate=8000 if seconds < 1 else PAPER_RATE, seconds=seconds)
    batches, split = Batches(corpus), corpus.split()
    return batches, split, new_network(Plan(split, fa.load_recipe("none")), batches)


def _fit(work):
    batches, split, network = _training(work.seconds)
    plan = Plan(split, fa.load_recipe(work.who.replace("alone", "none")))
    dataset = batches.augmented(plan, plan.pipeline())
    if work.who == "alone":
        dataset = dataset.take(12).cache().repeat()
    return lambda: network.fit(dataset, steps_per_epoch=30, verbose=0, shuffle=False), 30 * 32


def prepare(work):
    if work.name == "fit":
        return _fit(work)
    return _ours(work) if work.who in (*cases.INTERFACES, *cases.EXTRAS) else _peer(work)
