"""The GPU's table in docs/speed.md."""

from pathlib import Path

from benchmarks.gpu.programs import FFT, MATRIX
from benchmarks.speed.cases import CASES
from benchmarks.speed.report import rate_of, table

RESULTS = Path("benchmarks/results/gpu.json")
_ROUNDING, _SLOWEST = 1e-5, 8


def tables(results):
    races = results["races"]
    rows = [
        [
            CASES[race["name"]].title,
            f"{race['batch']} x {race['seconds']} s",
            rate_of(race),
            rate_of({"rate": race["peer"]}),
            f"{race['rate'] / race['peer']:.2f}",
        ]
        for race in races
        if "peer" in race
    ]
    fft, matrix = ([race for race in races if race["who"] == who] for who in (FFT, MATRIX))
    gains = [one["rate"] / other["rate"] for one, other in zip(fft, matrix, strict=False)]
    features = max(race["largest_error"] for race in fft[: len(matrix)])
    differing = ", ".join(
        f"`{race['name']}` ({race['relative_error']:.1g})"
        for race in fft
        if race["relative_error"] > _ROUNDING
    )
    slowest = sorted(fft, key=lambda race: race["rate"])[:_SLOWEST]
    lines = [
        f"Measured by `python -m benchmarks.gpu` on {results['machine']}.\n",
        table(["Work", "Input", "Ours", "torchaudio", "Ratio"], rows),
        f"\nThe features run {min(gains):.1f} to {max(gains):.1f} times as fast with the FFT as "
        f"with the CPU's matrix DFT, and differ from the CPU's by at most {features:.1g} dB.",
        f"Each row of [every layer](#every-layer) is within {_ROUNDING:g} of the CPU's result, "
        f"in relative norm, but for {differing or 'none'}.",
        f"The slowest rows are {', '.join(f'`{x["name"]}` {rate_of(x)}' for x in slowest)}.",
    ]
    return {"gpu": "\n".join(lines)}
