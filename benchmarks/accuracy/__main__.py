"""python -m benchmarks.accuracy COMMAND

run DATA [BLOCK ...]   trains what results/accuracy.csv lacks, and keeps the models in runs/
averaging DATA         scores those models with predictions averaged over alphas
tables                 writes the tables of docs/accuracy.md from the results

DATA holds UrbanSound8K (folds 1, 2 and 10 are used), esc10 and fsdd.
"""

import sys
from pathlib import Path

from benchmarks.accuracy import averaging, blocks, tables, training

match sys.argv[1:]:
    case ["run", data, *names] if set(names) <= blocks.BLOCKS.keys():
        training.run_blocks(Path(data), names)
    case ["averaging", data]:
        averaging.score_models(Path(data))
    case ["tables"]:
        tables.write()
    case _:
        sys.exit(f"{__doc__}The blocks are {', '.join(blocks.BLOCKS)}.")
