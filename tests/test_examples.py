import re

import pytest

from tests.helpers import ROOT, run_python


@pytest.mark.parametrize(("name", "least"), [("denoiser", 4), ("event_detector", 0.85)])
@pytest.mark.slow
def test_an_example_learns_its_task(name, least):
    printed = run_python((ROOT / "examples" / f"{name}.py").read_text(encoding="utf-8"))
    assert float(re.search(r"-?\d+\.\d+", printed.splitlines()[-1])[0]) > least
