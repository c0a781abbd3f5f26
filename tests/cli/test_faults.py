"""Each command is killed, or finds the disk full, and is then run again."""

import errno
import itertools
import json
import os
import pathlib

import pytest

import fracaug_tf as fa
from fracaug_tf import storage
from tests.helpers import contents, fracaug, kill_when, start, tiny_model

# The command's options, a file that shows it is under way, and the one that marks it finished.
COMMANDS = {
    "train": ("--recipe none --epochs 20", "checkpoint.npz", "metrics.json"),
    "tune": (
        "--recipe specaugment --trials 2 --epochs 1 --model paper_cnn",
        "runs/[!.]*.json",
        "recipe.yaml",
    ),
    "compare": ("--recipes specaugment --folds 1 --epochs 1", "runs/[!.]*.json", "comparison.json"),
    "augment": ("--recipe time_mask --copies 30", "low/s2/*.wav", "manifest.csv"),
    "prepare": ("--sample-rate 768000", "shard-*", "clips.npz"),
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_a_killed_command_resumes(command, tones, tmp_path):
    options, under_way, finished = COMMANDS[command]
    out = tmp_path / "out"
    arguments = [command, tones, *options.split(), "--out", out]
    kill_when(start(*arguments), lambda: any(out.glob(under_way)))
    assert not (out / finished).exists()
    kept = {
        path: path.stat().st_mtime_ns
        for glob in ("runs/[!.]*", "shard-*", "high/*/*")
        for path in out.glob(glob)
    }
    if command in ("augment", "prepare"):
        with pytest.raises(ValueError, match="unfinished"):
            fa.load_corpus(out)

    done = fracaug(*arguments)
    assert done.returncode == 0 and (out / finished).exists(), done.stderr
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert not list(out.rglob(".partial*"))
    assert ("Resuming after step" in done.stdout) == (command == "train")
    if command == "augment":
        fa.augment(tones, tmp_path / "whole", "time_mask", copies=30)
        resumed, whole = (contents(folder) for folder in (out, tmp_path / "whole"))
        assert resumed == whole


QUICK = {"model": tiny_model, "epochs": 1}
CALLS = {
    "train": (lambda c, out: fa.train(c, "none", out=out, **QUICK), 1),
    "tune": (lambda c, out: fa.tune(c, "specaugment", trials=1, out=out, **QUICK), 2),
    "compare": (lambda c, out: fa.compare(c, ["specaugment"], folds=[1], out=out, **QUICK), 2),
    "augment": (lambda c, out: fa.augment(c, out, "time_mask"), 30),
    "prepare": (fa.prepare, 5),
}


@pytest.mark.parametrize("command", CALLS)
@pytest.mark.slow
def test_a_full_disk_is_an_error_and_a_rerun_completes(command, corpus, tmp_path, monkeypatch):
    (call, room), out, written = CALLS[command], tmp_path / "out", itertools.count()
    replace = pathlib.Path.replace

    def fill_up(partial, target):
        if next(written) < room:
            return replace(partial, target)
        os.truncate(partial, partial.stat().st_size // 2)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(pathlib.Path, "replace", fill_up)
        with pytest.raises(OSError, match="No space left"):
            call(corpus, out)
    survivors, finished = contents(out), COMMANDS[command][2]
    assert survivors and finished not in survivors
    assert all(json.loads(text) for name, text in survivors.items() if name.endswith(".json"))
    call(corpus, out)
    assert finished in contents(out) and survivors.items() <= contents(out).items()


@pytest.mark.parametrize("command", CALLS)
def test_a_second_command_on_one_folder_is_refused(command, corpus, tmp_path):
    with (
        storage.occupied(tmp_path, command),
        pytest.raises(FileExistsError, match="Another command"),
    ):
        CALLS[command][0](corpus, tmp_path)
    assert not list(tmp_path.iterdir())


def test_commands_at_once_get_folders_of_their_own(tmp_path):
    runs = tmp_path / "runs"
    with storage.next_folder(runs, "train") as first, storage.next_folder(runs, "train") as second:
        (second / "model.keras").touch()
    assert first != second and list(runs.iterdir()) == [second]
