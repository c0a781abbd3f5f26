"""python -m benchmarks.accuracy COMMAND

run DATA [BLOCK ...]   trains what results/accuracy.csv lacks, and keeps the models in runs/
tables                 writes the tables of docs/accuracy.md from the results

DATA holds UrbanSound8K (folds 1, 2 and 10 are used), esc10 and fsdd. A run uses one core, so run
other blocks beside it.
"""

import sys
from pathlib import Path

import tensorflow as tf

from benchmarks.accuracy import blocks, tables, training

match sys.argv[1:]:
    case ["run", data, *names] if set(names) <= blocks.BLOCKS.keys():
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        training.run_blocks(Path(data), names)
    case ["tables"]:
        tables.write()
    case _:
        sys.exit(f"{__doc__}The blocks are {', '.join(blocks.BLOCKS)}.")
