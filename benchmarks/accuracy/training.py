"""Trains the runs that the results lack."""

import keras

from benchmarks.accuracy import blocks
from fracaug_tf.serving.trained import assemble
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from fracaug_tf.training.run import new_network, score
from fracaug_tf.training.run import run as run_plan


def train(batches, run, wanted=()):
    corpus, recipe = batches.corpus, blocks.load_recipe(run)
    schedule = Schedule(run.model, 1, run.steps, seed=run.seed)
    plan = Plan(corpus.split(run.fold, validation=False), recipe, schedule)
    keras.config.set_dtype_policy("float32")
    pipeline, scored = plan.pipeline(banks=False), new_network(plan, batches)
    keras.config.set_dtype_policy("mixed_bfloat16")
    network = new_network(plan, batches)

    # The learning rate is constant, so a shorter run is the start of a longer one.
    def score_if_wanted(step, logs):
        so_far = run._replace(steps=step + 1)
        if so_far == run or (so_far in wanted and not recipe.clean_steps):
            scored.set_weights(network.get_weights())
            blocks.MODELS.mkdir(parents=True, exist_ok=True)
            assemble(corpus, pipeline.plain, scored.layers[1:]).save(so_far.model_path)
            blocks.record(so_far, score(plan, batches, pipeline, scored))

    scoring = keras.callbacks.LambdaCallback(on_train_batch_end=score_if_wanted)
    run_plan(plan, batches, network, callbacks=[scoring])


def run_blocks(data, names):
    wanted = {run for block in blocks.BLOCKS.values() for run in block.runs()}
    shared = {}
    for name in names or blocks.BLOCKS:
        for run in blocks.BLOCKS[name].runs():
            if run in (done := blocks.finished()):
                continue
            if run.dataset not in shared:
                shared[run.dataset] = Batches(blocks.load_corpus(data, run.dataset))
            train(shared[run.dataset], run, wanted - done.keys())
