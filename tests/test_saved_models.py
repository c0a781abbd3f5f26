"""The models in saved_models/ load, and do what their cards say."""

import json

import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import ROOT, noise, read_csv, tone

FOLDER = ROOT / "saved_models"
STORED = json.loads((ROOT / "tests/stored/saved_models.json").read_text())
INPUTS = {"esc10": (22050, 110250), "urbansound8k": (22050, 66150), "fsdd": (8000, 5600)}
CLASS_NUMBERS = {
    "esc10": lambda row: int(row["path"][:3]) - 1,
    "urbansound8k": lambda row: int(row["classID"]),
    "fsdd": lambda row: int(row["label"]),
}


def probe(samples):
    """Noise, a steady tone, and a short burst."""
    hiss = 0.1 * noise(samples)
    burst = 5 * hiss * np.exp(-np.arange(samples) / 2000)
    return np.float32([hiss, 0.3 * tone(880, 5, 22050)[:samples] + 0.1 * hiss, burst])


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.keras")), ids=lambda path: path.stem)
def test_a_model_gives_its_stored_prediction(path):
    model, name = fa.load_model(path), path.stem
    rate, samples = INPUTS[name.removesuffix("_compact")]
    assert path.stat().st_size < 2_000_000
    assert (fa.model_info(model).sample_rate, model.input_shape[1]) == (rate, samples)
    np.testing.assert_allclose(model(probe(samples)), STORED[name], atol=2e-3)
    card = " ".join((FOLDER / f"{name}.md").read_text(encoding="utf-8").split())
    assert ", ".join(fa.model_info(model).class_names) in card


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "listing", "pattern", "fold"),
    [
        ("fsdd", "fsdd/manifest.csv", "fsdd/{path}", "nicolas"),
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
    rows = [
        row for row in read_csv(real_data / listing) if fold == row.get("fold", row.get("speaker"))
    ]
    # The class numbers come from the data sets' own files, so this checks the order too.
    truth = [CLASS_NUMBERS[name](row) for row in rows]
    paths = [real_data / pattern.format(**row) for row in rows]
    models = sorted(FOLDER.glob(f"{name}*.keras"))
    assert models
    for model in models:
        guesses = [np.argmax(list(p.probabilities.values())) for p in fa.predict(model, paths)]
        accuracy = np.mean(np.equal(guesses, truth))
        assert f"{accuracy:.1%} accuracy" in model.with_suffix(".md").read_text(encoding="utf-8")
