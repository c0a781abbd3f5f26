"""Offline augmentation: writes copies of a data set, with a manifest, as a new corpus."""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fracaug_tf import progress, storage
from fracaug_tf.data.audio import Header
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import FileClips, read_headers
from fracaug_tf.offline.units import SCRATCH, CopyJob, Rows
from fracaug_tf.recipes import PRESETS, Recipe, RecipeLike, Stage, load_recipe
from fracaug_tf.recipes.origins import corpus_for

MANIFEST_COLUMNS = (
    *("path", "label", "fold", "speaker", "recording"),
    *("source", "copy", "attenuation_db", "parameters"),
)
_JOURNAL = ".finished.jsonl"


@dataclass(frozen=True)
class Expansion:
    """How many files were written, and how many were turned down so as not to clip."""

    manifest: Path
    files: int
    attenuated: int


def always_applied(recipe: RecipeLike) -> Recipe:
    """A preset's probability stands in for the originals, so its copies are always augmented."""
    loaded = load_recipe(recipe)
    if isinstance(recipe, str) and loaded.name in PRESETS and loaded.is_waveform:
        return loaded.mapped(lambda stage: {"probability": 1.0})
    return loaded


def _read_journal(out: Path) -> dict[int, Rows]:
    """The finished units. A line that a kill cut short has no newline, and is not one."""
    journal = out / _JOURNAL
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    return dict(map(json.loads, lines))


def _journal_line(number: int, rows: Rows) -> str:
    return json.dumps([number, rows]) + "\n"


def _clear(out: Path) -> None:
    """Removes an earlier job's copies, and nothing else."""
    (out / "manifest.csv").unlink(missing_ok=True)
    for row in itertools.chain.from_iterable(_read_journal(out).values()):
        (out / row["path"]).unlink(missing_ok=True)
    (out / _JOURNAL).unlink(missing_ok=True)


def augment(
    data: Corpus | storage.PathLike,
    out: storage.PathLike,
    recipe: RecipeLike,
    *,
    copies: int | None = None,
    seed: int = 0,
    sample_rate: int | None = None,
    overwrite: bool = False,
) -> Expansion:
    """Writes augmented copies of every clip. `out` is then a corpus, originals included.

    A waveform recipe gives mono 16-bit WAV files of the whole recordings. Any other gives `.npy`
    Mel spectrograms of the corpus's clips. The same call resumes a killed one.

    Args:
        data: A corpus, its path, or one audio file.
        copies: Per clip; the recipe's own number, or 1.
        sample_rate: Of the WAV files. Each source's own by default, unless donors are used.
    """
    recipe, out = always_applied(recipe), Path(out)
    copies = (recipe.copies or 1) if copies is None else copies
    if copies < 1:
        raise ValueError(f"copies must be at least 1. Received {copies}.")
    if mixers := [stage.name for stage in recipe.walk() if stage.layer_class.mixes_examples]:
        raise ValueError(
            f"{mixers[0]} mixes the clips of a batch, and a copy has one source and one label. "
            "Use it in training."
        )
    with storage.occupied(out, "augment") as marker:
        corpus = corpus_for(data, [recipe], sample_rate=sample_rate, require_labels=False)
        job = CopyJob(corpus.originals(), recipe, copies, seed, out, sample_rate)
        _claim(job, marker, overwrite)
        return _write_copies(job, out)


def _claim(job: CopyJob, marker: dict[str, Any], overwrite: bool) -> None:
    corpus, recipe, out = job.corpus, job.recipe, job.out
    identity = storage.fingerprint(
        [corpus.fingerprint, job.names, recipe.fingerprint(), job.copies, job.seed, job.rate]
    )
    # The layers show a changed default. Where they were not noted, only features may differ.
    layers = storage.fingerprint([job.layers[rate].describe() for rate in sorted(job.layers)])
    noted = marker.get("layers", layers if recipe.is_waveform else None)
    if marker and (marker["job"], noted) != (identity, layers):
        if not overwrite and _read_journal(out):
            raise storage.refuse_overwrite(out, "copies of other audio or settings")
        _clear(out)
    described = {key: getattr(corpus, key) for key in ("sample_rate", "seconds", "segment")}
    described["crop"] = isinstance(corpus.clips, FileClips) and corpus.clips.crop
    described |= {"multi_label": True} if corpus.is_multi_label else {}
    if not recipe.is_waveform:
        plain = job.layers[corpus.sample_rate].without_randomness()
        described["stored_features"] = [Stage.from_layer(layer).to_data() for layer in plain]
    details = {"job": identity, "layers": layers, "class_names": corpus.class_names}
    storage.claim(out, "augment", **details, corpus=described)


def _intact_units(out: Path) -> dict[int, Rows]:
    units = _read_journal(out)
    paths = [out / row["path"] for rows in units.values() for row in rows]
    readings = dict(zip(paths, read_headers(paths, verify=False), strict=True))
    return {
        number: rows
        for number, rows in units.items()
        if all(isinstance(readings[out / row["path"]], Header) for row in rows)
    }


def _write_copies(job: CopyJob, out: Path) -> Expansion:
    (out / SCRATCH).mkdir(exist_ok=True)
    finished = _intact_units(out)
    storage.write_text(out / _JOURNAL, "".join(itertools.starmap(_journal_line, finished.items())))
    pending = [number for number in range(len(job.units)) if number not in finished]
    with (
        (out / _JOURNAL).open("a", encoding="utf-8") as journal,
        progress.bar("Augmenting", len(pending)) as advance,
    ):
        for number, rows in job.run(pending) if pending else ():
            finished[number] = rows
            journal.write(_journal_line(number, rows))
            journal.flush()
            advance(1)
    shutil.rmtree(out / SCRATCH)

    rows = [row for number in sorted(finished) for row in finished[number]]
    storage.write_csv(out / "manifest.csv", MANIFEST_COLUMNS, rows)
    return Expansion(
        out / "manifest.csv", len(rows), sum(bool(r.get("attenuation_db")) for r in rows)
    )
