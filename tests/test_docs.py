"""The manual's code runs, and its generated pages are current."""

import doctest
import re
import shlex
import shutil

import keras_tuner
import numpy as np
import pytest
import typer

import fracaug_tf as fa
from benchmarks.accuracy import blocks as accuracy_blocks
from benchmarks.accuracy import tables
from docs import make_reference
from fracaug_cli.main import app
from tests.helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
@pytest.mark.slow
def test_a_pages_code_runs(page, tmp_path):
    code = "\n".join([*blocks(page, "python"), "print('reached the end')"])
    assert "reached the end" in run_python(code, cwd=tmp_path)


def test_command_lines_parse():
    commands = typer.main.get_command(app).commands
    text = "\n".join(block for page in PAGES for block in blocks(page, "bash"))
    lines = [shlex.split(line, comments=True) for line in re.findall(r"\bfracaug (.*)", text)]
    assert len(lines) > 10
    for name, *arguments in lines:
        commands[name].make_context(name, arguments)


def test_the_example_recipe_builds(tmp_path):
    (tmp_path / "r.yaml").write_text(*blocks(ROOT / "docs/recipes.md", "yaml"))
    assert len(fa.load_recipe(tmp_path / "r.yaml").build(sample_rate=16000).layers) == 5


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^#)]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_and_gallery_are_current():
    assert make_reference.PAGE.read_text(encoding="utf-8") == make_reference.render(), "make docs"
    gallery = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    missing = {name for name in fa.LAYERS if f"images/{name}.png" not in gallery}
    assert missing == {
        "spectrogram",
        "mel",
        "compose",
        "one_of",
        "some_of",
        "center_crop",
        "normalize",
    }


def test_every_transform_of_audiomentations_has_its_row():
    audiomentations = pytest.importorskip("audiomentations")
    page = (ROOT / "docs/moving-over.md").read_text(encoding="utf-8")
    theirs = [
        name
        for name, value in vars(audiomentations).items()
        if getattr(value, "__module__", "").startswith("audiomentations.augmentations")
    ]
    assert len(theirs) >= 39 and not [name for name in theirs if f"| `{name}` |" not in page]
    names = vars(fa) | {"rate": 16000, "bank": None}
    for call in re.findall(r"\| `((?:Random|Normalize)\w*\(.*?\))`", page):
        assert isinstance(eval(call, names), fa.AudioLayer)


@pytest.mark.parametrize("target", [*fa.LAYERS.values(), fa.HyperModel], ids=lambda x: x.__name__)
@pytest.mark.slow
def test_docstring_examples_hold(target):
    names = {"fa": fa, "np": np, "keras_tuner": keras_tuner}
    example = doctest.DocTestParser().get_doctest(target.__doc__, names, target.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_accuracy_tables_come_from_the_results(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = shutil.copy(tables.PAGE, tmp_path / "accuracy.md")
    tables.write(page)
    assert page.read_text(encoding="utf-8") == tables.PAGE.read_text(encoding="utf-8"), "make docs"


def test_no_recipe_shows_the_scores_of_another(monkeypatch):
    monkeypatch.chdir(ROOT)
    done = accuracy_blocks.finished()
    for block in accuracy_blocks.BLOCKS.values():
        finished = [runs for runs in map(block.runs, block.recipes) if set(runs) <= done.keys()]
        assert len({repr([done[run] for run in runs]) for runs in finished}) == len(finished)
