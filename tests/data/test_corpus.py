import itertools
import shutil
import sys

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, peak_hz, run_layer, run_python, tone, write_set, write_wav


def assert_apart(split):
    for first, second in itertools.combinations(split[:3], 2):
        assert not set(first.sources) & set(second.sources)
        assert not (set(first.speakers) & set(second.speakers)) - {-1}


def test_class_and_speaker_folders(corpus):
    assert len(corpus) == 72 and corpus.class_names == ("high", "low", "middle")
    assert (corpus.sample_rate, corpus.seconds, len(corpus.speaker_names)) == (8000, 0.5, 6)
    for (audio, label), hz in zip(corpus.dataset(), np.repeat([2000, 300, 900], 24), strict=True):
        assert peak_hz(audio.numpy(), 8000) == pytest.approx(hz, rel=0.11)
        assert corpus.class_names[label] == {2000: "high", 300: "low", 900: "middle"}[hz]


def test_every_clip_is_tested_once_and_speakers_stay_whole(corpus):
    splits = [corpus.split(fold) for fold in corpus.test_folds]
    assert sorted(np.concatenate([split.test.rows for split in splits])) == list(range(72))
    for split in splits:
        assert_apart(split)
        assert sum(map(len, split[:3])) == 72 and len(split.validation)


def test_automatic_folds_balance_the_classes(tmp_path):
    names = [f"{label}/{n}.wav" for label, count in (("a", 20), ("b", 5)) for n in range(count)]
    corpus = fa.load_corpus(write_set(tmp_path, names))
    assert all(np.bincount(corpus.in_folds(f).labels).tolist() == [4, 1] for f in corpus.fold_names)


def test_two_speakers_train_without_validation(tmp_path):
    corpus = fa.load_corpus(write_set(tmp_path, [f"{c}/{s}/1.wav" for c in "ab" for s in "xy"]))
    assert [len(part) for part in corpus.split()[:3]] == [2, 0, 2]
    with pytest.raises(ValueError, match="needs validation clips"):
        fa.tune(corpus)


def test_a_class_that_cannot_be_learnt_is_named(tmp_path):
    corpus = fa.load_corpus(write_set(tmp_path, ["a/x/1.wav", "b/y/1.wav"]))
    with pytest.warns(UserWarning, match="no training clips: [ab]"):
        corpus.split()


def test_clutter_is_ignored(tmp_path):
    write_set(tmp_path, ["a/1.wav", "b/1.WAV", ".git/1.wav", "__MACOSX/a/1.wav"])
    for name in ("a/._1.wav", "a/notes.txt", ".DS_Store", "README.md"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert repr(fa.load_corpus(tmp_path)) == "2 clips of 0.2 s at 8000 Hz in 2 classes"


def test_train_and_test_folders_are_folds_not_classes(tmp_path):
    names = [
        f"{part}/{label}/{n}.wav" for part in ("train", "Test") for label in "ab" for n in range(5)
    ]
    corpus = fa.load_corpus(write_set(tmp_path, names))
    assert corpus.class_names == ("a", "b") and corpus.test_folds == ("test",)
    assert [len(part) for part in corpus.split()[:3]] == [8, 2, 10]


def test_urbansound_layout_honours_folds_and_recordings(tmp_path):
    rows = [(f"{n}.wav", n % 9, (1, 2, 10)[n % 3 if n < 17 else 0], n % 2) for n in range(18)]
    write_set(tmp_path, [f"audio/fold{fold}/{name}" for name, _, fold, _ in rows])
    lines = [f"{name},{source},0,1,1,{fold},{c},{'za'[c]}" for name, source, fold, c in rows]
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/UrbanSound8K.csv").write_text(
        "\n".join(
            [
                "slice_file_name,fsID,start,end,salience,fold,classID,class",
                *lines,
                "x.wav,1,0,1,1,7,0,z",
            ]
        )
    )
    corpus = fa.load_corpus(tmp_path)
    assert (corpus.class_names, corpus.fold_names) == (("z", "a"), ("1", "2", "10"))
    assert (len(corpus), corpus.sample_rate, corpus.seconds) == (18, 22050, 3)
    split = corpus.split()
    assert_apart(split)
    # Clip 17 is in fold 1, but its recording is in the test fold.
    assert split.test_fold == "10" and len(split.test) == 5 and sum(map(len, split[:3])) == 17


def test_esc50_layout(tmp_path):
    write_set(tmp_path, ["audio/1.wav", "audio/2.wav"])
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta/esc50.csv").write_text(
        "filename,fold,target,category,esc10,src_file,take\n1.wav,1,10,cat,True,5,A\n2.wav,2,2,dog,True,6,A\n"
    )
    corpus = fa.load_corpus(tmp_path)
    assert corpus.class_names == ("dog", "cat") and corpus.labels.tolist() == [1, 0]


def test_folds_that_divide_every_speaker_are_refused(tmp_path):
    write_set(tmp_path, ["1.wav", "2.wav"])
    (tmp_path / "manifest.csv").write_text("path,label,fold,speaker\n1.wav,a,1,x\n2.wav,b,2,x\n")
    with pytest.raises(ValueError, match="shares a speaker"):
        fa.load_corpus(tmp_path).split()


def test_long_recordings_are_segmented_and_kept_together(tmp_path):
    write_set(tmp_path, [f"{label}/{n}.wav" for label in "ab" for n in range(3)], seconds=36)
    corpus = fa.load_corpus(tmp_path)
    assert (len(corpus), corpus.seconds) == (24, 10)
    assert_apart(corpus.split())
    clips = [audio[:length] for audio, length in itertools.islice(corpus.waveforms(), 4)]
    np.testing.assert_array_equal(np.concatenate(clips), fa.load_audio(tmp_path / "a/0.wav")[0])
    assert len(fa.load_corpus(tmp_path, segment=False)) == 6


@pytest.mark.parametrize("seconds", [10.5, 25, 29.99, 30.01, 34])
def test_all_of_a_recording_is_used_whatever_its_length(tmp_path, seconds):
    ramp = np.arange(1, round(1000 * seconds) + 1, dtype=np.float32)
    write_wav(tmp_path / "a/1.wav", ramp, 1000, "FLOAT")
    corpus = fa.load_corpus(tmp_path)
    clips = [audio[:length] for audio, length in corpus.waveforms()]
    assert len(ramp) - len(np.unique(np.concatenate(clips))) <= 25
    assert min(map(len, clips)) >= 5000 and "Audio used: 100%" in corpus.describe()
    assert f"used: {10 / seconds:.0%}" in fa.load_corpus(tmp_path, segment=False).describe()


@pytest.mark.parametrize(
    "rate, hz, expected",
    [
        (250_000, 45_000, 250_000),
        (48000, 15000, 48000),
        (44100, 3000, 22050),
        (192_000, 900, 22050),
    ],
)
def test_the_default_rate_keeps_the_sound_of_every_class(tmp_path, rate, hz, expected):
    for number in range(3):
        room = 0.3 * tone(100, 0.5, rate) + 0.02 * noise(rate // 2, seed=number)
        call = np.pad(0.1 * tone(hz, 0.1, rate), (rate // 5, rate // 5))
        write_wav(tmp_path / f"call/{number}.wav", room + call, rate)
        write_wav(tmp_path / f"room/{number}.wav", room, rate)
    assert fa.load_corpus(tmp_path).sample_rate == expected


def test_files_on_another_drive_are_named_in_full(tones, tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr("os.path.relpath", across_drives)
    monkeypatch.setattr("os.path.commonpath", across_drives)
    fa.augment(fa.load_corpus(tones).in_folds(5), tmp_path, {"stages": ["gain"]})
    assert fa.load_corpus(tmp_path).is_copy.sum() == 12


def test_unreadable_files_are_listed_together_and_skipped_on_request(tones, tmp_path):
    root = shutil.copytree(tones, tmp_path / "set")
    for name in ("nan", "inf"):
        write_wav(root / f"low/s0/{name}.wav", [0.0, float(name)], 8000, "FLOAT")
    with pytest.raises(ValueError, match=r"(?s)2 file.*inf.wav.*nan.wav"):
        fa.train(root, epochs=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (root / "high/s0/text.wav").write_text("text")
    with pytest.raises(ValueError, match=r"(?s)3 file.*text.wav.*inf.wav.*nan.wav"):
        fa.load_corpus(root)
    corpus = fa.load_corpus(root, skip_unreadable=True)
    assert (len(corpus), len(corpus.skipped)) == (72, 3)


def test_the_fingerprint_follows_audio_and_settings_but_not_place(tones, corpus, tmp_path):
    root = shutil.copytree(tones, tmp_path / "set")
    assert fa.load_corpus(root).fingerprint == corpus.fingerprint
    assert fa.load_corpus(root, seconds=0.4).fingerprint != corpus.fingerprint
    write_wav(root / "low/s0/0.wav", noise(4000), 8000)
    assert fa.load_corpus(root).fingerprint != corpus.fingerprint


def test_noise_is_resampled_to_the_clips_rate(tmp_path):
    write_wav(tmp_path / "deep/hum.wav", 0.5 * tone(1000, 3, 44100), 44100)
    layer = fa.RandomBackgroundNoise(
        16000, fa.load_bank(tmp_path, 16000), 10, interval_seconds=None
    )
    added = run_layer(layer, noise(16000))[0] - noise(16000)
    assert peak_hz(added, 16000) == pytest.approx(1000, abs=0.1)
    assert noise(16000).var() / added.var() == pytest.approx(10, rel=0.01)


def test_a_whole_corpus_gives_training_donors_only_and_a_test_set_none(corpus):
    split = corpus.split()
    (layer, *_) = fa.load_recipe("background_noise").build(corpus).layers
    assert set(layer.bank.sources) == set(fa.donor_bank(corpus).sources) == set(split.train.sources)
    with pytest.raises(ValueError, match="must be training clips"):
        fa.donor_bank(split.test)


def test_donors_are_training_clips_of_every_class_and_speaker(corpus):
    train = corpus.split().train
    bank = fa.donor_bank(train, max_megabytes=0.1)
    assert len(bank) < len(train) and set(bank.sources) <= set(train.sources)
    assert set(zip(bank.labels, bank.speakers, strict=True)) == set(
        zip(train.labels, train.speakers, strict=True)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_six_hours_of_noise_fit_in_bounded_memory(tmp_path):
    first = write_wav(tmp_path / "0.wav", noise(16000 * 24), 16000)
    for number in range(1, 900):
        (tmp_path / f"{number}.wav").hardlink_to(first)
    printed = run_python(
        """
        import re, sys, numpy as np, fracaug_tf as fa
        status = lambda: open("/proc/self/status").read()
        peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", status())[1]) // 1024
        before = peak()
        layer = fa.RandomBackgroundNoise(16000, fa.load_bank(sys.argv[1], 16000), probability=0.9)
        assert layer.augment(np.ones((8, 160000), "f"), 0).numpy().std() > 0
        print(len(set(layer.bank.names)), before, peak())
        """,
        tmp_path,
    )
    files, before, after = map(int, printed.split())
    assert files > 300 and after - before < 400


def test_the_built_in_set_is_the_same_everywhere():
    corpus = fa.load_corpus()
    assert repr(corpus) == "600 clips of 1 s at 16000 Hz in 6 classes"
    assert [len(part) for part in corpus.split()[:3]] == [360, 120, 120]


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name, clips, first",
    [
        ("UrbanSound8K", 2598, "air_conditioner"),
        ("esc10", 400, "Dog bark"),
        ("fsdd/manifest.csv", 3000, "0"),
    ],
)
def test_public_data_sets(real_data, name, clips, first):
    corpus = fa.load_corpus(real_data / name)
    assert (len(corpus.clips.entries), corpus.num_classes, corpus.class_names[0]) == (
        clips,
        10,
        first,
    )
    assert_apart(corpus.split())
