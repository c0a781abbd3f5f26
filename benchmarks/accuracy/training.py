"""Trains the runs that the results lack."""

import keras

from benchmarks.accuracy import blocks
from fracaug_tf.experiments.serving import assemble
from fracaug_tf.experiments.trainer import Schedule, Trainer


def train(trainer, run, wanted=()):
    corpus = trainer.corpus
    split, recipe = corpus.split(run.fold, validation=False), blocks.load_recipe(run, corpus)
    schedule = Schedule(run.model, 1, run.steps, seed=run.seed)
    keras.backend.clear_session()
    pipeline = trainer.pipeline(recipe, split)
    scored = trainer.network(pipeline, split, schedule)
    keras.config.set_dtype_policy("mixed_bfloat16")
    network = trainer.network(pipeline, split, schedule)

    # The learning rate is constant, so a shorter run is the start of a longer one.
    def score_if_wanted(step, logs):
        so_far = run._replace(steps=step + 1)
        if so_far == run or (so_far in wanted and not recipe.clean_steps):
            scored.set_weights(network.get_weights())
            blocks.MODELS.mkdir(parents=True, exist_ok=True)
            assemble(corpus, pipeline.plain, scored).save(so_far.model_path)
            blocks.record(so_far, trainer.score(scored, pipeline, split.test))

    scoring = keras.callbacks.LambdaCallback(on_train_batch_end=score_if_wanted)
    trainer.fit(network, pipeline, split, schedule, validate=False, callbacks=[scoring])


def run_blocks(data, names):
    wanted = {run for block in blocks.BLOCKS.values() for run in block.runs()}
    trainers = {}
    for name in names or blocks.BLOCKS:
        for run in blocks.BLOCKS[name].runs():
            if run in (done := blocks.finished()):
                continue
            if run.dataset not in trainers:
                trainers[run.dataset] = Trainer(blocks.load_corpus(data, run.dataset))
            train(trainers[run.dataset], run, wanted - done.keys())
