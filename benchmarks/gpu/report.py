"""The GPU's table in docs/speed.md."""

from pathlib import Path

from benchmarks.gpu.programs import FFT, MATRIX
from benchmarks.speed.cases import CASES
from benchmarks.speed.report import rate_of, table

RESULTS = Path("benchmarks/results/gpu.json")
ROUNDING = 1e-4
_SLOWEST = 8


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
        f"`{race['name']}` ({race['clips_that_differ']} of {race['batch']} clips)"
        for race in races
        if race["clips_that_differ"]
    )
    slowest = sorted(fft[len(matrix) :], key=lambda race: race["rate"])[:_SLOWEST]
    lines = [
        f"Measured by `python -m benchmarks.gpu` on {results['machine']}.\n",
        table(["Work", "Input", "Ours", "torchaudio", "Ratio"], rows),
        f"\nThe features run {min(gains):.1f} to {max(gains):.1f} times as fast with the FFT as "
        f"with the CPU's matrix DFT, and differ from the CPU's by at most {features:.1g} dB.",
        f"Every layer's result is within {ROUNDING:.2%} of the CPU's, "
        f"but for {differing or 'none'}.",
        f"The slowest are {', '.join(f'`{race["name"]}` {rate_of(race)}' for race in slowest)}.",
    ]
    return {"gpu": "\n".join(lines)}
