"""Keeps each library in a process of its own, so that their thread pools do not meet."""

import importlib
import multiprocessing
import os
import re
import statistics
import time
from pathlib import Path

from benchmarks.speed.cases import BACKENDS, COPY, EXTRAS, INTERFACES

ROUNDS, ROUND_SECONDS = 5, 0.12
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# The other "torchaudio" takes a clip at a time, in a process for each core.
THREADED_TORCH = "torchaudio, threaded"
_ON_TENSORFLOW = (*INTERFACES, *EXTRAS, COPY, "Keras")
# glibc hands back large blocks when they are freed, so torchaudio's batches would fault every page.
_KEEP_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**31 - 1))
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3"}


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _idle_ticks():
    return int(Path("/proc/stat").read_text().split()[4])


def _serve(module, pipe):
    side, jobs = importlib.import_module(f"benchmarks.speed.{module}"), {}
    while True:
        try:
            action, key = pipe.recv()
        except EOFError:  # The benchmark has ended.
            return
        if action == "prepare":
            work, _ = jobs[key] = side.prepare(key)
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            before, start = _megabytes("VmRSS"), time.perf_counter()
            work()
            first = time.perf_counter() - start
            pipe.send({"first_call": first, "megabytes": _megabytes("VmHWM") - before})
        elif action == "time":
            work, clips = jobs[key]
            if key.who == "tf.data":
                work()  # Takes what was prefetched between rounds.
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
                work()
                calls += 1
            pipe.send(calls * clips / elapsed)
        else:
            pipe.send(jobs.clear())


class Side:
    def __init__(self, module, processes=1, variables=None):
        context, before = multiprocessing.get_context("spawn"), dict(os.environ)
        os.environ.update(variables or {})
        self._pipes = []
        for _ in range(processes):
            ours, theirs = context.Pipe()
            context.Process(target=_serve, args=(module, theirs), daemon=True).start()
            theirs.close()
            self._pipes.append(ours)
        os.environ.clear()
        os.environ.update(before)

    def ask(self, action, key=None):
        """One clip per call is work for one process."""
        pipes = self._pipes[:1] if key and not key.batch else self._pipes
        for pipe in pipes:
            pipe.send((action, key))
        if not all(pipe.poll(600) for pipe in pipes):
            raise TimeoutError(key)
        return [pipe.recv() for pipe in pipes]


class Arena:
    def __init__(self):
        self._tensorflow = Side("tensorflow_side", variables=_QUIET)
        self._torch = Side("torch_side", variables=_KEEP_MEMORY)
        self._numpy = Side("numpy_side", os.cpu_count(), ONE_THREAD)
        self._backends = {}

    def side(self, key):
        who = key.who
        if who in BACKENDS:
            if who not in self._backends:
                self._backends[who] = Side("backend_side", 1, _QUIET | {"KERAS_BACKEND": who})
            return self._backends[who]
        if who in _ON_TENSORFLOW or key.name == "fit":
            return self._tensorflow
        return self._torch if who == THREADED_TORCH else self._numpy

    @staticmethod
    def _settle():
        """Waits until prefetching and spinning threads have stopped using the cores."""
        for _ in range(100):
            before = _idle_ticks()
            time.sleep(0.03)
            if _idle_ticks() - before >= 2.5 * os.cpu_count():
                return

    def race(self, keys, rounds=ROUNDS, pick=statistics.median):
        """Times each `Work` in turn, and picks a round of each."""
        first = {key: self.side(key).ask("prepare", key)[0] for key in keys}
        rates = {key: [] for key in keys}
        for _ in range(rounds):
            for key in keys:
                rates[key].append(sum(self.side(key).ask("time", key)))
                self._settle()
        for side in (self._tensorflow, self._torch, self._numpy, *self._backends.values()):
            side.ask("forget")
        return [key._asdict() | first[key] | {"rate": pick(rates[key])} for key in keys]
