"""python -m benchmarks.accuracy COMMAND

run DATA [BLOCK ...]   trains what results/ lacks, and keeps the models in runs/
tables                 writes the tables of docs/accuracy.md from the results

DATA holds UrbanSound8K (folds 1, 2 and 10 are used), esc10 and fsdd. A run uses one core, so run
other blocks beside it.
"""

import sys
from pathlib import Path

from fracaug_cli.startup import use_fast_kernels

use_fast_kernels()

import tensorflow as tf  # noqa: E402

from benchmarks.accuracy import blocks, tables, training, tuning  # noqa: E402

NAMES = [*blocks.BLOCKS, *tuning.SEARCHES]

match sys.argv[1:]:
    case ["run", data, *names] if set(names) <= set(NAMES):
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        blocks.MODELS.mkdir(parents=True, exist_ok=True)
        for name in names or NAMES:
            (training.run_block if name in blocks.BLOCKS else tuning.run_searches)(Path(data), name)
    case ["tables"]:
        tables.write()
    case _:
        sys.exit(f"{__doc__}The blocks are {', '.join(NAMES)}.")
