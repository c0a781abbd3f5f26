import collections
import csv
import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

import fracaug_tf as fa
from tests.helpers import contents, noise, peak_hz, read_csv, tiny_model, tone, write_wav

GAIN = {"stages": [{"gain": {"gain_db": [-6, 20]}}]}


def assert_copies_stay_in_training(folder, copies):
    corpus = fa.load_corpus(folder)
    assert len(corpus) == 72 * (copies + 1)
    for fold in corpus.test_folds:
        train, validation, test, _ = corpus.split(fold)
        assert not (validation.is_copy.any() or test.is_copy.any())
        assert train.is_copy.sum() == copies * (~train.is_copy).sum()
        assert not set(train.speakers) & {*validation.speakers, *test.speakers}
    return corpus


def test_copies_match_their_manifest_and_never_leave_training(tones, corpus, tmp_path):
    result = fa.augment(tones, tmp_path, GAIN, copies=3)
    rows = read_csv(tmp_path / "manifest.csv")
    assert len(rows) == result.files == len(list(tmp_path.glob("*/s?/*.wav"))) == 216
    assert 0 < result.attenuated == sum(float(row["attenuation_db"]) > 0 for row in rows)
    for row in rows:
        assert row["path"].startswith(f"{row['label']}/{row['speaker']}/")
        gain_db = json.loads(row["parameters"])[0]["gain_db"] - float(row["attenuation_db"])
        source, copy = (fa.load_audio(tmp_path / row[key])[0] for key in ("source", "path"))
        np.testing.assert_allclose(copy, source * 10 ** (gain_db / 20), atol=2e-4)
    expanded = assert_copies_stay_in_training(tmp_path, 3)
    assert expanded.split().test.speakers.tolist() == corpus.split().test.speakers.tolist()


def test_a_rerun_inside_the_input_changes_nothing(tones, tmp_path):
    root = shutil.copytree(tones, tmp_path / "set")
    originals = contents(root)
    fa.augment(root, root / "more", GAIN)
    first = contents(root)
    fa.augment(root, root / "more", GAIN)
    assert contents(root) == first and originals.items() <= first.items()
    with pytest.raises(FileExistsError, match="overwrite"):
        fa.augment(root, root / "more", GAIN, seed=1)
    with pytest.raises(FileExistsError, match="other files"):
        fa.augment(root, root, GAIN, overwrite=True)
    fa.augment(root, root / "more", GAIN, seed=1, copies=2, overwrite=True)
    assert contents(root) != first
    fa.augment(root, root / "more", GAIN, overwrite=True)
    assert contents(root) == first


def test_the_papers_set_is_three_and_three_from_pools_of_five(tones, tmp_path):
    fa.augment(tones, tmp_path, "paper_3_3")
    by_source, pools = collections.defaultdict(set), collections.defaultdict(set)
    for row in read_csv(tmp_path / "manifest.csv"):
        (drawn,) = json.loads(row["parameters"])
        by_source[row["source"], drawn["layer"]].add(drawn["alpha"])
        pools[drawn["layer"]].add(drawn["alpha"])
        if drawn["layer"] == "fractional_mask":
            masked = row, drawn["alpha"]
    assert len(by_source) == 144 and {len(alphas) for alphas in by_source.values()} == {3}
    assert [len(pool) for pool in pools.values()] == [5, 5]

    corpus, (row, alpha) = assert_copies_stay_in_training(tmp_path, 6), masked
    plain = fa.load_recipe("none").build(corpus)(fa.load_audio(tmp_path / row["source"])[0])
    np.testing.assert_allclose(
        np.load(tmp_path / row["path"])[: len(plain)],
        fa.ops.fractional_mask(plain, alpha),
        atol=0.01,
    )
    assert fa.train(corpus, model=tiny_model, epochs=1).model.input_shape == (None, 4000)
    with pytest.raises(ValueError, match="needs audio"):
        fa.train(corpus, "edaudio")


def test_donors_fix_the_split(tones, corpus, tmp_path):
    fa.augment(tones, tmp_path, "speaker_insertion")
    expanded = assert_copies_stay_in_training(tmp_path, 1)
    assert expanded.test_folds == ("test",)
    trained = {expanded.speaker_names[speaker] for speaker in expanded.split().train.speakers}
    for row in read_csv(tmp_path / "manifest.csv"):
        for donor in json.loads(row["parameters"])[0]["recording"]:
            label, speaker, _ = donor.split("/")
            assert label == row["label"] and speaker in trained - {row["speaker"]}


def test_files_keep_their_rates_names_and_ends(tmp_path):
    for name, rate in (("a.wav", 8000), ("a.flac", 44100)):
        write_wav(tmp_path / "in" / name, 0.5 * tone(200, 1, rate), rate)
    fa.augment(
        tmp_path / "in",
        tmp_path / "out",
        {"stages": [{"speed": {"rate": 0.5, "interval_seconds": None}}]},
    )
    written = [fa.load_audio(path) for path in (tmp_path / "out").glob("*.wav")]
    assert sorted((len(audio), rate) for audio, rate in written) == [(16000, 8000), (88200, 44100)]
    assert all(np.abs(audio[-rate // 100 :]).max() > 0.45 for audio, rate in written)


def test_an_hour_is_streamed_without_clicks(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 8000, 1) as file:
        for _ in range(60):
            file.write(0.4 * np.cos(2 * np.pi * 50 * np.arange(480000) / 8000))
    tracemalloc.start()
    fa.augment(tmp_path / "long.wav", tmp_path / "out", {"stages": ["gain"]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    audio, _ = fa.load_audio(tmp_path / "out/long_aug1.wav")
    assert len(audio) == 3600 * 8000 and peak < audio.nbytes / 2
    assert np.abs(np.diff(audio)).max() < 1.5 * 0.8 * 2 * np.pi * 50 / 8000


def test_a_manifest_with_very_many_drawn_parameters_loads(tmp_path):
    write_wav(tmp_path / "in/a/long.wav", noise(1000 * 600), 1000)
    fa.augment(
        tmp_path / "in", tmp_path / "out", {"stages": [{"time_mask": {"interval_seconds": 0.01}}]}
    )
    assert (tmp_path / "out/manifest.csv").stat().st_size > csv.field_size_limit()
    assert fa.load_corpus(tmp_path / "out").is_copy.sum() == 60


def test_excerpts_are_copied_rather_than_their_files(tmp_path):
    write_wav(
        tmp_path / "a.wav", np.concatenate([tone(hz, 1, 8000) / 4 for hz in (300, 2000)]), 8000
    )
    (tmp_path / "list.csv").write_text("path,label,start,end\na.wav,300,0,1\na.wav,2000,1,2")
    fa.augment(tmp_path / "list.csv", tmp_path / "out", GAIN)
    corpus = fa.load_corpus(tmp_path / "out")
    heard = [str(round(peak_hz(audio, 8000))) for audio, _ in corpus.waveforms()]
    assert len(heard) == 4 and heard == [corpus.class_names[label] for label in corpus.labels]


def test_a_rerun_mends_damaged_copies(corpus, tmp_path):
    fa.augment(corpus.in_folds(5), tmp_path, GAIN)
    whole = contents(tmp_path)
    for path, kept in zip(tmp_path.rglob("*.wav"), (0, 2000), strict=False):
        path.write_bytes(path.read_bytes()[:kept])
    fa.augment(corpus.in_folds(5), tmp_path, GAIN)
    assert contents(tmp_path) == whole


def test_label_mixing_is_refused_offline(tones, tmp_path):
    with pytest.raises(ValueError, match="mixes the clips"):
        fa.augment(tones, tmp_path, {"stages": ["mixup"]})


@pytest.mark.parametrize("recipe, audible", [("edaudio", True), ("fractional", False)])
def test_preview(tmp_path, recipe, audible):
    written = fa.preview(
        write_wav(tmp_path / "a.wav", noise(16000), 16000), recipe, tmp_path / "out"
    )
    assert [path.name for path in written] == ["preview.png", "before.wav", "after.wav"][
        : 2 + audible
    ]
    assert [len(fa.load_audio(path)[0]) for path in written[1:]] == [16000, 8320][: 1 + audible]
    with pytest.raises(FileExistsError):
        fa.preview(tmp_path / "a.wav", recipe, tmp_path / "out")


def test_preview_takes_donors_from_the_data_set(tones, corpus, tmp_path):
    _, before, after = fa.preview(
        tones / "low/s0/0.wav", "speaker_insertion", tmp_path, corpus=corpus
    )
    assert 0.2 < np.mean(fa.load_audio(before)[0] != fa.load_audio(after)[0]) <= 0.3
