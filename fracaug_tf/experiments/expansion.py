"""Offline augmentation: writes copies of a data set, with a manifest, as a new corpus."""

import collections
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fracaug_tf import progress, storage
from fracaug_tf.data.audio import WavWriter, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.feeds import transformed
from fracaug_tf.data.files import FileClips
from fracaug_tf.data.loading import load_corpus
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.experiments.copies import PIECE_SECONDS, augment_copies, augment_recording
from fracaug_tf.experiments.trainer import require_positive
from fracaug_tf.layers.runner import CLIP_IDS
from fracaug_tf.recipes import PRESETS, Recipe, RecipeLike, Stage, load_recipe

MANIFEST_COLUMNS = (
    *("path", "label", "fold", "speaker", "recording"),
    *("source", "copy", "attenuation_db", "parameters"),
)
_JOURNAL = ".finished.jsonl"
_SCRATCH = ".partial"
_ORIGINALS = "originals"
_SPECTROGRAMS_AT_ONCE = 48

Rows = list[dict[str, Any]]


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


class _Job:
    """The work, in units that are each redone whole after a kill."""

    def __init__(
        self, corpus: Corpus, recipe: Recipe, copies: int, seed: int, out: Path, rate: int | None
    ) -> None:
        self.corpus, self.recipe, self.copies, self.seed, self.out = (
            corpus,
            recipe,
            copies,
            seed,
            out,
        )
        self.files = corpus.clips if isinstance(corpus.clips, FileClips) else None
        own_rates = self.files and recipe.is_waveform and not recipe.uses_training_clips
        self.rate = rate if own_rates else corpus.sample_rate
        self.names = [corpus.clips.name(row) for row in corpus.rows]
        self.folds = [self._given_fold(index) for index in range(len(corpus))]
        training = corpus
        if recipe.uses_training_clips:
            # Copies now hold sound from training clips, so only this split may ever be used.
            split = corpus.split()
            training = split.train
            self.folds = np.select(
                [np.isin(corpus.rows, part.rows) for part in split[:3]],
                ["train", "validation", "test"],
                "train",
            ).tolist()
        self.units = self._units()
        self._stems = self._unique_stems()
        # Building every layer now shows a bad recipe before anything is written.
        self.layers = {
            rate: recipe.build(replace(training, sample_rate=rate), features=not recipe.is_waveform)
            for rate in set(map(self._unit_rate, self.units))
        }
        self._fixed_and_rest = self.layers[self._unit_rate(self.units[0])].divided()

    def _unit_rate(self, unit: list[int]) -> int:
        if self.rate:
            return self.rate
        assert self.files
        return self.files.headers[self.files.files[self.corpus.rows[unit[0]]]].sample_rate

    def run(self, numbers: list[int]) -> Iterator[tuple[int, Rows]]:
        """Does these units, and yields each one's manifest rows once its files are in place."""
        units = [self.units[number] for number in numbers]
        if self.files and self.recipe.is_waveform:
            return zip(numbers, ordered_map(self._copy_file, units), strict=True)
        indices = [index for unit in units for index in unit]
        clips = self.corpus.subset(np.isin(np.arange(len(self.corpus)), indices)).waveforms()
        loaded = ((unit, list(itertools.islice(clips, len(unit)))) for unit in units)
        work = self._copy_clip if self.recipe.is_waveform else self._copy_spectrograms
        return zip(numbers, ordered_map(lambda pair: work(*pair), loaded), strict=True)

    def _units(self) -> list[list[int]]:
        indices = range(len(self.corpus))
        if not self.recipe.is_waveform:
            size = max(_SPECTROGRAMS_AT_ONCE // self.copies, 1)
            return [list(indices[start : start + size]) for start in indices[::size]]
        if self.files:
            return [list(run) for _, run in itertools.groupby(indices, self.names.__getitem__)]
        return [[index] for index in indices]

    def _given_fold(self, index: int) -> str:
        if self.files:
            return self.files.entries[self.files.files[self.corpus.rows[index]]].fold
        return self.corpus.fold_names[self.corpus.folds[index]]

    def _unique_stems(self) -> dict[int, str]:
        """Each source's name without its suffix, numbered where two would be the same."""
        whole_files = self.files and self.recipe.is_waveform
        firsts = [unit[0] for unit in self.units] if whole_files else range(len(self.corpus))
        stems, taken = {}, collections.Counter[str]()
        for index in firsts:
            parts = [
                part for part in PurePosixPath(self.names[index]).parts if part not in ("..", "/")
            ]
            stem = base = str(PurePosixPath(*parts).with_suffix(""))
            while taken[stem.casefold()]:
                taken[base.casefold()] += 1
                stem = f"{base}_{taken[base.casefold()]}"
            taken[stem.casefold()] += 1
            stems[index] = stem
        return stems

    def _known(self, index: int) -> dict[str, int]:
        known = {key: getattr(self.corpus, key)[index] for key in ("labels", "speakers", "sources")}
        # Drawing by name keeps a file's copies the same when others join the data set.
        return known | {CLIP_IDS: int(storage.fingerprint(self._stems[index])[:15], 16)}

    def _place(self, name: str) -> Any:
        return storage.atomic(self.out / name, self.out / _SCRATCH)

    def _source(self, index: int, clip: np.ndarray | None) -> str:
        if self.files:
            path = self.files.path(self.corpus.rows[index])
            return Path(
                os.path.relpath(path.parent.resolve() / path.name, self.out.resolve())
            ).as_posix()
        # A manifest can name only files, so a shard's clip becomes one.
        name = f"{_ORIGINALS}/{self._stems[index]}.wav"
        with self._place(name) as partial:
            WavWriter(self.corpus.sample_rate, [np.asarray(clip)]).write(partial)
        return name

    def _row(self, index: int, copy: int, suffix: str, source: str, drawn: Any) -> dict[str, Any]:
        corpus, speaker = self.corpus, self.corpus.speakers[index]
        return {
            "path": f"{self._stems[index]}_aug{copy + 1}{suffix}",
            "label": corpus.class_names[corpus.labels[index]],
            "fold": self.folds[index],
            "speaker": corpus.speaker_names[speaker] if speaker >= 0 else "",
            "recording": int(corpus.sources[index]),
            "source": source,
            "copy": copy + 1,
            "parameters": json.dumps(drawn, ensure_ascii=False),
        }

    def _copy_file(self, unit: list[int]) -> Rows:
        assert self.files
        rate = self._unit_rate(unit)
        pieces = read_pieces(self.files.path(self.corpus.rows[unit[0]]), rate, PIECE_SECONDS * rate)
        return self._write_audio(unit[0], pieces, rate, self._source(unit[0], None))

    def _copy_clip(self, unit: list[int], clips: list[tuple[np.ndarray, int]]) -> Rows:
        clip = clips[0][0][: clips[0][1]]
        return self._write_audio(
            unit[0], [clip], self.corpus.sample_rate, self._source(unit[0], clip)
        )

    def _write_audio(self, index: int, pieces: Any, rate: int, source: str) -> Rows:
        writers = [WavWriter(rate) for _ in range(self.copies)]
        sinks = [writer.append for writer in writers]
        drawn = augment_recording(
            self.layers[rate], pieces, self._known(index), sinks, rate, self.seed
        )
        rows = [self._row(index, copy, ".wav", source, own) for copy, own in enumerate(drawn)]
        for row, writer in zip(rows, writers, strict=True):
            with self._place(row["path"]) as partial:
                row["attenuation_db"] = round(writer.write(partial), 3)
        return rows

    def _copy_spectrograms(self, unit: list[int], clips: list[tuple[np.ndarray, int]]) -> Rows:
        fixed, rest = self._fixed_and_rest
        audio, lengths = zip(*transformed(clips, fixed, len(clips)), strict=True)
        known = [self._known(index) for index in unit]
        fields = {key: np.array([one[key] for one in known]) for key in known[0]}
        fields |= {"audio": np.stack(audio), "lengths": np.array(lengths)}
        results = augment_copies(rest, fields, np.arange(self.copies), self.seed)
        rows = []
        for index, (clip, length) in zip(unit, clips, strict=True):
            source = self._source(index, clip[:length])
            for copy, (values, _, drawn) in enumerate(itertools.islice(results, self.copies)):
                rows.append(self._row(index, copy, ".npy", source, drawn))
                with self._place(rows[-1]["path"]) as partial:
                    np.save(partial, values)
        return rows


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
        raise ValueError(f"{mixers[0]} mixes labels, and a manifest holds one. Use it in training.")
    marker = storage.check_free(out, "augment")
    if not isinstance(data, Corpus):
        data = load_corpus(data, sample_rate=sample_rate, require_labels=False)
    corpus = data.subset(~data.is_copy)
    job = _Job(corpus, recipe, copies, seed, out, sample_rate)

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
    (out / _SCRATCH).mkdir(exist_ok=True)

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
    shutil.rmtree(out / _SCRATCH)

    rows = [row for number in sorted(finished) for row in finished[number]]
    storage.write_csv(out / "manifest.csv", MANIFEST_COLUMNS, rows)
    return Expansion(
        out / "manifest.csv", len(rows), sum(bool(r.get("attenuation_db")) for r in rows)
    )
