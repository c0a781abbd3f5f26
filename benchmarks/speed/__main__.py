"""python -m benchmarks.speed [PART or CASE ...]: with no argument, everything is timed."""

import importlib.metadata
import json
import os
import re
import sys
from pathlib import Path

from benchmarks.speed import commands, report
from benchmarks.speed.cases import BACKENDS, CASES, COPY, EXTRAS
from benchmarks.speed.workers import Arena

RESULTS = Path("benchmarks/results/speed.json")
_BATCHED_PEERS = ("Keras", "torchaudio", "tensorflow-io")
_LIBRARIES = (
    "tensorflow",
    "keras",
    "torchaudio",
    "librosa",
    "audiomentations",
    "praat-parselmouth",
)


def processor():
    return re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]


def machine():
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES)
    return f"Measured by `make bench` on {os.cpu_count()} cores, with {versions}."


def peer_keys(name, seconds, batches=(1, 8, 32)):
    sizes = {
        who: batches if who in _BATCHED_PEERS else (32 if who == COPY else 2,)
        for who in CASES[name].peers
    }
    return [(name, who, batch, seconds) for who in sizes for batch in sizes[who]]


def time_layer(arena, name):
    seconds = CASES[name].seconds
    ours = [(name, who, 32, seconds) for who in report.INTERFACES]
    batches = (32, 256) if CASES[name].input == "mel" else (1, 8, 32)
    if CASES[name].input != "speech":
        ours.append((name, "eager", 256, seconds))
    return arena.race(ours + peer_keys(name, seconds, batches))


def time_sizes(arena):
    for name in ("features", "pitch_shift", "frequency_mask"):
        usual = CASES[name].seconds
        for batch, seconds in [(1, usual), (256, usual), (32, 1), (32, 10), (32, 60)]:
            peers = [key for key in peer_keys(name, seconds, (1, 8)) if key[1] != "Praat"]
            yield arena.race([(name, "eager", batch, seconds), *peers])
        who = "librosa" if name == "features" else "audiomentations"
        yield arena.race([(name, "mixed lengths", 1, 0), (name, who, 1, 0)])


def time_extremes(arena):
    names = list(CASES)
    for name in names[names.index("low_pass") : names.index("channels") + 1]:
        rival = CASES[name].peers[-1]
        batch = 8 if rival == COPY else 2
        yield [
            arena.race([(name, "eager", 8, seconds), (name, rival, batch, seconds)], rounds=3)
            for seconds in (1, 60)
        ]


def time_extras(arena):
    for name in ("low_pass", "shift", "time_stretch"):
        yield arena.race([(name, who, 32, 10) for who in ("eager", *EXTRAS, *BACKENDS)])


def time_growth(arena):
    for name, seconds in (("features", 3), ("intervals", 10), ("impulse_response", 10)):
        sizes = [(8, seconds), (8, 10 * seconds), (80, seconds)]
        yield [arena.race([(name, "eager", *size)])[0] for size in sizes]


def main():
    wanted = sys.argv[1:]
    results = json.loads(RESULTS.read_text()) if wanted else {"layers": {}, "processors": {}}
    arena = Arena()
    results["machine"] = machine()
    for name in CASES:
        if not wanted or name in wanted or "layers" in wanted:
            results["layers"][name] = race = time_layer(arena, name)
            results["processors"][name] = processor()
            print(name, *(f"{r['who']}/{r['batch']}={r['rate']:.0f}" for r in race), flush=True)
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    parts = {
        "sizes": lambda: time_sizes(arena),
        "extremes": lambda: time_extremes(arena),
        "extras": lambda: time_extras(arena),
        "growth": lambda: time_growth(arena),
        "skipping": lambda: arena.race(
            [(name, "tf.data", 32, 10) for name in ("pitch_shift", "rare", "one_of", "all_of")]
        ),
        "fit": lambda: arena.race(
            [("fit", who, 32, 3) for who in ("alone", "none", "fractional")], 8, max
        ),
        "commands": commands.time_commands,
        "serving": commands.time_serving,
        "shards": commands.time_shards,
    }
    for name, part in parts.items():
        if not wanted or name in wanted:
            results["processors"][name] = processor()
            print(name, flush=True)
            results[name] = list(part())
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    if parts.keys() <= results.keys():
        report.fill(Path("docs/speed.md"), report.tables(results))


if __name__ == "__main__":
    main()
