"""python -m benchmarks.exports DATA: the size, latency and accuracy of each export."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

import fracaug_tf as fa
from benchmarks.speed.__main__ import processor
from benchmarks.speed.report import fill, table
from fracaug_tf.serving.listening import load_for

# Each stored model's data, and the fold that it was not trained on.
MODELS = {
    "fsdd_compact": ("fsdd", 4),
    "esc10_compact": ("esc10", 5),
    "urbansound8k_compact": ("UrbanSound8K", 10),
}


def opened(path):
    """A function from one clip to its probabilities, on one thread."""
    if path.suffix == ".tflite":
        run = Interpreter(str(path), num_threads=1).get_signature_runner()
        return lambda clip: run(audio=clip[None])["probabilities"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda clip: session.run(None, {"audio": clip[None]})[0]


def measure(name, data, scratch):
    folder, fold = MODELS[name]
    model = fa.load_model(f"saved_models/{name}.keras")
    corpus = load_for(model, data / folder, classes=fa.model_info(model).class_names)
    split = corpus.split(fold, validation=False)
    clips = [clip for clip, _ in split.test.waveforms()]
    kinds = {
        "LiteRT": ("a.tflite", None),
        "LiteRT, int8": ("b.tflite", split.train),
        "ONNX": ("c.onnx", None),
    }
    for title, (file, int8) in kinds.items():
        fa.export(model, path := scratch / file, int8=int8, overwrite=True)
        run, guesses, seconds = opened(path), [], []
        for clip in clips:
            start = time.perf_counter()
            guesses.append(run(clip).argmax())
            seconds.append(time.perf_counter() - start)
        size, accuracy = path.stat().st_size / 1000, np.mean(guesses == split.test.labels)
        cells = f"{size:,.0f}", f"{1000 * np.median(seconds):.2f}", f"{100 * accuracy:.1f}"
        yield [f"`{name}`, {corpus.seconds:g} s", title, *cells]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for name in MODELS for row in measure(name, Path(sys.argv[1]), Path(scratch))]
    method = (
        "The [stored models](../saved_models) on their held-out folds, by `python -m "
        f"benchmarks.exports DATA`\non one core of an {processor()}:\n\n"
    )
    header = ["Model", "Export", "kB", "ms per clip", "Accuracy %"]
    fill(Path("docs/deployment.md"), {"exports": method + table(header, rows)})


if __name__ == "__main__":
    main()
