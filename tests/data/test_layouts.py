"""However a data set lies on disk, its true classes and splits come back, or it is refused."""

import csv
import io
import itertools
import json
import shutil
import warnings

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import fracaug_tf as fa
from tests.helpers import noise, peak_hz, tone, write_set, write_wav

CLIPS = [(label, number) for label in ("cat", "dog") for number in range(6)]


def understood(corpus):
    """Each file's name, with its class, fold and speaker."""
    speakers = [*corpus.speaker_names, ""]
    return {
        corpus.clips.path(row).name: (corpus.class_names[n], corpus.fold_names[f], speakers[s])
        for row, n, f, s in zip(
            corpus.rows, corpus.labels, corpus.folds, corpus.speakers, strict=True
        )
    }


def assert_truth(corpus):
    """Clips 4 and 5 of each class are the test set."""
    assert {name: found[0] for name, found in understood(corpus).items()} == {
        f"{label}{number}.wav": label for label, number in CLIPS
    }
    test = corpus.split().test
    assert sorted(understood(test)) == ["cat4.wav", "cat5.wav", "dog4.wav", "dog5.wav"]


def table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")


def part(number, names=("train", "train", "test")):
    return names[number // 2]


@pytest.mark.parametrize(
    "pattern, names",
    [
        ("{part}/{label}", ("train", "val", "eval")),
        ("{part}/{label}", ("Training Set", "Training Set", "test_data")),
        ("{part}/{label}", ("train-clean-100", "dev-clean", "test-clean")),
        ("{part}/{label}", ("development", "development", "evaluation")),
        ("{part}/{label}", ("train", "train", "holdout")),
        ("{part}/{label}", ("tr", "cv", "tt")),
        ("{part}/{label}", ("trainval", "trainval", "test")),
        ("{label}/{part}", ("train", "valid", "test")),
        ("my sounds/{part}/audio/{label}", ("train", "train", "test")),
        ("data/{part}/{label}", ("fold1", "fold2", "Fold10")),
    ],
)
def test_split_folders_are_never_classes_or_speakers(tmp_path, pattern, names):
    folders = [pattern.format(part=part(n, names), label=label) for label, n in CLIPS]
    write_set(
        tmp_path, [f"{f}/{label}{n}.wav" for f, (label, n) in zip(folders, CLIPS, strict=True)]
    )
    corpus = fa.load_corpus(tmp_path)
    assert_truth(corpus)
    assert not corpus.speaker_names


@pytest.mark.parametrize("folder", ["train", "test", "audio", "fold1"])
def test_one_such_folder_alone_gives_automatic_folds(tmp_path, folder):
    corpus = fa.load_corpus(write_set(tmp_path, [f"{folder}/{c}/{c}{n}.wav" for c, n in CLIPS]))
    assert corpus.class_names == ("cat", "dog") and len(corpus.test_folds) == 5


def test_a_train_can_be_a_vehicle(tmp_path):
    names = [f"{c}/{n}.wav" for c in ("bus", "train", "train horn") for n in range(3)]
    assert fa.load_corpus(write_set(tmp_path, names)).class_names == ("bus", "train", "train horn")


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_hugging_faces_audiofolder(tmp_path, suffix):
    write_set(tmp_path, [f"{part(n)}/{c}{n}.wav" for c, n in CLIPS])
    for name in ("train", "test"):
        rows = [{"file_name": f"{c}{n}.wav", "label": c} for c, n in CLIPS if part(n) == name]
        header = "file_name,label" * (suffix == "csv")
        lines = [",".join(row.values()) if header else json.dumps(row) for row in rows]
        table(tmp_path / name / f"metadata.{suffix}", header, lines)
    corpus = fa.load_corpus(tmp_path)
    assert_truth(corpus)
    assert "file_name (path), label" in corpus.describe()


def test_a_table_for_each_part_with_bare_names(tmp_path):
    write_set(tmp_path, [f"batch_{n % 2}/{c}{n}.wav" for c, n in CLIPS])
    for name in ("train", "test"):
        table(
            tmp_path / f"{name}.csv",
            "id,label",
            [f"{c}{n},{c}" for c, n in CLIPS if part(n) == name],
        )
    assert_truth(fa.load_corpus(tmp_path))


@pytest.mark.parametrize(
    "audio, listed, named",
    [
        ("", "", ""),
        ("", "", "UrbanSound8K.csv"),
        ("audio", "metadata", "audio"),
        ("audio", "metadata", "metadata/UrbanSound8K.csv"),
        ("UrbanSound8K/audio", "UrbanSound8K/metadata", ""),
    ],
)
def test_urbansound_wherever_its_table_lies(tmp_path, audio, listed, named):
    folds = (1, 2, 10)
    write_set(tmp_path / audio, [f"fold{part(n, folds)}/{c}{n}.wav" for c, n in CLIPS])
    rows = [
        f"{c}{n}.wav,{c}{n},60.5,64.5,1,{part(n, folds)},{int(c == 'cat')},{c}" for c, n in CLIPS
    ]
    header = "slice_file_name,fsID,start,end,salience,fold,classID,class"
    table(tmp_path / listed / "UrbanSound8K.csv", header, rows)
    corpus = fa.load_corpus(tmp_path / named)
    assert_truth(corpus)
    assert (corpus.class_names, corpus.seconds) == (("dog", "cat"), 3)


@pytest.mark.parametrize(
    "folders, tables",
    [
        (("a", "a", "a"), {"all.csv": (0, 1, 2), "train.csv": (0, 1), "test.csv": (2,)}),
        (("a", "a", "a"), {f"fold{n + 1}.csv": (n,) for n in range(3)}),
        (("a", "a", "a"), {"manifest.csv": (0, 1, 2), "test.csv": (2,)}),
        (("fold1", "fold2", "fold3"), {"labels.csv": (0, 1, 2)}),
    ],
)
def test_tables_keep_the_split_that_their_names_or_folders_give(tmp_path, folders, tables):
    write_set(tmp_path, [f"{part(n, folders)}/{c}{n}.wav" for c, n in CLIPS])
    table(tmp_path / "pieces.csv", "filename,label", ["cat0.0.wav,cat"])
    for name, thirds in tables.items():
        table(
            tmp_path / name, "path,label", [f"{c}{n}.wav,{c}" for c, n in CLIPS if n // 2 in thirds]
        )
    assert_truth(fa.load_corpus(tmp_path))


def test_lists_of_bare_names_split_class_folders_and_may_leave_files_out(tmp_path):
    write_set(tmp_path, [*(f"{c}/{c}{n}.wav" for c, n in CLIPS), "cat/spoilt.wav"])
    for name in ("train", "test"):
        table(
            tmp_path / f"{name}_filtered.txt", "", [f"{c}{n}" for c, n in CLIPS if part(n) == name]
        )
    assert_truth(corpus := fa.load_corpus(tmp_path))
    assert "spoilt.wav" in corpus.describe()


def test_unlabelled_test_files_are_left_out_and_a_second_set_of_classes_is_refused(tmp_path):
    write_set(tmp_path, [*(f"train/{c}/{c}{n}.wav" for c, n in CLIPS), "test/1.wav"])
    assert len(corpus := fa.load_corpus(tmp_path)) == 12 and "Left out 1" in corpus.describe()
    shutil.copytree(tmp_path / "train", tmp_path / "copy")
    with pytest.raises(ValueError, match="copy holds the class folders again"):
        fa.load_corpus((tmp_path / "copy").rename(tmp_path / "train/copy").parent)


@pytest.mark.parametrize("speaker", ["{c}", "admin"])
def test_speakers_that_are_the_classes_or_one_person_divide_nothing(tmp_path, speaker):
    write_set(tmp_path, [f"{c}{n}.wav" for c, n in CLIPS])
    rows = [f"{c}{n}.wav,{c},{speaker.format(c=c)},06:30:00" for c, n in CLIPS]
    table(tmp_path / "list.csv", "path,label,user,start_time", rows)
    corpus = fa.load_corpus(tmp_path)
    assert (
        set(corpus.split().test.labels) == {0, 1} and "No speaker is held out" in corpus.describe()
    )


def test_speech_commands_as_downloaded(tmp_path):
    names = {
        f"{word}/voice{n}_nohash_{take}.wav": n
        for word in ("no", "yes")
        for n in range(6)
        for take in (0, 1)
    }
    write_set(tmp_path, [*names, "_background_noise_/hum.wav"])
    for name, voice in (("validation", 1), ("testing", 2)):
        lines = [path for path, n in names.items() if n == voice]
        table(tmp_path / f"{name}_list.txt", f"absent/voice{voice}_nohash_0.wav", lines)
    (tmp_path / "README.md").write_text("Words")
    corpus = fa.load_corpus(tmp_path)
    assert corpus.class_names == ("no", "yes") and "hum.wav" in corpus.describe()
    voices = [{speaker for *_, speaker in understood(x).values()} for x in corpus.split()[:3]]
    assert voices == [{"voice0", "voice3", "voice4", "voice5"}, {"voice1"}, {"voice2"}]


@pytest.mark.parametrize(
    "header, cells",
    [
        ("split", lambda n: part(n, ("train", "dev", "eval"))),
        ("set", lambda n: part(n, ("Training", "Training", "Test"))),
        ("usage", lambda n: part(n)),
        ("fold,split", lambda n: f"{n % 2 + 1},{part(n)}"),
        ("fold,subset", lambda n: f"{n % 2 + 1 if n < 4 else ''},{part(n)}"),
        ("split", lambda n: part(n, ("tr", "tr", "te"))),
        ("set", lambda n: part(n, ("", "", "test"))),
        ("kfold", lambda n: part(n, (-1, 0, 1))),
        ("cv", lambda n: n // 2),
        ("valid,is_test", lambda n: f"{'yes' if n else 'no'},{'NY'[n > 3]}"),
        ("is_test", lambda n: n > 3),
        ("train", lambda n: int(n < 4)),
    ],
)
def test_a_given_test_set_is_kept(tmp_path, header, cells):
    write_set(tmp_path, [f"{c}{n}.wav" for c, n in CLIPS])
    table(
        tmp_path / "list.csv",
        f"path,label,{header}",
        [f"{c}{n}.wav,{c},{cells(n)}" for c, n in CLIPS],
    )
    assert_truth(fa.load_corpus(tmp_path / "list.csv"))


@pytest.mark.parametrize(
    "column",
    ["client_id", "Speaker Name", "subject", "recording_id", "artist", "group", "parent_file"],
)
@pytest.mark.parametrize("labelled", [True, False])
def test_relatives_under_any_name_stay_together(tmp_path, column, labelled):
    write_set(tmp_path, [f"{c}/{c}{n}.wav" for c, n in CLIPS])
    rows = [f"{c}/{c}{n}.wav,p{n // 2}" + f",{c}" * labelled for c, n in CLIPS]
    table(tmp_path / "about.csv", f"file,{column}" + ",label" * labelled, rows)
    folds = {
        (int(name[3]) // 2, fold)
        for name, (_, fold, _) in understood(fa.load_corpus(tmp_path)).items()
    }
    assert len(folds) == len({fold for _, fold in folds}) == 3


@pytest.mark.parametrize(
    "folder, name, header, cells, cause",
    [
        ("fold{n}", "notes.md", "", "", "have no class"),
        ("site{side}", "birds.csv", "file,species", "{c}{n}.wav,{c}", "column named label"),
        ("site{side}", "meta.txt", "", "site{side}/{c}{n}.wav\t{c}", "column named label"),
        ("clips", "validated.tsv", "path\tsentence", "{c}{n}.wav\t{c}{n}", "column named label"),
        ("site{side}", "labels.xlsx", "", "", "Save it as CSV"),
        ("site{side}", "index.json", "", '"{c}{n}.wav": "{c}"', "Save it as CSV"),
        ("site{side}", "some.csv", "path,label", "{c}0.wav,{c}", "different classes"),
        ("{c}", "guesses.csv", "path,label", "{c}{n}.wav,cat", "different classes"),
        ("{c}", "splits.json", "", '"test": "{c}{n}"', "Save it as CSV"),
        ("site{side}", "utt2label", "", "{c}{n} {c}", "Save it as CSV"),
        ("{c}", "iden_split.txt", "", "{side} {c}/{c}{n}.wav", "column named label"),
        ("id_0{side}/{c}", "notes.md", "", "", "the classes could be"),
        ("{mixed}/{c}", "notes.md", "", "", "named like splits"),
    ],
)
def test_a_guess_is_refused(tmp_path, folder, name, header, cells, cause):
    fields = [
        {"c": c, "n": n, "side": n % 2, "mixed": part(n, ("train", "more", "test"))}
        for c, n in CLIPS
    ]
    write_set(tmp_path, [(folder + "/{c}{n}.wav").format(**own) for own in fields])
    table(tmp_path / name, header, [cells.format(**own) for own in fields])
    with pytest.raises(ValueError, match=cause):
        fa.load_corpus(tmp_path)
    assert len(fa.load_corpus(tmp_path, require_labels=False)) == 12


@pytest.mark.parametrize(
    "header, cells",
    [
        ("file,duration,licence", "{c}{n}.wav,0.2{n},CC{side}"),
        ("file,animal,site", "{c}{n}.wav,{c},{side}"),
        ("path,label", "{c}/{c}0.wav,{c}"),
        ("file,microphone", "{c}{n}.wav,m{side}"),
        ("epoch,loss", "{n},0.{n}"),
    ],
)
def test_a_table_that_does_not_contradict_the_folders_leaves_them(tmp_path, header, cells):
    write_set(tmp_path, [f"{c}/{c}{n}.wav" for c, n in CLIPS])
    expected = understood(fa.load_corpus(tmp_path))
    table(tmp_path / "more.csv", header, [cells.format(c=c, n=n, side=n % 2) for c, n in CLIPS])
    assert understood(fa.load_corpus(tmp_path)) == expected


def test_folders_in_two_spellings_are_one_class_unless_case_may_matter(tmp_path):
    folders = ["train/Dog_bark", "test/dog bark", "train/CM7", "train/Cm7"]
    with pytest.warns(UserWarning, match="'Dog_bark', 'dog bark' are taken as one class"):
        corpus = fa.load_corpus(write_set(tmp_path, [f"{folder}/1.wav" for folder in folders]))
    assert corpus.class_names == ("CM7", "Cm7", "Dog_bark")


def test_twins_stay_together(tmp_path):
    write_set(tmp_path, [f"{c}/{c}{n}.wav" for c, n in CLIPS])
    for path in list(tmp_path.rglob("*.wav")):
        shutil.copy(path, path.with_name(f"{path.stem} (1).wav"))
        soundfile.write(
            path.with_name(f"{path.stem} lossless.flac"), *soundfile.read(path, dtype="int16")
        )
        soundfile.write(path.with_suffix(".ogg"), *soundfile.read(path))
    for label in ("cat", "dog"):
        write_wav(tmp_path / label / f"{label}9.wav", np.zeros(1600), 8000)
    corpus = fa.load_corpus(tmp_path)
    assert len({(name[:4], fold) for name, (_, fold, _) in understood(corpus).items()}) == 14
    assert len(set(corpus.sources)) == 14 and "36 files repeat another" in corpus.describe()


@pytest.mark.parametrize(
    "header, times",
    [
        ("start,end", "{0},{1}"),
        ("onset,offset", "0:0{0}.0,0:00:0{1}"),
        ("t_start,t_end", "{0},{1}"),
        ("offset,duration", "{0}.0,1"),
        ("Start (ms),End (ms)", "{0}000,{1}000"),
    ],
)
def test_start_and_end_give_those_excerpts(tmp_path, header, times):
    pitches, rows = {"low": 300, "high": 2000}, []
    for name in "abc":
        write_wav(
            tmp_path / f"{name}.wav",
            np.concatenate([tone(hz, 1, 8000) for hz in (900, 2000, 300)]) / (2 + ord(name) % 7),
            8000,
        )
        rows += [
            f"{name}.wav,{label},{times.format(at, at + 1)}"
            for label, at in (("low", 2), ("high", 1))
        ]
    table(tmp_path / "list.csv", f"path,label,{header}", sorted(rows, key=lambda row: row[6]))
    corpus = fa.load_corpus(tmp_path)
    assert (len(corpus), corpus.seconds, len(set(corpus.sources))) == (6, 1, 3)
    for own in (corpus, fa.prepare(corpus, tmp_path / "shards")):
        heard = [round(peak_hz(audio, 8000)) for audio, _ in own.waveforms()]
        assert heard == [pitches[own.class_names[label]] for label in own.labels]


def test_an_excerpt_outside_its_file_is_refused_unless_the_file_is_that_excerpt(tmp_path):
    write_set(tmp_path, ["a.wav"], seconds=1)
    table(tmp_path / "list.csv", "path,label,start,end", ["a.wav,x,30,31"])
    np.testing.assert_allclose(
        next(fa.load_corpus(tmp_path).waveforms())[0], noise(8000), atol=1e-4
    )
    table(tmp_path / "list.csv", "path,label,start,end", ["a.wav,x,0,8000"])
    with pytest.raises(ValueError, match="Give start and end in seconds"):
        fa.load_corpus(tmp_path)


CLASSES = st.lists(
    st.sampled_from(["dog", "Rain", "7", "猫", "car horn", "NA", "é"]),
    min_size=2,
    max_size=3,
    unique=True,
)
PARTS = st.sampled_from(
    [
        (),
        ("train", "test"),
        ("Train", "dev", "eval"),
        ("training", "val", "testing"),
        ("fold1", "fold2", "fold3"),
    ]
)
FOLDS = {
    **dict.fromkeys(["train", "Train", "training"], "train"),
    **dict.fromkeys(["dev", "val"], "validation"),
    **dict.fromkeys(["test", "eval", "testing"], "test"),
    **{f"fold{n}": str(n) for n in (1, 2, 3)},
}


@st.composite
def data_sets(draw):
    """Files with their classes and parts, each of which a folder or a table may state."""
    clips = list(itertools.product(draw(CLASSES), draw(PARTS) or [""], range(2)))
    levels = draw(st.permutations(["{label}", "{part}", "audio"]))
    levels = [
        level for level in levels if draw(st.booleans()) and (clips[0][1] or level != "{part}")
    ]
    return clips, "/".join([*levels, "clip{index}.wav"])


@given(
    data_set=data_sets(),
    table_name=st.sampled_from([None, "manifest.csv", "labels.tsv", "metadata/all.csv"]),
    columns=st.tuples(
        st.sampled_from(["path", "file_name", "Audio File"]),
        st.sampled_from(["label", "Class", "species"]),
        st.sampled_from(["split", "set", "fold"]),
    ),
    bare=st.booleans(),
    stray=st.sampled_from([None, None, "extra/clip.wav", "notes.txt"]),
)
def test_generated_data_sets_are_understood_or_refused(
    tmp_path_factory, data_set, table_name, columns, bare, stray
):
    (clips, pattern), root = data_set, tmp_path_factory.mktemp("generated") / "sounds"
    paths = [pattern.format(label=c, part=p, index=index) for index, (c, p, _) in enumerate(clips)]
    write_set(root, paths, seconds=0.02)
    if table_name:
        text = io.StringIO()
        rows = [
            (path.split("/")[-1] if bare else path, c, p)
            for path, (c, p, _) in zip(paths, clips, strict=True)
        ]
        csv.writer(text, delimiter="\t" if "tsv" in table_name else ",").writerows([columns, *rows])
        table(root / table_name, text.getvalue(), [])
    if stray == "notes.txt":
        (root / stray).write_text("Recorded in 2024")
    elif stray and table_name:
        write_wav(root / stray, noise(99), 8000)
    plain = stray != "extra/clip.wav" and (
        columns[1] != "species" if table_name else "{label}" in pattern
    )
    try:
        corpus = fa.load_corpus(root)
    except ValueError:
        assert not plain
        return
    found = understood(corpus)
    for index, (label, name, _) in enumerate(clips):
        assert found[f"clip{index}.wav"][0] == label
        if name and (table_name or "{part}" in pattern):
            assert found[f"clip{index}.wav"][1].removeprefix("fold") == FOLDS[name]


@given(
    damage=st.lists(
        st.tuples(
            st.integers(1, 12),
            st.integers(0, 40),
            st.sampled_from(['"', ",", ";", "\n", "#", '""', "\r"]),
        ),
        max_size=3,
    ),
    quoted=st.booleans(),
)
def test_a_damaged_manifest_loses_no_row(tmp_path_factory, damage, quoted):
    root = write_set(tmp_path_factory.mktemp("damaged"), [f"{c}{n}.wav" for c, n in CLIPS], 0.02)
    lines = ["path,label,notes", *(f"{c}{n}.wav,{c}," for c, n in CLIPS)]
    notes = ['"far, faint"' if quoted else "near"] * 13
    for row, place, mark in damage:
        place %= len(notes[row]) + 1
        notes[row] = notes[row][:place] + mark + notes[row][place:]
    table(root / "list.csv", lines[0], list(map(str.__add__, lines[1:], notes[1:], strict=True)))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            corpus = fa.load_corpus(root / "list.csv")
    except ValueError as error:
        assert damage and "line" in str(error)
        return
    assert {name: label for name, (label, *_) in understood(corpus).items()} == {
        f"{c}{n}.wav": c for c, n in CLIPS
    }


@pytest.mark.real_data
def test_urbansound_as_on_kaggle(real_data, tmp_path):
    for source in [
        *(real_data / "UrbanSound8K").glob("audio/fold*"),
        real_data / "UrbanSound8K/metadata/UrbanSound8K.csv",
    ]:
        (tmp_path / source.name).symlink_to(source)
    kaggle, official = fa.load_corpus(tmp_path), fa.load_corpus(real_data / "UrbanSound8K")
    assert understood(kaggle) == understood(official) and kaggle.num_classes == 10
    assert (kaggle.class_names, kaggle.seconds) == (official.class_names, 3)
