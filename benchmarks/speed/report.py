"""Turns the measurements into the tables of docs/speed.md."""

import re
from pathlib import Path

from benchmarks.speed.cases import BACKENDS, CASES, EXTRAS

INTERFACES = ("eager", "model", "tf.data")
OURS = (*INTERFACES, "mixed lengths")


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


def _rate(result):
    return f"{float(format(result['rate'], '.3g')):,.0f}"


def _best(results, keep):
    return max((result for result in results if keep(result["who"])), key=lambda r: r["rate"])


def _goals(races):
    rows = []
    for name, results in races.items():
        case, ours = CASES[name], _best(results, lambda who: who in OURS)
        peers = {who: _best(results, who.__eq__) for who in case.peers}
        rival = peers.get(case.judged_by) or _best(results, lambda who: who not in OURS)
        ratio = ours["rate"] / rival["rate"]
        goal = (
            ""
            if case.goal is None
            else f"{case.goal:g}, {'met' if ratio >= case.goal else '**missed**'}"
        )
        others = "; ".join(f"{who} {_rate(result)}" for who, result in peers.items())
        rows.append([case.title, _rate(ours), others, f"{ratio:.2f}", goal])
    return table(["Work", "Ours", "Peers", "Ratio", "Goal"], rows)


def _interfaces(races):
    rows = []
    for name, results in races.items():
        usual = {r["who"]: r for r in results if r["who"] in OURS and r["batch"] == 32}
        eager, peer = usual["eager"], _best(results, lambda who: who not in OURS)
        costs = [f"{r['first_call']:.2f} s, {max(r['megabytes'], 0):.0f} MB" for r in (eager, peer)]
        rows.append([f"`{name}`", *(_rate(usual[who]) for who in INTERFACES), *costs])
    return table(
        ["Work", "Eager", "In a model", "tf.data", "Our first call", "Peer's first call"], rows
    )


def _sizes(races):
    rows = []
    for results in races:
        ours, peer = (_best(results, lambda w, o=o: (w in OURS) == o) for o in (True, False))
        shape = (
            f"{ours['batch']} x {ours['seconds']} s"
            if ours["seconds"]
            else "200 lengths, 1 to 10 s"
        )
        cost = f"{ours['first_call']:.2f} s, {max(ours['megabytes'], 0):.0f} MB"
        ratio = f"{ours['rate'] / peer['rate']:.2f}"
        rows.append(
            [f"`{ours['name']}`", shape, _rate(ours), f"{peer['who']} {_rate(peer)}", ratio, cost]
        )
    return table(["Work", "Batch", "Eager call", "Fastest peer", "Ratio", "First call"], rows)


def _extremes(races):
    rows = []
    for pairs in races:
        cells = [(_rate(ours), f"{ours['rate'] / peer['rate']:.2f}") for ours, peer in pairs]
        rows.append([CASES[pairs[0][0]["name"]].title, *cells[0], *cells[1]])
    return table(["Work", "8 x 1 s", "Ratio", "8 x 60 s", "Ratio"], rows)


def _extras(races):
    rows = [[CASES[results[0]["name"]].title, *map(_rate, results)] for results in races]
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


def _relative(results, titles):
    rows = [
        [t, _rate(r), f"{r['rate'] / results[0]['rate']:.2f}"]
        for t, r in zip(titles, results, strict=True)
    ]
    return table(["Work", "Clips/s", "Relative"], rows)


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


def _by_processor(results, make_table):
    """Rates from different machines never share a table."""
    groups = {}
    for name, race in results["layers"].items():
        groups.setdefault(results["processors"][name], {})[name] = race
    parts = (f"On an {processor}:\n\n{make_table(races)}" for processor, races in groups.items())
    return "\n\n".join(parts)


def tables(results):
    skipping = [
        "Pitch shift",
        "The same at probability 0.1",
        "`OneOf` five pitch shifts",
        "`Compose` of the five",
    ]
    fitting = ["The CNN on finished batches in memory", "Fed with `none`", "Fed with `fractional`"]
    parts = {
        "sizes": _sizes(results["sizes"]),
        "extremes": _extremes(results["extremes"]),
        "extras": _extras(results["extras"]),
        "growth": _growth(results["growth"]),
        "skipping": _relative(results["skipping"], skipping),
        "fit": _relative(results["fit"], fitting),
        "commands": _commands(results["commands"] + results["shards"]),
        "serving": _commands(results["serving"], with_peers=False),
    }
    return {
        "machine": results["machine"],
        "goals": _by_processor(results, _goals),
        "interfaces": _by_processor(results, _interfaces),
    } | {name: f"On an {results['processors'][name]}:\n\n{part}" for name, part in parts.items()}
