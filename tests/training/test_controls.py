import keras
import numpy as np
import pytest
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

import fracaug_tf as fa
from fracaug_tf import storage
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from tests.helpers import contents, tiny_model


def killed_in(epoch):
    def stop(number, _):
        if number == epoch:
            raise KeyboardInterrupt

    return keras.callbacks.LambdaCallback(on_epoch_begin=stop)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["files", "shards"])
def test_a_run_that_is_killed_twice_ends_as_a_whole_one_does(corpus, tmp_path, source):
    data = corpus if source == "files" else fa.prepare(corpus, tmp_path / "shards")
    recipe, out, said = {"clean_share": 0.5, "stages": ["mel_noise"]}, tmp_path / "out", []
    options = {"steps": 10, "epochs": 5, "batch_size": 8, "validation": False}
    options |= {"model": tiny_model} if source == "shards" else {}
    for epoch in (1, 3):
        with pytest.raises(KeyboardInterrupt):
            fa.train(data, recipe, out=out, callbacks=[killed_in(epoch)], **options)
    resumed = fa.train(data, recipe, out=out, announce=said.append, **options)
    whole = fa.train(data, recipe, **options)
    assert said[-1] == "Resuming after step 6" and storage.CHECKPOINT not in contents(out)
    assert resumed.metrics["steps"] == 10
    assert resumed.metrics["history"]["loss"] == pytest.approx(whole.metrics["history"]["loss"])
    for ours, theirs in zip(resumed.model.get_weights(), whole.model.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.slow
def test_another_runs_checkpoint_or_a_damaged_one_is_not_resumed(corpus, tmp_path):
    options, said = {"model": tiny_model, "epochs": 3, "out": tmp_path}, []
    for seed in (0, 1):
        with pytest.raises(KeyboardInterrupt):
            fa.train(
                corpus, "none", seed=seed, callbacks=[killed_in(1)], announce=said.append, **options
            )
    path = tmp_path / storage.CHECKPOINT
    path.write_bytes(path.read_bytes()[:-40])
    result = fa.train(corpus, "none", seed=1, announce=said.append, **options)
    assert "Resuming" not in str(said) and len(result.metrics["history"]["loss"]) == 3


def test_the_same_call_gets_its_killed_runs_folder_unless_that_is_in_use(tmp_path):
    def folder(call):
        with storage.next_folder(tmp_path, "train", call) as found:
            return found.name

    with storage.next_folder(tmp_path, "train", "a") as first, storage.occupied(first, "train"):
        storage.claim(first, "train")
        (first / storage.CHECKPOINT).touch()
        assert folder("a") == "train-2"
    assert (folder("a"), folder("b")) == ("train-1", "train-2")


def test_class_weights_reach_the_batches(corpus):
    uneven = corpus.subset((corpus.labels != 0) | (corpus.rows % 4 == 0))
    split, batches = uneven.split(), Batches(uneven)
    balanced = compute_class_weight("balanced", classes=np.arange(3), y=split.train.labels)
    for asked, expected in [("balanced", balanced), ({"low": 3, 2: 0.5}, np.array([1, 3, 0.5]))]:
        plan = Plan(split, fa.Recipe(), Schedule(tiny_model, class_weight=asked))
        _, labels, weights = next(iter(batches.augmented(plan, plan.pipeline())))
        np.testing.assert_allclose(weights, expected[np.argmax(labels, axis=1)], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_weight": {"lwo": 2}}, "Did you mean 'low'"),
        ({"class_weight": {"low": -1}}, "above 0"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"learning_rate": 0}, "above 0"),
        ({"learning_rate": float("nan")}, "above 0"),
        ({"clips_per_class": 0}, "at least 1"),
    ],
)
def test_a_bad_control_is_refused_and_nothing_is_written(corpus, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        fa.train(corpus, out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_every_control_is_part_of_a_runs_identity(corpus):
    controls = [{}, {"learning_rate": 0.1}, {"class_weight": {"low": 2}}]
    plans = [Plan(corpus.split(), fa.Recipe(), Schedule(tiny_model, **own)) for own in controls]
    assert len({plan.key for plan in plans}) == 3


def test_callbacks_see_validation_scores_and_may_set_the_rate_and_stop(corpus):
    seen = []

    class Halve(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            seen.append(float(self.model.optimizer.learning_rate))
            self.model.optimizer.learning_rate = seen[-1] / 2
            self.model.stop_training = epoch == 1 and "val_loss" in logs

    result = fa.train(corpus, "none", epochs=5, learning_rate=0.004, callbacks=[Halve()])
    assert seen == pytest.approx([0.004, 0.002]) and result.metrics["steps"] == 4


def test_few_clips_are_picked_from_the_training_ones(corpus):
    split = corpus.split()
    first, again, other = (split.with_few(3, seed).train for seed in (0, 0, 1))
    assert list(np.bincount(first.labels)) == [3, 3, 3] and set(first.rows) < set(split.train.rows)
    assert list(first.rows) == list(again.rows) != list(other.rows)


def test_recall_and_each_speakers_accuracy_are_reported(corpus):
    result = fa.train(corpus, "none", model=tiny_model, steps=1, test_fold=1)
    test = corpus.split(1).test
    guesses = np.argmax(result.model(np.stack([clip for clip, _ in test.waveforms()])), axis=1)
    recalls = metrics.recall_score(test.labels, guesses, average=None)
    assert result.metrics["recall_per_class"] == dict(zip(corpus.class_names, recalls, strict=True))
    assert result.metrics["accuracy_per_speaker"] == {
        corpus.speaker_names[n]: np.mean((guesses == test.labels)[test.speakers == n])
        for n in set(test.speakers)
    }
