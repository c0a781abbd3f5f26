"""Runs the saved programs through JAX, checks them against the CPU, and times them."""

import gzip
import importlib.metadata
import itertools
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import torch

from benchmarks.gpu import peers, programs, report
from benchmarks.speed import cases
from benchmarks.speed.report import fill

_ROUNDS, _CALLS = 7, 30


def _rate(function, pool, wait):
    rates = []
    for _ in range(_ROUNDS + 1):
        start = time.perf_counter()
        for batch in itertools.islice(itertools.cycle(pool), _CALLS):
            result = function(batch)
        wait(result)
        rates.append(_CALLS * len(pool[0]) / (time.perf_counter() - start))
    return statistics.median(rates[1:])


def _compiled(stem):
    program = jax.export.deserialize(bytearray(gzip.decompress(Path(f"{stem}.gz").read_bytes())))
    return jax.jit(program.call).lower(*program.in_avals).compile()


def _race(work, program, expected):
    seed, pool = jax.device_put(programs.SEED), cases.inputs(work, jax.device_put)
    error = programs.some_values(program(pool[0], seed)) - expected
    result = work._asdict() | {
        "largest_error": float(np.abs(error).max()),
        "relative_error": float(np.linalg.norm(error) / np.linalg.norm(expected)),
        "rate": _rate(lambda audio: program(audio, seed), pool, jax.block_until_ready),
    }
    if work.who == programs.FFT and (peer := peers.transform(work)):
        pool = cases.inputs(work, lambda audio: torch.from_numpy(audio).cuda())
        with torch.no_grad():
            result["peer"] = _rate(peer, pool, lambda _: torch.cuda.synchronize())
    print(result, flush=True)
    return result


def main(folder):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs memory too.
    stems = {work: folder / programs.stem(work) for work in programs.PROGRAMS}
    stems = {work: stem for work, stem in stems.items() if Path(f"{stem}.gz").exists()}
    with ThreadPoolExecutor(8) as pool:
        compiled = dict(zip(stems, pool.map(_compiled, stems.values()), strict=True))
    versions = ", ".join(f"{x} {importlib.metadata.version(x)}" for x in ("jax", "torchaudio"))
    results = {
        "machine": f"one {torch.cuda.get_device_name()}: {versions}",
        "races": [_race(work, compiled[work], np.load(f"{stems[work]}.npy")) for work in stems],
    }
    if len(stems) == len(programs.PROGRAMS):
        report.RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        fill(Path("docs/speed.md"), report.tables(results))
