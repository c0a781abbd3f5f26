import json

import numpy as np
import pytest
import sklearn.metrics

import fracaug_tf as fa
from fracaug_tf.serving.codecs import encoded
from fracaug_tf.serving.scores import scores
from fracaug_tf.serving.stress import CONDITIONS
from tests.helpers import db, noise, read_csv, spectrum, tone, write_wav


def test_the_held_out_fold_scores_as_it_did_in_training(model, trained, tones):
    stored = json.loads((trained / "metrics.json").read_text())
    found = fa.evaluate(model, tones, folds=[stored["test_fold"]])
    shared = stored.keys() & found.keys() - {"clips"}
    assert len(shared) >= 8 and all(found[key] == stored[key] for key in shared)


def test_classes_are_matched_by_name_at_any_rate_and_length(model, tmp_path):
    audio = [0.3 * tone(hz, 1.2, 22050) + 0.1 * noise(26460) for hz in (300, 900, 900)]
    labels = ["Low", "middle", "Low"]
    for number, clip in enumerate(audio):
        write_wav(tmp_path / labels[number] / f"{number}.wav", clip, 22050)
    found = fa.evaluate(model, tmp_path)
    assert found["missed"] == ["Low/2.wav"] and found["recall_per_class"] == {
        "low": 0.5,
        "middle": 1,
    }
    assert fa.evaluate(model, fa.Corpus.from_arrays(audio, labels, 22050))["accuracy"] == 2 / 3
    write_wav(tmp_path / "owl/0.wav", audio[0], 22050)
    with pytest.raises(ValueError, match="the model lacks: owl"):
        fa.evaluate(model, tmp_path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_stress_gives_a_table_and_a_picture(model, tones, tmp_path):
    found = fa.evaluate(model, tones, stress=True, folds=[1], out=tmp_path)
    rows = {row["condition"]: float(row["model"]) for row in read_csv(tmp_path / "stress.csv")}
    assert rows == found["stress"] and list(rows)[1:] == list(CONDITIONS)
    assert rows["20 dB quieter"] == found["accuracy"] and (tmp_path / "stress.png").exists()
    with pytest.raises(FileExistsError, match="overwrite"):
        fa.evaluate(model, tones, out=tmp_path)


@pytest.mark.parametrize("codec, rate", [("mp3", 8000), ("opus", 22050), ("mp3", 96000)])
def test_a_codec_keeps_the_time_and_the_tone_and_loses_detail(codec, rate):
    audio = np.pad(0.3 * tone(500, 0.3, rate), rate // 5) + 0.1 * noise(round(0.7 * rate))
    coded = encoded(audio, rate, codec, 12)
    assert 3 < db(np.mean(audio**2) / np.mean((coded - audio) ** 2)) < 30
    hz, power = spectrum(coded, rate)
    assert abs(hz[power.argmax()] - 500) < 3 and len(encoded(audio[:5], rate, codec, 12)) == 5


def test_scores_of_several_labels_match_scikit_learns():
    random = np.random.default_rng(0)
    flags = (random.random((40, 4)) < 0.3) | np.eye(4, dtype=bool)[np.arange(40) % 4]
    outputs = 0.3 * flags + 0.7 * random.random((40, 4))
    found = scores(fa.Corpus.from_arrays(noise(40, 800), flags, 8000), outputs)
    expected = sklearn.metrics.average_precision_score(flags, outputs)
    assert found["mean_average_precision"] == pytest.approx(expected)
    recalls = sklearn.metrics.recall_score(flags, outputs >= 0.5, average=None)
    assert list(found["recall_per_class"].values()) == pytest.approx(recalls)


@pytest.mark.slow
def test_a_model_learns_several_labels_and_predicts_them(tmp_path):
    flags = np.array([[n >> bit & 1 for bit in range(3)] for n in list(range(1, 8)) * 8])
    sounds = 0.2 * np.stack([tone(hz, 0.3, 8000) for hz in (300, 900, 2000)])
    audio = flags @ sounds + 0.1 * noise(56, 2400)
    data = fa.Corpus.from_arrays(audio, flags, 8000, class_names=["low", "middle", "high"])
    done = fa.train(data, fa.MixUp(num_classes=3), steps=80, class_weight="balanced", out=tmp_path)
    assert done.metrics["mean_average_precision"] > 0.95
    file = write_wav(tmp_path / "a.wav", np.r_[audio[0], audio[3]], 8000)
    assert set(fa.predict(tmp_path, file)[0].labels) == {"low", "high"}
    with pytest.raises(ValueError, match="several labels, a donor"):
        fa.train(data, "background_noise")
