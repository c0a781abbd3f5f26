import json

import numpy as np
import pytest

from tests.helpers import run_python

pytestmark = pytest.mark.slow


def numbers_on(backend, folder):
    code = "import runpy; runpy.run_module('tests.layers.on_a_backend', run_name='__main__')"
    return json.loads(run_python(code, folder, KERAS_BACKEND=backend))


@pytest.fixture(scope="module")
def on_tensorflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backends")
    return folder, numbers_on("tensorflow", folder)


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_a_backend_trains_predicts_and_reloads_as_tensorflow_does(backend, on_tensorflow):
    folder, expected = on_tensorflow
    for part, wanted in zip(numbers_on(backend, folder), expected, strict=True):
        np.testing.assert_allclose(part, wanted, rtol=1e-3, atol=1e-4)


def test_every_worker_of_a_loader_draws_its_own(tmp_path):
    (tmp_path / "loading.py").write_text(
        """
import numpy as np, torch, fracaug_tf as fa

class Collate:
    def __init__(self):
        self.layer = fa.RandomGain(seed=1)
    def __call__(self, clips):
        return torch.from_numpy(self.layer(np.stack(clips), training=True).numpy())

if __name__ == "__main__":
    options = {"num_workers": 2, "multiprocessing_context": "spawn", "collate_fn": Collate()}
    loader = torch.utils.data.DataLoader(np.ones((8, 100)), 2, **options)
    print(len({float(row[0]) for batch in loader for row in batch}))
"""
    )
    run = "import subprocess, sys; subprocess.run([sys.executable, 'loading.py'], check=True)"
    assert run_python(run, cwd=tmp_path).strip() == "8"
