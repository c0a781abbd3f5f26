"""Signals, measurements and processes that the tests share."""

import csv
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import keras
import numpy as np
import soundfile

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "fracaug_cli"]


def tone(hz, seconds, rate):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, shape).astype(np.float32)


def db(power):
    return 10 * np.log10(np.maximum(power, 1e-30))


def spectrum(audio, rate, size=None):
    size = size or len(audio)
    window = np.kaiser(len(audio), 14)
    return np.fft.rfftfreq(size, 1 / rate), np.abs(np.fft.rfft(audio * window, size)) ** 2


def peak_hz(audio, rate):
    hz, power = spectrum(audio, rate, 64 * rate)
    return hz[power.argmax()]


def cents(hz, reference):
    return 1200 * np.log2(hz / reference)


def run_layer(layer, audio, seed=0, **fields):
    """One clip through a layer: its output without padding, and the parameters drawn."""
    batch = {"audio": audio[None], "lengths": [len(audio)]}
    batch |= {key: [value] for key, value in fields.items()}
    result, drawn = layer.augment_and_report(batch, seed)
    output = result["audio"].numpy()[0, : int(result["lengths"][0])]
    return output, {key: value.numpy()[0] for key, value in drawn.items()}


def write_wav(path, audio, rate, subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, rate, subtype)
    return path


def write_set(root, names, seconds=0.2):
    for number, name in enumerate(names):
        write_wav(root / name, noise(round(8000 * seconds), seed=number), 8000)
    return root


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def tiny_model(num_classes, input_shape):
    layers = keras.layers
    return keras.Sequential(
        [keras.Input(input_shape), layers.GlobalAveragePooling1D(), layers.Dense(num_classes)]
    )


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"} | extra


def run_python(code, *arguments, timeout=300, cwd=None, **variables):
    """Runs code in a new process, so that a deadlock is a failure and not a hang."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd,
        env=environment(**variables),
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def fracaug(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=500,
        env=environment(),
        **options,
    )


def start(*arguments, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, env=environment(**variables), stdout=subprocess.DEVNULL)


def kill_when(process, condition, timeout=200):
    """Kills a process as soon as `condition()` holds, which must be before it ends."""
    deadline = time.monotonic() + timeout
    try:
        while not condition():
            assert process.poll() is None, "the process ended before it could be killed"
            assert time.monotonic() < deadline
            time.sleep(0.002)
    finally:
        process.kill()
        process.wait()
