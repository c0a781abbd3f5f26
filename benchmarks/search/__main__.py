"""python -m benchmarks.search DATA [ROUND ...]

Trains what results/search.csv lacks of these rounds, or of all, and prints their effects.
DATA holds UrbanSound8K, esc10 and fsdd. It uses one core, so run other rounds beside it.
"""

import sys
from pathlib import Path

import tensorflow as tf

from benchmarks.search import design, report, results, training
from benchmarks.search.rounds import ROUNDS

if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir() or set(sys.argv[2:]) - ROUNDS.keys():
    sys.exit(f"{__doc__}The rounds are {', '.join(ROUNDS)}.")

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
for name in sys.argv[2:] or ROUNDS:
    done = results.read()
    for run, _ in design.runs(ROUNDS[name]):
        if results.key(run) not in done:
            results.add(run, training.train(Path(sys.argv[1]), run))
            done = results.read()
    report.show(name, ROUNDS[name])
