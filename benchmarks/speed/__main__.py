"""python -m benchmarks.speed [ROW or PART ...]

With no argument, everything is timed and docs/speed.md is filled; a run that was killed goes on
where it stopped. Otherwise the figures are only printed, so that the page comes from one run.
"""

import functools
import importlib.metadata
import json
import os
import re
import shutil
import sys
from pathlib import Path

from benchmarks.speed import commands, races, report
from benchmarks.speed.cases import CASES
from benchmarks.speed.workers import Arena

RESULTS = Path("benchmarks/results/speed.json")
_UNFINISHED = RESULTS.with_suffix(".partial.json")
_LIBRARIES = (
    *("tensorflow", "keras", "torchaudio", "librosa", "audioflux", "asrfront"),
    *("audiomentations", "pedalboard", "praat-parselmouth"),
)
_RACES = (races.sizes, races.extras, races.growth, races.skipping, races.fit)


def processor():
    info = Path("/proc/cpuinfo").read_text()
    vectors = "AVX-512" if "avx512f" in info else "AVX2"
    return f"{re.search(r'model name\s*: (.*)', info)[1]} with {vectors}"


def machine():
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES)
    hardware = f"{os.cpu_count()} cores of an {processor()}"
    return f"Measured by `make bench` on {hardware}: {versions}."


def quality():
    return importlib.import_module("benchmarks.speed.quality").measure()  # It starts TensorFlow.


def main():
    arena, wanted = Arena(), sys.argv[1:]
    parts = {name: functools.partial(races.layer, arena, name) for name in CASES}
    parts |= {race.__name__: functools.partial(race, arena) for race in _RACES}
    parts |= {"commands": commands.time_commands, "serving": commands.time_serving}
    parts |= {"shards": commands.time_shards, "quality": quality}
    if set(wanted) - parts.keys():
        sys.exit(f"{__doc__}The rows and parts are {', '.join(parts)}.")
    if not shutil.which("sox"):
        sys.exit("SoX is one of the peers. Install it, as with: apt install sox")
    results = {"machine": machine()}
    if not wanted and _UNFINISHED.exists():
        earlier = json.loads(_UNFINISHED.read_text())
        results = earlier if earlier["machine"] == results["machine"] else results
    for name in wanted or [name for name in parts if name not in results]:
        results[name] = list(parts[name]())
        print(report.one(name, results[name]), flush=True)
        if not wanted:
            _UNFINISHED.write_text(json.dumps(results, indent=1) + "\n")
    if not wanted:
        report.fill(Path("docs/speed.md"), report.tables(results))
        _UNFINISHED.replace(RESULTS)


if __name__ == "__main__":
    main()
