"""Keeps a run's state after each epoch, so that a killed one can go on."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import storage


def state_of(network: keras.Model) -> list[Any]:
    """The weights, the dropout seeds and the optimiser's state."""
    if not network.optimizer.built:
        network.optimizer.build(network.trainable_variables)
    scores = set(map(id, network.metrics_variables))
    return [v for v in (*network.variables, *network.optimizer.variables) if id(v) not in scores]


class Checkpoint(keras.callbacks.Callback):
    """`key` is the plan's. `history` covers the epochs before the kill too."""

    def __init__(self, path: Path, key: str) -> None:
        super().__init__()
        self.path, self.key = path, key
        self.history: dict[str, list[float]] = {}

    def restore(self, network: keras.Model) -> int:
        """Returns the number of finished epochs: none, if the file is another run's or damaged."""
        variables = state_of(network)
        try:
            with np.load(self.path, allow_pickle=False) as stored:
                if stored["key"] != self.key:
                    return 0
                values = [stored[f"arr_{number}"] for number in range(len(variables))]
                self.history = json.loads(str(stored["history"]))
        except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
            return 0
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        return len(self.history["loss"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name, value in logs.items():
            self.history.setdefault(name, []).append(float(value))
        if not self.model.stop_training:
            values = (variable.numpy() for variable in state_of(self.model))
            with storage.atomic(self.path) as partial:
                np.savez(partial, *values, key=self.key, history=json.dumps(self.history))
