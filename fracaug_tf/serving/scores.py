"""Scores probabilities against a corpus's labels."""

from typing import Any

import numpy as np

from fracaug_tf.data.corpus import Corpus

# From this probability on, one of several labels counts as given.
THRESHOLD = 0.5


def scores(part: Corpus, probabilities: np.ndarray) -> dict[str, Any]:
    """Accuracy, weighted F1 and the confusion matrix, whose rows are the true classes.

    For uneven classes it adds the mean of their recalls, and what the commonest alone would score.
    `wrong` holds the places of the clips that were missed. A clip with several labels is right if
    its likeliest class is one of them, and such clips also get mean average precision.
    """
    from sklearn import metrics

    flags, counts, guesses = part.label_flags, part.class_counts, probabilities.argmax(axis=1)
    right, classes = flags[np.arange(len(part)), guesses], np.arange(part.num_classes)
    given = probabilities >= THRESHOLD if part.is_multi_label else guesses[:, None] == classes
    present = np.flatnonzero(counts)
    names = [part.class_names[n] for n in present]
    recalls = (flags & given).sum(axis=0)[present] / counts[present]
    truth = np.where(right, guesses, part.labels)
    result = {
        "accuracy": float(right.mean()),
        "weighted_f1": float(metrics.f1_score(flags, given, average="weighted", zero_division=0)),
        "balanced_accuracy": float(recalls.mean()),
        "majority_accuracy": float(counts.max() / len(part)),
        "recall_per_class": dict(zip(names, recalls.tolist(), strict=True)),
        "accuracy_per_speaker": {
            part.speaker_names[n]: float(right[part.speakers == n].mean())
            for n in np.unique(part.speakers[part.speakers >= 0])
        },
        "confusion": metrics.confusion_matrix(truth, guesses, labels=classes).tolist(),
        "wrong": np.flatnonzero(~right).tolist(),
    }
    if part.is_multi_label:
        each = [
            float(metrics.average_precision_score(flags[:, n], probabilities[:, n]))
            for n in present
        ]
        result["mean_average_precision"] = float(np.mean(each))
        result["average_precision_per_class"] = dict(zip(names, each, strict=True))
    return result
