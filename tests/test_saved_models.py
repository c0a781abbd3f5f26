"""The models in saved_models/ load, and do what their cards say."""

import json

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import ROOT, noise, read_csv, tone

FOLDER = ROOT / "saved_models"
STORED = json.loads((ROOT / "tests/stored/saved_models.json").read_text())


def probe(samples):
    """Noise, a steady tone, and a short burst."""
    hiss = 0.1 * noise(samples)
    burst = 5 * hiss * np.exp(-np.arange(samples) / 2000)
    return np.float32([hiss, 0.3 * tone(880, 5, 22050)[:samples] + 0.1 * hiss, burst])


@pytest.mark.oldest
@pytest.mark.parametrize(("name", "seconds"), [("esc10", 5), ("urbansound8k", 3)])
def test_a_model_gives_its_stored_prediction(name, seconds):
    path = FOLDER / f"{name}.keras"
    model = fa.load_model(path)
    assert path.stat().st_size < 2_000_000
    assert (fa.model_info(model).sample_rate, model.input_shape[1]) == (22050, 22050 * seconds)
    np.testing.assert_allclose(model(probe(22050 * seconds)), STORED[name], atol=2e-3)
    card = " ".join((FOLDER / f"{name}.md").read_text(encoding="utf-8").split())
    assert ", ".join(fa.model_info(model).class_names) in card


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "listing", "pattern", "fold"),
    [
        ("esc10", "esc10/manifest.csv", "esc10/{path}", "5"),
        (
            "urbansound8k",
            "UrbanSound8K/metadata/UrbanSound8K.csv",
            "UrbanSound8K/audio/fold{fold}/{slice_file_name}",
            "10",
        ),
    ],
)
def test_a_model_scores_what_its_card_says(real_data, name, listing, pattern, fold):
    rows = [row for row in read_csv(real_data / listing) if row["fold"] == fold]
    # The class numbers come from the data sets' own files, so this checks the order too.
    truth = [int(row["classID"]) if "classID" in row else int(row["path"][:3]) - 1 for row in rows]
    paths = [real_data / pattern.format(**row) for row in rows]
    predictions = fa.predict(FOLDER / f"{name}.keras", paths)
    guesses = [np.argmax(list(prediction.probabilities.values())) for prediction in predictions]
    accuracy = np.mean(np.equal(guesses, truth))
    assert f"{accuracy:.1%} accuracy" in (FOLDER / f"{name}.md").read_text(encoding="utf-8")
