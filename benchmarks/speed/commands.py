"""Times whole commands, start-up included, on generated files."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.speed import cases
from benchmarks.speed.workers import ONE_THREAD

FRACAUG = [sys.executable, "-m", "fracaug_cli"]
MODEL = ["--model", "paper_cnn"]
RECIPE = ["--recipe", "fractional"]
PEER = [sys.executable, "-m", "benchmarks.speed.offline_peer"]


def write_corpus(root, count, seconds, rate):
    """Two classes of files, no two alike."""
    voice = cases.voices(1, round(seconds * rate), rate)[0]
    for number in range(count):
        (folder := root / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        own = np.roll(voice, number) * (1 - number // len(voice) / 50)
        soundfile.write(folder / f"{number}.wav", own, rate)
    return root


def timed(title, command, variables=None):
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | (variables or {}),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise subprocess.CalledProcessError(status, process.args)
    return {
        "title": title,
        "seconds": time.perf_counter() - start,
        "megabytes": usage.ru_maxrss / 1024,
    }


def _offline(root, title, data, recipe, copies, *options):
    ours = [*FRACAUG, "augment", data, "--recipe", recipe, "--copies", copies, *options]
    result = timed(title, [*ours, "--out", root / "ours"])
    result["peer"] = timed(
        title,
        [*PEER, data, root / "peer", recipe.split("/")[-1].removesuffix(".yaml"), copies],
        ONE_THREAD,
    )
    for name in ("ours", "peer"):
        shutil.rmtree(root / name)
    return result


def time_commands():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        yield min(
            (timed("`--help`", [*FRACAUG, "--help"]) for _ in range(5)), key=lambda r: r["seconds"]
        )
        # librosa compiles on its first use in an environment.
        _offline(root, "", write_corpus(root / "few", 4, 4, 44100), "paper_3_3", 6)
        for count in (500, 5000):
            data = write_corpus(root / f"urban{count}", count, 4, 44100)
            title = f"`augment`, the 3 + 3 set from {count:,} files of 4 s at 44.1 kHz"
            yield _offline(root, title, data, "paper_3_3", 6, "--seconds", 3, "--crop")
        (recipe := root / "pitch_shift.yaml").write_text("- pitch_shift: {interval_seconds: null}")
        speech = write_corpus(root / "speech", 500, 10, cases.RATE)
        title = "`augment`, 6 pitch-shifted copies of 500 files of 10 s"
        yield _offline(root, title, speech, str(recipe), 6)

        data, quick = [root / "urban500", "--seconds", 3], ["--epochs", 2, *MODEL]
        for title, arguments in {
            "`train`, 2 epochs on the 500 files": ["train", *data, *quick, *RECIPE],
            "`tune`, 2 such trials": ["tune", *data, *quick, "--trials", 2, *RECIPE],
            "`compare`, 2 such runs": [
                "compare",
                *data,
                *quick,
                "--folds",
                1,
                "--recipes",
                RECIPE[1],
            ],
            "`prepare`, the 500 files": ["prepare", *data],
            "`preview`, one file": ["preview", data[0] / "a/0.wav", *RECIPE],
        }.items():
            yield timed(title, [*FRACAUG, *arguments, "--out", root / arguments[0]])
        yield timed("`predict`, the 500 files", [*FRACAUG, "predict", root / "train", data[0]])


def time_serving():
    model = Path("saved_models/fsdd_compact.keras")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for count, options in ((20, []), (5000, []), (500, ["--stress"])):
            data = write_corpus(root / f"files{count}", count, 0.5, 8000)
            for old, digit in ("a1", "b2"):
                (data / old).rename(data / digit)
            title = f"`{' '.join(['evaluate', *options])}`, {count:,} files of 0.5 s"
            yield timed(
                title, [*FRACAUG, "evaluate", model, data, *options, "--out", root / str(count)]
            )
        minute = cases.voices(1, 60 * 44100, 44100)[0]
        for title, minutes in (("a minute", 1), ("an hour", 60)):
            with soundfile.SoundFile(root / "long.wav", "w", 44100, 1) as file:
                for _ in range(minutes):
                    file.write(minute)
            options = ["--keep-pauses", "--out", root / f"{minutes}.csv"]
            yield timed(
                f"`detect`, {title} at 44.1 kHz with no pause",
                [*FRACAUG, "detect", model, root / "long.wav", *options],
            )
        for title, options in {"int8": ["m.tflite", "--int8", data], "ONNX": ["m.onnx"]}.items():
            yield timed(
                f"`export`, {title}",
                [*FRACAUG, "export", model, "--out", root / options[0], *options[1:]],
            )


def time_shards():
    with tempfile.TemporaryDirectory() as scratch:
        for count in (10_000, 100_000):
            root = Path(scratch, str(count))
            data, clips = (
                write_corpus(root / "files", count, 0.5, 8000),
                f"{count:,} clips of 0.5 s",
            )
            yield timed(
                f"`prepare`, {clips}", [*FRACAUG, "prepare", data, "--out", root / "shards"]
            )
            options = ["--steps", 100, "--epochs", 1, *MODEL, "--out", root / "run"]
            yield timed(
                f"`train`, 100 steps from shards of {clips}",
                [*FRACAUG, "train", root / "shards", *options, *RECIPE],
            )
            shutil.rmtree(root)
