import json

import keras
import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, read_csv, tone, write_wav


def sound(hz, seconds):
    return 0.3 * tone(hz, seconds, 8000) + 0.1 * noise(round(8000 * seconds))


@pytest.mark.parametrize(
    "pieces",
    [
        [sound(2000, 6), sound(300, 15)],
        [0.01 * noise(8000 * 20), sound(300, 1)],
        [np.zeros(4000), sound(300, 0.5)],
    ],
)
def test_the_whole_file_counts_and_its_pauses_do_not(model, tmp_path, pieces):
    whole, part = fa.predict(
        model,
        [
            write_wav(tmp_path / f"{len(x)}.wav", np.concatenate(x), 8000)
            for x in (pieces, pieces[1:])
        ],
    )
    assert whole.label == part.label == "low"


def test_a_trained_model_scales_integer_pcm(trained):
    model, audio = keras.saving.load_model(trained / "model.keras"), sound(300, 0.5)[None]
    pcm = np.rint(audio * 32768).astype(np.int16)
    for result in (model(pcm), model.predict(pcm, verbose=0), model(pcm.astype(np.int32) << 16)):
        np.testing.assert_allclose(result, model(audio), atol=1e-3)


def test_a_tables_rows_are_labelled_and_written(model, tmp_path):
    write_wav(tmp_path / "=a.wav", np.r_[sound(300, 1), sound(2000, 1)], 8000)
    (table := tmp_path / "list.csv").write_text("file,label,start,end\n=a.wav,,0,1\n=a.wav,,1,2")
    found = fa.predict(model, table, out=tmp_path / "out.csv")
    assert [(one.label, one.excerpt) for one in found] == [("low", (0, 1)), ("high", (1, 2))]
    row = read_csv(tmp_path / "out.csv")[1]
    assert (row["start"], row["label"], row["probability"]) == ("1.0", "high", row["p(high)"])
    fa.predict(model, table, out=tmp_path / "out.json")
    stored = json.loads((tmp_path / "out.json").read_text())["predictions"]
    assert [one["probabilities"] for one in stored] == [one.probabilities for one in found]
    with pytest.raises(ValueError, match="would be lost"):
        fa.predict(model, table, out=table, overwrite=True)
