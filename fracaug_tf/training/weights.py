"""How much each class counts in the loss."""

import math
import numbers
from collections.abc import Mapping

import numpy as np

from fracaug_tf.data.corpus import Corpus
from fracaug_tf.layers.settings import suggestion

ClassWeight = str | Mapping[str | int, float] | None


def class_weights(wanted: ClassWeight, training: Corpus) -> list[float] | None:
    """In the order of the classes. `"balanced"` makes every class count the same in total."""
    if wanted is None:
        return None
    names = training.class_names
    if wanted == "balanced":
        counts = training.class_counts
        return (counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)).tolist()
    if not isinstance(wanted, Mapping):
        raise ValueError(
            f"class_weight must be 'balanced', or weights by class name. Received {wanted!r}."
        )
    weights = dict.fromkeys(names, 1.0)
    for key, weight in wanted.items():
        # Keras's own `class_weight` goes by the class's number.
        name = names[key] if isinstance(key, int | np.integer) and 0 <= key < len(names) else key
        if name not in weights:
            raise ValueError(f"class_weight names no class {key!r}. {suggestion(key, names)}")
        if not (isinstance(weight, numbers.Real) and 0 < float(weight) < math.inf):
            raise ValueError(
                f"The weight of the class {name!r} must be above 0. Received {weight}."
            )
        weights[str(name)] = float(weight)
    return list(weights.values())
