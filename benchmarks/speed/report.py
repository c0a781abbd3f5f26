"""Turns the measurements into the tables of docs/speed.md."""

import re
from pathlib import Path

from benchmarks.speed.cases import BACKENDS, CASES, COPY, EXTRAS, INTERFACES


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fill(page: Path, tables: dict[str, str]):
    """Replaces what lies between each `<!-- name -->` and the next `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, content in tables.items():
        block = f"<!-- {name} -->\n{content}\n<!-- end -->"
        text = re.sub(f"<!-- {name} -->.*?<!-- end -->", lambda _, b=block: b, text, flags=re.S)
    page.write_text(text, encoding="utf-8")


def rate_of(result):
    return f"{float(format(result['rate'], '.3g')):,.0f}"


def _first_call(result):
    return f"{result['first_call']:.1f} s, {max(result['megabytes'], 0):.0f} MB"


def _peers(results):
    """Each library's best result, fastest first."""
    best = {}
    for result in sorted(results, key=lambda result: -result["rate"]):
        if result["who"] not in (*INTERFACES, COPY):
            best.setdefault(result["who"].split(",")[0], result)
    return best


def _listed(peers):
    return "; ".join(f"{who} {rate_of(result)}" for who, result in peers.items())


def _ratio(results):
    """Of our eager call, which comes first, to the fastest peer."""
    rates = [peer["rate"] for peer in _peers(results).values()]
    return f"{results[0]['rate'] / rates[0]:.2f}" if rates else ""


def _layers(races):
    rows = []
    for race in races:
        batched, alone = ([r for r in race if bool(r["batch"]) == own] for own in (True, False))
        shown = _peers(batched) | {r["who"]: r for r in batched if r["who"] == COPY}
        ours = map(rate_of, batched[: len(INTERFACES)])
        ratios = _ratio(batched), _ratio(alone)
        title = CASES[race[0]["name"]].title
        rows.append([title, *ours, _listed(shown), *ratios, _first_call(race[0])])
    ours = ["Eager", "In a model", "tf.data"]
    return table(["Work", *ours, "Peers", "Ratio", "One clip", "First call"], rows)


def _sizes(races):
    rows = []
    for race in races:
        ours = race[0]
        shape = f"{ours['batch']} x {ours['seconds']} s" if ours["seconds"] else "200 lengths"
        fastest = _listed(dict(list(_peers(race).items())[:2]))
        rows.append(
            [f"`{ours['name']}`", shape, rate_of(ours), fastest, _ratio(race), _first_call(ours)]
        )
    return table(["Work", "Input", "Eager", "Fastest peers", "Ratio", "First call"], rows)


def _quality(results):
    rows = {}
    for result in results:
        rows.setdefault(CASES[result["name"]].title, []).append(f"{result['distance']:.1f} dB")
    header = ["Work", "Ours", *CASES["pitch_shift"].peers]
    return table(header, [[title, *row] for title, row in rows.items()])


def _extras(races):
    rows = [[CASES[results[0]["name"]].title, *map(rate_of, results)] for results in races]
    calls = ["Audio alone", *(f"With `{name}`" for name in EXTRAS)]
    return table(["Work", *calls, *(f"Step on `{name}`" for name in BACKENDS)], rows)


def _growth(races):
    rows = []
    for results in races:
        times = [1000 * r["batch"] / r["rate"] for r in results]
        sizes = [f"{r['batch']} x {r['seconds']} s" for r in results]
        cells = zip(sizes, times, results, strict=True)
        costs = [f"{size}: {ms:.0f} ms, {max(r['megabytes'], 0):.0f} MB" for size, ms, r in cells]
        rows.append([f"`{results[0]['name']}`", *costs])
    return table(["Work", "Usual", "Ten times as long", "Ten times the batch"], rows)


def _skipping(results):
    titles = ("Pitch shift", "At probability 0.1", "`OneOf` five of them", "`Compose` of the five")
    rows = [
        [title, rate_of(r), f"{r['rate'] / results[0]['rate']:.2f}"]
        for title, r in zip(titles, results, strict=True)
    ]
    return table(["Work", "Clips/s", "Relative"], rows)


def _fit(races):
    rows = [
        [f"{alone['seconds']} s", f"{1000 * alone['batch'] / alone['rate']:.1f} ms"]
        + [f"{alone['rate'] / result['rate'] - 1:+.0%}" for result in fed]
        for alone, *fed in races
    ]
    return table(["Clips", "Step on finished batches", "Fed `none`", "Fed `recommended`"], rows)


def _commands(results, with_peers=True):
    rows = []
    for result in results:
        peer = result.get("peer")
        versus = (
            [f"{peer['seconds']:.1f} s", f"{peer['seconds'] / result['seconds']:.2f}"]
            if peer
            else ["", ""]
        )
        rows.append(
            [
                result["title"],
                f"{result['seconds']:.2f} s",
                f"{result['megabytes']:,.0f} MB",
                *versus,
            ]
        )
    header = ["Command", "Time", "Peak memory", *["Peer script", "Ratio"] * with_peers]
    return table(header, [row[: len(header)] for row in rows])


_PARTS = {
    "sizes": _sizes,
    "quality": _quality,
    "extras": _extras,
    "growth": _growth,
    "skipping": _skipping,
    "fit": _fit,
    "commands": _commands,
    **dict.fromkeys(("shards", "serving"), lambda results: _commands(results, with_peers=False)),
}


def one(name, results):
    return _PARTS[name](results) if name in _PARTS else _layers([results])


def tables(results):
    whole = {"machine": results["machine"], "layers": _layers(results[name] for name in CASES)}
    return whole | {name: one(name, results[name]) for name in _PARTS}
