"""Offline augmentation: writes copies of a data set, with a manifest, as a new corpus."""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from fracaug_tf import progress, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import load_corpus
from fracaug_tf.experiments.copy_job import SCRATCH, CopyJob, Rows
from fracaug_tf.experiments.trainer import require_positive
from fracaug_tf.recipes import PRESETS, Recipe, RecipeLike, Stage, load_recipe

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
    require_positive(copies=copies)
    if mixers := [stage.name for stage in recipe.walk() if stage.layer_class.mixes_examples]:
        raise ValueError(
            f"{mixers[0]} mixes the clips of a batch, and a copy has one source and one label. "
            "Use it in training."
        )
    marker = storage.check_free(out, "augment")
    if not isinstance(data, Corpus):
        data = load_corpus(data, sample_rate=sample_rate, require_labels=False)
    corpus = data.subset(~data.is_copy)
    job = CopyJob(corpus, recipe, copies, seed, out, sample_rate)

    identity = storage.fingerprint(
        [corpus.fingerprint, job.names, recipe.fingerprint(), copies, seed, job.rate]
    )
    if marker and marker["job"] != identity:
        if not overwrite and _read_journal(out):
            raise storage.refuse_overwrite(out, "copies of other audio or settings")
        _clear(out)
    described = {key: getattr(corpus, key) for key in ("sample_rate", "seconds", "segment")}
    if not recipe.is_waveform:
        plain = job.layers[corpus.sample_rate].without_randomness()
        described["stored_features"] = [Stage.from_layer(layer).to_data() for layer in plain]
    storage.claim(out, "augment", job=identity, corpus=described, class_names=corpus.class_names)
    (out / SCRATCH).mkdir(exist_ok=True)

    finished = {
        number: rows
        for number, rows in _read_journal(out).items()
        if all((out / row["path"]).is_file() for row in rows)
    }
    storage.write_text(out / _JOURNAL, "".join(itertools.starmap(_journal_line, finished.items())))
    pending = [number for number in range(len(job.units)) if number not in finished]
    with (out / _JOURNAL).open("a") as journal, progress.bar("Augmenting", len(pending)) as advance:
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
