"""Divides offline augmentation into units, and writes each unit's files."""

import collections
import functools
import io
import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fracaug_tf import storage
from fracaug_tf.data.audio import WavWriter, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import FileClips, relative_path
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.layers.core.runner import CLIP_IDS
from fracaug_tf.offline.copies import PIECE_SECONDS, augment_copies, augment_recording
from fracaug_tf.recipes import Recipe

SCRATCH = ".partial"
_ORIGINALS = "originals"
_SPECTROGRAMS_AT_ONCE = 48

Rows = list[dict[str, Any]]


class CopyJob:
    """The work, in units that are each redone whole after a kill."""

    def __init__(
        self, corpus: Corpus, recipe: Recipe, copies: int, seed: int, out: Path, rate: int | None
    ) -> None:
        self.corpus, self.recipe, self.out = corpus, recipe, out
        self.copies, self.seed = copies, seed
        self._resolved = functools.cache(Path.resolve)
        # Whole files are copied as such. Excerpts and shards are copied clip by clip.
        clips = corpus.clips
        self.files = clips if isinstance(clips, FileClips) and not clips.has_excerpts else None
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
                part.rstrip(":")
                for part in PurePosixPath(self.names[index]).parts
                if part not in ("..", "/")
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
        return storage.atomic(self.out / name, self.out / SCRATCH)

    def _source(self, index: int, clip: np.ndarray | None) -> str:
        if self.files:
            path = self.files.path(self.corpus.rows[index])
            return relative_path(self._resolved(path.parent) / path.name, self._resolved(self.out))
        # A manifest can name only files, so such a clip becomes one.
        name = f"{_ORIGINALS}/{self._stems[index]}.wav"
        with self._place(name) as partial:
            WavWriter(self.corpus.sample_rate, [np.asarray(clip)]).write(partial)
        return name

    def _row(self, index: int, copy: int, suffix: str, source: str, drawn: Any) -> dict[str, Any]:
        corpus, speaker = self.corpus, self.corpus.speakers[index]
        label = corpus.class_names[corpus.labels[index]]
        if corpus.label_sets is not None:
            label = repr(list(itertools.compress(corpus.class_names, corpus.label_sets[index])))
        return {
            "path": f"{self._stems[index]}_aug{copy + 1}{suffix}",
            "label": label,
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
        audio, lengths = zip(*clips, strict=True)
        known = [self._known(index) for index in unit]
        fields = {key: np.array([one[key] for one in known]) for key in known[0]}
        fields = fixed.infer(fields | {"audio": np.stack(audio), "lengths": np.array(lengths)})
        results = augment_copies(rest, fields, np.arange(self.copies), self.seed)
        rows = []
        for index, (clip, length) in zip(unit, clips, strict=True):
            source = self._source(index, clip[:length])
            for copy, (values, _, drawn) in enumerate(itertools.islice(results, self.copies)):
                rows.append(self._row(index, copy, ".npy", source, drawn))
                # Saving to the file itself takes many system calls, each a wait for the GIL.
                np.save(content := io.BytesIO(), values)
                with self._place(rows[-1]["path"]) as partial:
                    partial.write_bytes(content.getbuffer())
        return rows
