"""Whether averaging a model's predictions over several alphas helps."""

from pathlib import Path

import keras
import numpy as np

import fracaug_tf as fa
from benchmarks.accuracy import blocks, training
from fracaug_tf import storage
from fracaug_tf.training.batches import Batches

RESULTS = Path("benchmarks/results/averaging.csv")
# Warp and mask alphas. Every average includes the plain view.
VIEWS = {
    "plain": [(0, 0)],
    "warp": [(alpha, 0) for alpha in (-0.2, -0.1, 0, 0.1, 0.2)],
    "mask": [(0, alpha) for alpha in (0, 0.05, 0.1)],
}


def score_models(data):
    corpus, rows = blocks.load_corpus(data, "urbansound8k"), []
    batches = Batches(corpus)
    spectra = batches.feed([fa.Spectrogram(1024, 256, 128)])
    layers = {
        (warp, mask): fa.Compose(
            [fa.RandomFractionalMel(alpha=warp), fa.RandomFractionalMask(mask, probability=1)]
        )
        for views in VIEWS.values()
        for warp, mask in views
    }
    for run in sorted({*blocks.BLOCKS["longer"].runs(), *blocks.BLOCKS["recommended"].runs()}):
        if not run.model_path.exists():
            training.train(batches, run)
        network = keras.Sequential(fa.load_model(run.model_path).layers[2:])
        test = corpus.in_folds(run.fold)
        seen = {view: [] for view in layers}
        for batch in spectra.in_order(test.rows, 32):
            for view, layer in layers.items():
                seen[view].append(network.predict_on_batch(layer.augment(batch, 0)["audio"]))
        rows.append({"recipe": run.recipe, "fold": run.fold, "seed": run.seed})
        for name, views in VIEWS.items():
            guesses = sum(np.concatenate(seen[view]) for view in views).argmax(axis=1)
            rows[-1][name] = round(float(np.mean(guesses == test.labels)), 4)
        print(*rows[-1].values(), flush=True)
    storage.write_csv(RESULTS, list(rows[0]), rows)
