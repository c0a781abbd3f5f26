"""Trains the runs that the results lack."""

import itertools

import keras
import numpy as np

import fracaug_tf as fa
from benchmarks.accuracy import blocks
from benchmarks.accuracy.conditions import CHANNELS
from benchmarks.search.tasks import CONDITIONS
from fracaug_tf.serving.trained import assemble
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from fracaug_tf.training.run import new_network, score
from fracaug_tf.training.run import run as run_plan

_BATCH = 16
_PAPERS = ("paper_cnn", "paper_cnn_256", "resnet18")


def _stressed(model, test, channels):
    """The accuracy on altered test clips, and with `channels` on encoded and reverberant ones."""
    # Each family has its own draws, so that adding one leaves the other's scores.
    clips, random, other = test.waveforms(), np.random.default_rng(0), np.random.default_rng(0)
    changes = {name: (CONDITIONS[name], random) for name in blocks.STRESSES}
    changes |= {name: (x, other, test.sample_rate) for name, x in CHANNELS.items() if channels}
    guesses = {name: [] for name in changes}
    for group in itertools.batched(clips, _BATCH, strict=False):
        for name, (change, *own) in changes.items():
            audio = np.float32([change(*clip, *own) for clip in group])
            guesses[name].extend(model.predict_on_batch(audio).argmax(axis=1))
    return {name: float(np.mean(own == test.labels)) for name, own in guesses.items()}


def _train_default(batches, run, recipe, encoder):
    """The plan of `fracaug train` with no options but those that the run names."""
    split = batches.corpus.split(run.fold, validation=False)
    split = split.with_few(blocks.DATASETS[run.dataset][1], run.seed)
    schedule = Schedule(steps=run.steps or None, seed=run.seed, encoder=encoder)
    result = run_plan(Plan(split, recipe, schedule), batches)
    if run.steps or encoder:
        return blocks.record(run, result.scores)
    model = assemble(batches.corpus, result.features, result.network.layers[1:])
    model.save(run.model_path)
    own = blocks.BLOCKS.get(f"{run.dataset}_channels")
    channels = own and any(run == other for _, other in own.jobs())
    blocks.record(run, result.scores | _stressed(model, split.test, channels))


def _train_papers(batches, run, recipe, wanted):
    schedule = Schedule(run.model, epochs=1, steps=run.steps, seed=run.seed)
    plan = Plan(batches.corpus.split(run.fold, validation=False), recipe, schedule)
    pipeline, scored = plan.outline, new_network(plan, batches)
    keras.config.set_dtype_policy("mixed_bfloat16")
    network = new_network(plan, batches)
    keras.config.set_dtype_policy("float32")

    # The learning rate is constant, so a shorter run is the start of a longer one.
    def score_if_wanted(step, logs):
        if (so_far := run._replace(steps=step + 1)) in wanted:
            scored.set_weights(network.get_weights())
            blocks.record(so_far, score(plan, batches, pipeline, scored))

    scoring = keras.callbacks.LambdaCallback(on_train_batch_end=score_if_wanted)
    run_plan(plan, batches, network, callbacks=[scoring])


def run_block(data, name):
    block, batches = blocks.BLOCKS[name], None
    wanted = {run for other in blocks.BLOCKS.values() for _, run in other.jobs()}
    encoder = fa.load_encoder(block.embedding) if block.embedding else None
    for recipe, run in block.jobs():
        if run in (done := blocks.finished()):
            continue
        if not batches:
            rate = encoder and encoder.sample_rate
            batches = Batches(blocks.load_corpus(data, run.dataset, rate))
        if run.model in _PAPERS:
            _train_papers(batches, run, block.recipe(recipe), wanted - done.keys())
        else:
            _train_default(batches, run, block.recipe(recipe), encoder)
