import json
import re
import subprocess
import sys

import pytest

import fracaug_tf as fa
from tests.helpers import COMMAND, environment, fracaug, read_csv, write_set

NOISE = ("oneDNN", "absl", "cuda", "Traceback", "I0000", "WARNING", "retracing")


def assert_quiet(done):
    assert not [word for word in NOISE if word in done.stdout + done.stderr], done.stderr


def test_help_does_not_import_tensorflow():
    command = [sys.executable, "-X", "importtime", "-m", "fracaug_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=True)
    assert "tensorflow" not in done.stderr and "numpy" not in done.stderr
    assert all(name in done.stdout for name in ("train", "tune", "compare", "predict", "augment"))


def test_help_lists_the_presets_and_the_version_is_the_librarys():
    for arguments in (["--help"], ["train", "--help"], ["compare", "--help"]):
        listed = re.search(r"Presets: ([^.]*)", fracaug(*arguments).stdout)[1]
        assert re.findall(r"\w+", listed) == list(fa.PRESETS)
    assert fracaug("--version").stdout == f"fracaug_tf {fa.__version__}\n"


def test_redirected_output_may_hold_any_letter(tmp_path):
    write_set(tmp_path / "set", [f"{name}/{n}.wav" for name in ("猫", "Ωmega") for n in range(3)])
    command = [*COMMAND, "prepare", tmp_path / "set", "--out", tmp_path / "out"]
    variables = environment(PYTHONUTF8="0", PYTHONIOENCODING="cp1252")
    done = subprocess.run(command, capture_output=True, env=variables, timeout=200)
    assert done.returncode == 0 and "猫 (3)" in done.stdout.decode(), done.stderr


@pytest.mark.slow
def test_tune_then_train_then_predict(tones, tmp_path):
    steps = [
        ("tune", tones, "--trials", 1, "--epochs", 1, "--range", "mel_warp.alpha=-0.1,0.1"),
        ("train", tones, "--recipe", "runs/tune/recipe.yaml", "--epochs", 1, "--validation"),
        ("predict", "runs/train-1/model.keras", tones / "low/s0/0.wav", "--top", 3),
    ]
    tuned, trained, predicted = results = [fracaug(*step, cwd=tmp_path) for step in steps]
    for done in results:
        assert done.returncode == 0, done.stderr
        assert_quiet(done)
    accuracy = json.loads((tmp_path / "runs/train-1/metrics.json").read_text())["accuracy"]
    assert (
        "no augmentation" in tuned.stdout and f"Held-out accuracy: {accuracy:.1%}" in trained.stdout
    )
    for said in (
        "high (24), low (24)",
        "Speakers: 6",
        "48 train, 12 validation, 12 test",
        "Audio used: 100%",
        "Device: ",
    ):
        assert said in tuned.stdout and trained.stdout.index(said) < trained.stdout.index(
            "Held-out"
        )
    assert "Step 2 of 2: loss " in trained.stderr and "\x1b" not in trained.stderr
    assert "Recall per class: " in trained.stdout and "Accuracy per speaker: s" in trained.stdout
    assert set(predicted.stdout.split("\t")[1::2]) == {"low", "middle", "high"}


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("train", "nowhere"), "no folder or manifest at nowhere"),
        (("train", "--recipe", "fractionl"), "Did you mean 'fractional'"),
        (("train", "."), "bad.wav"),
        (("tune", "--range", "mel_warp.alpha=0.3,0.1"), "low end first"),
        (("predict", "a/bad.wav", "a/bad.wav"), "not a whole .keras file"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gives_one_message_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/bad.wav").write_text("text")
    done = fracaug(*arguments, cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith("Error: ") and cause in done.stderr
    assert_quiet(done)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.real_data
def test_real_recordings_end_to_end(real_data, tmp_path):
    trained = fracaug(
        "train",
        real_data / "fsdd/manifest.csv",
        "--steps",
        400,
        "--out",
        tmp_path / "run",
    )
    assert trained.returncode == 0, trained.stderr
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert len(metrics["test_speakers"]) == 1 and metrics["accuracy"] > 0.7
    assert (
        fracaug("predict", tmp_path / "run", real_data / "formats/aac.m4a")
        .stdout.split("\t")[1]
        .isdigit()
    )
    fracaug(
        "augment",
        real_data / "esc10",
        "--out",
        tmp_path / "more",
        "--recipe",
        "time_mask",
        check=True,
    )
    assert len(read_csv(tmp_path / "more/manifest.csv")) == 400
