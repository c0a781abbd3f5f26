# ruff: noqa: E402
import os
from pathlib import Path

from fracaug_cli.startup import use_fast_kernels

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
use_fast_kernels()

import numpy as np
import pytest
from hypothesis import settings

import fracaug_tf as fa
from tests.helpers import tone, write_wav

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if "FRACAUG_DATA" not in os.environ:
        pytest.skip("FRACAUG_DATA is not set")
    return Path(os.environ["FRACAUG_DATA"]).resolve()


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """Class/speaker folders: three pitches by six speakers, four takes of about 0.5 s each."""
    root, draw = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    for name, hz in (("low", 300), ("middle", 900), ("high", 2000)):
        for speaker in range(6):
            for take in range(4):
                audio = 0.3 * tone(hz * draw.uniform(0.9, 1.1), 0.5 - 0.02 * take, 8000)
                audio += draw.normal(0, 0.01, len(audio))
                write_wav(root / name / f"s{speaker}" / f"{take}.wav", audio, 8000)
    return root


@pytest.fixture(scope="session")
def corpus(tones):
    return fa.load_corpus(tones)


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    fa.train(corpus, "fractional", epochs=6, batch_size=8, out=out)
    return out


@pytest.fixture(scope="session")
def model(trained):
    return fa.load_model(trained)
