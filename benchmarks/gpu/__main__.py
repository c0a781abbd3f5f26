"""python -m benchmarks.gpu COMMAND

export FOLDER [ROW ...]   saves each layer's program, and its result on the CPU; needs TensorFlow
race FOLDER               runs them, and fills docs/speed.md; needs JAX and torchaudio for CUDA
"""

import importlib
import sys
from pathlib import Path

match sys.argv[1:]:
    case ["export" | "race" as command, folder, *rows]:
        importlib.import_module(f"benchmarks.gpu.{command}").main(Path(folder), *rows)
    case _:
        sys.exit(__doc__)
