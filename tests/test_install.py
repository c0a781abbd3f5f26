import json
import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]


def test_train_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        subprocess.run(list(map(str, command)), cwd=tmp_path, env=variables, check=True)

    run("git", "clone", "-q", ROOT, "clone")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", "./clone")
    run(sys.executable, "-m", "venv", "env")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    for number, source in enumerate([wheel, f"git+{ROOT.as_uri()}"], start=1):
        run("env/bin/pip", "install", "-q", source)
        run("env/bin/fracaug", "train", "--epochs", 1)
        assert "accuracy" in json.loads(
            (tmp_path / f"runs/train-{number}/metrics.json").read_text()
        )
        run("env/bin/pip", "uninstall", "-q", "-y", "fracaug-tf")
