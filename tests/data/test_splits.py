"""Folds and parts hold every class wherever the groups allow it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fracaug_tf as fa
from fracaug_tf.data import splits
from tests.helpers import tiny_model, write_set


def classes_in(parts):
    return [len(set(part.labels)) for part in parts]


def test_speakers_of_unequal_reach_leave_every_class_in_every_part(tmp_path):
    reach = {"north": 5, "south": 3}
    names = [f"{c}/S{s}/{n}.wav" for c in reach for s in range(reach[c]) for n in range(3)]
    corpus = fa.load_corpus(write_set(tmp_path, names))
    assert [classes_in(corpus.split(fold)[:3]) for fold in corpus.test_folds] == [[2, 2, 2]] * 3


def test_rare_classes_are_trained_on_and_their_absence_is_named(tmp_path):
    sizes = {"common": 60, "rare": 4, "single": 1}
    corpus = fa.load_corpus(
        write_set(tmp_path, [f"{c}/{n}.wav" for c in sizes for n in range(sizes[c])])
    )
    assert classes_in(corpus.split()[:3]) == [3, 2, 2]
    said = []
    metrics = fa.train(corpus, model=tiny_model, steps=1, announce=said.append).metrics
    assert "No test clips of: single" in "\n".join(said)
    recalls = [row[n] / sum(row) for n, row in enumerate(metrics["confusion"][:2])]
    assert metrics["majority_accuracy"] == 15 / 16
    assert metrics["balanced_accuracy"] == pytest.approx(np.mean(recalls))


def test_a_test_set_of_one_class_gives_no_score(tmp_path):
    names = [f"train/{c}/{n}.wav" for c in "ab" for n in range(5)] + ["test/a/1.wav"]
    corpus = fa.load_corpus(write_set(tmp_path, names))
    for study in (fa.train, fa.compare):
        with pytest.raises(ValueError, match="only the class 'a', so a score would mean nothing"):
            study(corpus)


def test_a_test_set_of_other_classes_gives_no_score(tmp_path):
    names = [
        f"{folder}/{n}.wav" for folder in ("train/a", "train/b", "test/x", "test/y") for n in "12"
    ]
    with pytest.raises(ValueError, match="No class of fold test"), pytest.warns(UserWarning):
        fa.train(write_set(tmp_path, names))


def test_validation_does_not_take_most_of_a_partial_download(tmp_path):
    sizes = {1: 3, 2: 40, 3: 20}
    names = [f"fold{f}/{c}/{n}.wav" for f in sizes for c in "ab" for n in range(sizes[f])]
    train, validation, *_ = fa.load_corpus(write_set(tmp_path, names)).split()
    assert len(train) > 4 * len(validation) > 0


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(0, 99))
def test_groups_stay_whole_and_classes_reach_as_far_as_they_can(groups_per_class, seed):
    group_labels = np.repeat(np.arange(len(groups_per_class)), groups_per_class)
    groups = np.repeat(
        np.arange(len(group_labels)), np.random.default_rng(seed).integers(1, 9, len(group_labels))
    )
    labels = group_labels[groups]
    folds = splits.deal_groups(labels, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(group_labels)
    count = folds.max() + 1
    assert [len(set(folds[labels == n])) for n in range(len(groups_per_class))] == [
        min(n, count) for n in groups_per_class
    ]

    names = tuple(map(str, range(count)))
    fields = {"labels": labels, "groups": groups, "folds": folds, "is_copy": labels < 0}
    parts = splits.split_clips(**fields, fold_names=names, test_fold=names[-1], validation=True)
    assert (np.sum(parts, axis=0) == 1).all()
    assert set(labels[parts.train]) == set(labels[~parts.test])
    assert set(labels[parts.test]) >= set(np.flatnonzero(np.array(groups_per_class) >= 3))
