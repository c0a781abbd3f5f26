"""Shards, the tf.data service and distributed tuning, with real processes on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from tests.helpers import contents, environment, kill_when, start, tiny_model

WORKER = """
import sys, tensorflow as tf
service = tf.data.experimental.service
server = service.WorkerServer(service.WorkerConfig(sys.argv[1], "localhost:%port%"))
print("ready", flush=True)
server.join()
"""


@pytest.fixture(scope="module")
def shards(corpus, tmp_path_factory):
    return fa.prepare(corpus, tmp_path_factory.mktemp("shards"))


def test_shards_hold_the_same_clips_and_splits(corpus, shards):
    def described(part):
        rows = zip(part.rows, part.labels, part.waveforms(), strict=True)
        return {
            part.clips.name(row): (label, audio.tobytes(), n) for row, label, (audio, n) in rows
        }

    for ours, theirs in zip(shards.split()[:3], corpus.split()[:3], strict=True):
        assert described(ours) == described(theirs)


def test_a_stream_holds_training_clips_only_and_all_of_them(shards):
    split = shards.split()
    batches = Batches(shards).feed([]).shuffled(split.train.rows, 8, seed=0, skip=0).take(30)
    pairs = [
        pair for b in batches for pair in zip(b["rows"].numpy(), b["passes"].numpy(), strict=True)
    ]
    assert {row for row, _ in pairs} == set(split.train.rows) and len(set(pairs)) == len(pairs)


@pytest.mark.slow
def test_every_command_accepts_shards(shards, trained, tones, tmp_path):
    folder, quick = shards.clips.folder, {"model": tiny_model, "epochs": 1}
    assert fa.train(folder, "frequency_insertion", **quick).metrics["clips"]["train"] == 48
    assert fa.tune(folder, "specaugment", trials=1, **quick).sample_rate == 8000
    assert len(fa.compare(folder, ["specaugment"], folds=[1], **quick).runs) == 2
    from_files = {p.path[len(str(tones)) + 1 :]: p.label for p in fa.predict(trained, tones)}
    assert {p.path: p.label for p in fa.predict(trained, folder)} == from_files
    for recipe in ("time_mask", "specaugment"):
        fa.augment(folder, tmp_path / recipe, recipe)
        assert fa.load_corpus(tmp_path / recipe).split().train.is_copy.sum() == 48


def test_stale_or_damaged_shards_are_noticed(tones, shards, tmp_path):
    folder = shutil.copytree(shards.clips.folder, tmp_path / "shards")
    with pytest.raises(FileExistsError, match="other audio or settings"):
        fa.prepare(fa.load_corpus(tones, seconds=0.3), folder)
    with pytest.raises(ValueError, match="cannot change"):
        fa.load_corpus(folder, sample_rate=16000)
    (folder / "shard-00003.tfrecord").write_bytes(b"cut")
    with pytest.raises(ValueError, match=r"00003\.tfrecord is missing or cut short"):
        fa.load_corpus(folder)


@pytest.mark.parametrize(
    "name, kept", [("shard-00003.tfrecord", 0), ("shard-00003.tfrecord", 20000), ("clips.npz", 300)]
)
def test_preparing_again_mends_what_is_damaged(corpus, shards, tmp_path, name, kept):
    folder = shutil.copytree(shards.clips.folder, tmp_path / "shards")
    whole = contents(folder)
    (folder / name).write_bytes(whole[name][:kept])
    with pytest.raises(ValueError, match=f"{name} is .* prepare command again"):
        fa.load_corpus(folder)
    mended = fa.prepare(corpus, folder)
    assert mended.labels.tolist() == shards.labels.tolist()
    for (audio, _), (expected, _) in zip(mended.waveforms(), shards.waveforms(), strict=True):
        np.testing.assert_array_equal(audio, expected)


@contextlib.contextmanager
def data_service():
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer(service.DispatcherConfig(worker_timeout_ms=2000))
    command = [sys.executable, "-c", WORKER, dispatcher.target.split("://")[1]]
    workers = [
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) for _ in range(2)
    ]
    try:
        assert [worker.stdout.readline() for worker in workers] == [b"ready\n"] * 2
        yield dispatcher.target, workers
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


@pytest.mark.slow
def test_service_workers_draw_afresh_and_survive_a_death(shards):
    ones = tf.data.Dataset.from_tensors(tf.ones(16)).repeat(20)
    layer = fa.RandomGain((-40, 40), seed=0)
    with data_service() as (target, workers):
        everywhere = tf.data.experimental.service.distribute("parallel_epochs", target)
        for dataset in (fa.augment_dataset(ones, layer, seed=0), ones.map(fa.map_fn(layer))):
            remote = dataset.apply(everywhere)
            gains = [float(audio[0]) for _ in range(2) for audio in remote]
            assert len(gains) == 80 and len(set(gains)) >= 79

        recipe, split = (
            fa.load_recipe({"stages": ["gain", "speaker_insertion", "fractional_mel"]}),
            shards.split(),
        )
        plan = Plan(split, recipe, Schedule(batch_size=8, data_service=target))
        seen = []
        for step, (x, _) in enumerate(Batches(shards).augmented(plan, plan.pipeline()).take(80)):
            seen += [row.tobytes() for row in x.numpy()]
            if step == 30:
                workers[0].kill()
        assert len(set(seen)) == 640
        metrics = fa.train(
            shards, "fractional", model=tiny_model, epochs=2, data_service=target
        ).metrics
        assert np.isfinite(metrics["history"]["loss"]).all()


@pytest.mark.slow
def test_a_chief_and_workers_finish_after_a_worker_is_killed(tones, tmp_path, tmp_path_factory):
    recipe = tmp_path_factory.mktemp("recipe") / "bands.yaml"
    recipe.write_text("- frequency_mask: {num_bands: 3}")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])

    def launch(name):
        place = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": port}
        # Some of these widths do not fit, so some trials fail on a worker.
        options = ["--recipe", recipe, "--range", "frequency_mask.width_hz=100,1600"]
        options += ["--trials", 5, "--epochs", 2, "--model", "paper_cnn", "--out", tmp_path]
        return start("tune", tones, *options, KERASTUNER_TUNER_ID=name, **place)

    processes = [launch("chief")]
    try:
        kill_when(launch("tuner0"), lambda: any(tmp_path.glob("runs/[!.]*.json")))
        processes += [launch("tuner0"), launch("tuner1")]
        assert processes[0].wait(300) == processes[1].wait(60) == 0
    finally:
        for process in processes:
            process.kill()
    found = json.loads((tmp_path / "trials.json").read_text())
    assert len(found["trials"]) + len(found["failures"]) == 5
    assert found["failures"] and all("must fit" in reason for reason in found["failures"])
    assert fa.load_recipe(tmp_path).sample_rate == 8000
