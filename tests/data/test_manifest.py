import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fracaug_tf.data.sources.listing import list_manifest
from fracaug_tf.storage import write_csv


def read_manifest(path):
    return list_manifest(path).entries


CLEAN = """\
path,label,fold,speaker
sub/a.wav,NA,1,ann
sub/é.wav,dog bark,2,bob
sub/c.wav,dog bark,2,bob
"""
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "another computer": CLEAN.replace("sub/", "C:\\Users\\me\\sub\\"),
    "title": "My recordings, 2024\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("path,label,fold,speaker", "Path, LABEL ,Fold,Speaker ID"),
    "value case": CLEAN.replace("sub/c.wav,dog bark,2,bob", "SUB/C.WAV,dog bark,2,bob"),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces and quotes": CLEAN.replace(",dog bark", ', "dog bark" '),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "exponent folds": CLEAN.replace(",2,", ",2e+00,"),
    "float folds": CLEAN.replace(",2,", ",2.0,"),
    "repeated row and header": CLEAN + CLEAN,
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in "aéc":
        (tmp_path / f"sub/{name}.wav").touch()

    def read_text(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "list.csv")

    return read_text


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_people_save_it_equals_the_clean_one(read, form):
    entries = read(SAVED[form])
    assert entries == read(CLEAN)
    assert [(e.path.name, e.label, e.fold) for e in entries[:2]] == [
        ("a.wav", "NA", "1"),
        ("é.wav", "dog bark", "2"),
    ]


def test_one_class_or_speaker_in_two_cases_is_one(read):
    with pytest.warns(UserWarning) as merges:
        entries = read(CLEAN.replace("c.wav,dog bark,2,bob", "c.wav,Dog_Bark,2,BOB"))
    assert [str(merge.message) for merge in merges] == [
        "'Dog_Bark', 'dog bark' are taken as one class, 'Dog_Bark'.",
        "'BOB', 'bob' are taken as one speaker, 'BOB'.",
    ]
    assert len({e.label for e in entries}) == len({e.speaker for e in entries}) == 2


@pytest.mark.parametrize(
    "text, cause",
    [
        ("a.wav,dog\n", "header row"),
        ("", "header row"),
        ("path,label\n", "no rows"),
        ("path,label,Label\na,b,c\n", "two 'label' columns"),
        (CLEAN.replace("NA", ""), "line 2: the label is blank"),
        (CLEAN.replace(",1,", ",,"), "line 2: the fold is blank"),
        (CLEAN.replace(",1,", ",NaN,"), "line 2: the fold is blank"),
        (CLEAN.replace("NA", "#REF!"), "line 2: #REF! is a spreadsheet error"),
        (CLEAN.replace("NA", "cat, angry"), "line 2: more cells"),
        (CLEAN + "sub/a.wav,cat,1,ann\n", "line 5: sub/a.wav is listed again"),
        (CLEAN.replace("ann", '"loud'), "line 2: a quote is never closed"),
        (CLEAN.replace("NA", '"NA').replace("c.wav,dog", 'c.wav,5" dog'), "line 2: a quote"),
        (CLEAN + 'sub/d.wav,cat,1,"ann', "line 5: a quote is never closed"),
        (CLEAN.replace(",1,", ",#DIV/0!,"), "line 2: #DIV/0! is a spreadsheet error"),
        (CLEAN.replace(",1,", ",?,") + "d.wav,x,3,y", "line 2: the fold is '\\?'"),
        ("path,label,split\na,x,train\nb,x,tset\nc,x,test", "line 3: 'tset' is not train"),
        ("path,label\na,CM7\nb,Cm7", "line 3: the labels 'CM7', 'Cm7' differ only in case"),
        ('path,label\na,dog\nb,"dog,rain"', "line 3: 'dog,rain' names several classes"),
        ("path,label\na,dog|rain\nb,rain|sea\nc,sea|dog", "line 2: .* several classes"),
        (
            "path,label,left,right\na,x,0,1\na,x,1,2",
            "line 3: a is listed again with another number",
        ),
        ("path,label,start_sample,end_sample\na,x,1,9", "Give start and end in seconds"),
        ("path,label,start,end\na,x,2,1", "line 2: the excerpt ends at 1 s"),
    ],
)
def test_what_is_ambiguous_names_its_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_name_with_a_comma_is_one_class(read):
    entries = read('path,label\na,"Bee, wasp"\nb,"Male speech, man speaking"')
    assert [entry.label for entry in entries] == ["Bee, wasp", "Male speech, man speaking"]


def test_another_encoding_names_its_cause(read):
    with pytest.raises(ValueError, match="not UTF-8"):
        read(CLEAN, "utf-16")


LABELS = st.text("aé猫 ,;'\"=+-@<>$/.\t\n1", min_size=1).map(lambda text: text.strip()).filter(bool)


@given(label=LABELS, delimiter=st.sampled_from(",;\t"), ending=st.sampled_from(["\n", "\r\n"]))
def test_any_label_survives_a_spreadsheet(tmp_path_factory, label, delimiter, ending):
    text, path = io.StringIO(), tmp_path_factory.mktemp("list") / "list.csv"
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(
        [["path", "label"], ["a.wav", "x" + label]]
    )
    path.write_bytes(text.getvalue().encode())
    assert [entry.label for entry in read_manifest(path)] == ["x" + label]


@given(label=LABELS)
def test_our_tables_hold_no_formula_and_read_back(tmp_path_factory, label):
    path = tmp_path_factory.mktemp("list") / "list.csv"
    write_csv(path, ["path", "label"], [{"path": "a.wav", "label": label}])
    cell = list(csv.reader(io.StringIO(path.read_text("utf-8"))))[1][1]
    assert cell[0] not in "=+-@" or not cell[1:].strip("1.")
    assert read_manifest(path)[0].label == label
