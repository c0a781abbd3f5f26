"""What the user says about their labels: patterns, columns, several labels, and arrays."""

import shutil

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, write_set

PEOPLE = ("anna", "ben", "cleo")


def known(corpus):
    """Each file's classes and speaker."""
    names, people = np.array(corpus.class_names), (*corpus.speaker_names, "")
    rows = zip(corpus.rows, corpus.label_flags, corpus.speakers, strict=True)
    return {corpus.clips.name(row): (" ".join(names[x]), people[who]) for row, x, who in rows}


@pytest.mark.parametrize(
    "form, pattern",
    [
        ("{speaker}_{label}_take_1.WAV", "{speaker}_{label}_*.wav"),
        ("id_{speaker}/{label}/1.wav", "id_{speaker}/{label}/*"),
        ("{label}/{speaker}-1.wav", "{speaker}-?.wav"),
        ("{label}_{speaker}.wav", r"(?P<label>.+)_(?P<speaker>[a-z]+)\.wav"),
    ],
)
def test_a_pattern_reads_the_names(tmp_path, form, pattern):
    files = {form.format(label=x, speaker=y): (x, y) for x in ("dog", "rain") for y in PEOPLE}
    corpus = fa.load_corpus(write_set(tmp_path, [*files, "dog/stray.wav"]), pattern=pattern)
    assert known(corpus) == files and "Left out 1 audio files" in corpus.describe()
    assert len(set(corpus.split().test.speakers)) == 1


@pytest.mark.parametrize(
    "form, pattern", [("{}/{}_1.wav", "{label}_*"), ("{}-{}.wav", "{fold}-{label}.wav")]
)
def test_a_pattern_keeps_the_given_split(tmp_path, form, pattern):
    write_set(tmp_path, [form.format(x, y) for x in ("Train", "Test") for y in ("dog", "rain")])
    tested = known(fa.load_corpus(tmp_path, pattern=pattern).split().test)
    assert len(tested) == 2 and all(name.startswith("Test") for name in tested)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"pattern": "{label}-*"}, "matches none of the 3 files"),
        ({"pattern": "{label}_*"}, "as dog or as dog_bark"),
        ({"pattern": "{class}_*"}, "fields must be among label"),
        ({"pattern": "{label}_{label}"}, "cannot be used"),
        ({"pattern": "(?P<label>[a-z]+).*", "exclude": ["cats"]}, "Did you mean 'cat'"),
        ({"pattern": "(?P<label>[a-z]+).*", "exclude": ["cat", "dog"]}, "Every class"),
        ({"pattern": "(?P<label>[a-z]+).*", "classes": ["dog"]}, "the model lacks: cat"),
        ({"label_column": "kind"}, "has a column 'kind'"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, cause):
    write_set(tmp_path, ["cat_1.wav", "dog_bark_1.wav", "dog_growl_1.wav"])
    with pytest.raises(ValueError, match=cause):
        fa.load_corpus(tmp_path, **options)


def test_common_voice_loads_as_downloaded(tmp_path):
    header = "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccents\tlocale\n"
    ages = ["teens", "sixties", "", "teens", "sixties", "teens", "sixties", "teens"]
    rows = [f'c{n}\tcv_{n}.wav\t"Hush, he said.\t2\t0\t{x}\t\t\ten\n' for n, x in enumerate(ages)]
    parts = {"train": rows[:3], "dev": rows[3:5], "test": rows[5:7], "validated": rows, "other": []}
    write_set(tmp_path, [f"clips/cv_{n}.wav" for n in range(8)])
    for name, own in parts.items():
        (tmp_path / f"{name}.tsv").write_text(header + "".join(own))
    durations = "".join(f"cv_{n}.wav\t200\n" for n in range(8))
    (tmp_path / "clip_durations.tsv").write_text("clip\tduration[ms]\n" + durations)
    corpus = fa.load_corpus(tmp_path, label_column="age")
    assert list(map(len, corpus.split()[:3])) == [2, 2, 2]
    assert known(corpus.split().test) == {
        "clips/cv_5.wav": ("teens", "c5"),
        "clips/cv_6.wav": ("sixties", "c6"),
    }
    assert "Left out 1 rows with no age" in corpus.describe()
    for options, cause in [({}, "--label-column"), ({"label_column": "gender"}, "gender is blank")]:
        with pytest.raises(ValueError, match=cause):
            fa.load_corpus(tmp_path, **options)


def test_birdclef_loads_as_downloaded(tmp_path):
    files = [f"{bird}/XC{n}{bird[0]}.wav" for bird in ("wren", "tit") for n in range(3)]
    write_set(tmp_path, [*(f"train_audio/{x}" for x in files), "unlabeled_soundscapes/1.wav"])
    rows = [
        f"""{x.split("/")[0]},"{["tit", "owl"] if not n else []}",['song'],{PEOPLE[n % 3]},{x}\n"""
        for n, x in enumerate(files)
    ]
    header = "primary_label,secondary_labels,type,author,filename\n"
    (tmp_path / "train_metadata.csv").write_text(header + "".join(rows))
    (tmp_path / "taxonomy.csv").write_text("primary_label,common_name\nwren,Wren\ntit,Tit\n")
    (tmp_path / "sample_submission.csv").write_text("row_id,wren,tit\ns_5,0,0\n")
    first = "train_audio/wren/XC0w.wav"
    assert known(fa.load_corpus(tmp_path, speaker_column="author"))[first] == ("wren", "anna")
    assert known(fa.load_corpus(tmp_path, multi_label=True))[first] == ("owl tit wren", "")
    with pytest.raises(ValueError, match=r"column 'recordist'.*author"):
        fa.load_corpus(tmp_path, speaker_column="recordist")


@pytest.mark.parametrize(
    "cells", [["dog;rain"], ['"rain, dog"'], ["dog|Rain|dog"], ["dog", "rain"]]
)
def test_several_labels_last_through_shards_and_copies(tmp_path, cells):
    data = write_set(tmp_path / "set", [f"{n}.wav" for n in range(5)])
    rows = [*(f"0.wav,{x}" for x in cells), "1.wav,dog", "2.wav,rain", "3.wav,rain", "4.wav,owl"]
    (data / "manifest.csv").write_text("\n".join(["path,label", *rows]))
    with pytest.raises(ValueError, match="--multi-label"):
        fa.load_corpus(data)
    corpus = fa.load_corpus(data, multi_label=True)
    assert corpus.class_counts.tolist() == [2, 1, 3] and known(corpus)["0.wav"][0] == "dog rain"
    assert known(fa.prepare(corpus, tmp_path / "shards")) == known(corpus)
    assert next(corpus.dataset().as_numpy_iterator())[1].tolist() == [1, 0, 1]
    for source in (data, tmp_path / "shards"):
        rest = fa.load_corpus(
            source, multi_label=True, exclude=["dog"], classes=["rain", "x", "owl"]
        )
        assert rest.class_counts.tolist() == [3, 0, 1] and len(rest) == 4
    if cells == ["dog;rain"]:
        (data / "manifest.csv").write_text("\n".join(["path,label", *rows, '1.wav,"dog, owl"']))
        with pytest.raises(ValueError, match="line 7: 'dog, owl' has commas"):
            fa.load_corpus(data, multi_label=True)
    if len(cells) > 1:
        fa.augment(corpus, tmp_path / "more", fa.RandomGain())
        assert fa.load_corpus(tmp_path / "more").class_counts.tolist() == [4, 2, 6]


def test_a_file_in_two_class_folders_has_both_labels(tmp_path):
    write_set(tmp_path, [f"{name}/{n}.wav" for name in ("dog", "rain") for n in range(3)])
    shutil.copy(tmp_path / "dog/0.wav", tmp_path / "rain/both.wav")
    found = known(fa.load_corpus(tmp_path, multi_label=True))
    assert [name for name in found if found[name][0] == "dog rain"] == [
        "dog/0.wav",
        "rain/both.wav",
    ]


def test_arrays_give_the_corpus_that_their_files_do(corpus, tmp_path):
    audio = list(corpus.clips.read(corpus.rows))
    names, people = np.array(corpus.class_names), np.array(corpus.speaker_names)
    pcm = [np.int16(clip * 32768) for clip in audio]
    for own in (
        fa.Corpus.from_arrays(audio, names[corpus.labels], 8000, people[corpus.speakers]),
        fa.Corpus.from_arrays(
            pcm, np.eye(3)[corpus.labels], 8000, corpus.speakers, class_names=names
        ),
    ):
        assert repr(own) == repr(corpus) and own.class_names == corpus.class_names
        np.testing.assert_array_equal([own.labels, own.folds], [corpus.labels, corpus.folds])
        np.testing.assert_array_equal(*([x for x, _ in c.waveforms()] for c in (own, corpus)))
    assert len(fa.prepare(own, tmp_path)) == len(corpus)


def test_a_long_or_repeated_array_stays_in_one_fold():
    audio = [*noise(9, 800), noise(4000, seed=1), noise(9, 800)[0]]
    own = fa.Corpus.from_arrays(audio, [["a", "b"], *"ababababab"], 8000, seconds=0.1)
    assert len(own) == 15 and own.is_multi_label
    assert len(set(own.folds[9:14])) == 1 and own.folds[0] == own.folds[-1]


@pytest.mark.parametrize(
    "audio, labels, cause",
    [
        (noise(800), [0] * 800, "one channel of samples"),
        (noise(3, 800), [0, 1], "each of the 3"),
        (noise(2, 800) * np.nan, [0, 1], "NaN"),
        (noise(2, 800), [0.5, 1], "whole numbers"),
        (noise(2, 800), ["a", None], "missing"),
        (noise(2, 800), [[0, 0], [0, 1]], "holds no class"),
    ],
)
def test_bad_arrays_are_refused(audio, labels, cause):
    with pytest.raises(ValueError, match=cause):
        fa.Corpus.from_arrays(audio, labels, 8000)
