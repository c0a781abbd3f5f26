import librosa
import numpy as np
import pytest

import fracaug_tf as fa
from tests.helpers import noise, tone

SLANEY = {"mel_scale": "slaney", "norm": "slaney"}


def librosas(audio, **options):
    power = librosa.feature.melspectrogram(
        y=audio, sr=16000, n_fft=400, hop_length=160, n_mels=40, **options
    )
    return librosa.power_to_db(power, top_db=60).T


@pytest.mark.parametrize(
    "padding, ours, theirs",
    [("zeros", SLANEY, {}), ("reflect", {}, {"pad_mode": "reflect", "htk": True, "norm": None})],
    ids=["librosa", "torchaudio"],
)
def test_each_clip_matches_whatever_its_level_and_length(padding, ours, theirs):
    layer = fa.Compose(
        [fa.Spectrogram(400, 160, padding=padding), fa.Mel(16000, 40, range_db=60, **ours)]
    )
    layer(np.ones((1, 999), np.float32))  # So that later rows are padded on their way.
    audio = (tone(440, 0.33, 16000) + noise(2, 5280) / 100) * np.float32([[1], [0.01]])
    np.testing.assert_allclose(layer(audio), [librosas(row, **theirs) for row in audio], atol=0.01)


@pytest.mark.parametrize("domain", ["bins", "bands"])
def test_the_warp_keeps_slaneys_scale_and_areas(domain):
    power, plain = noise(1, 9, 513) ** 2, fa.Mel(16000, 40, log=False, **SLANEY)
    still, warped = (
        fa.RandomFractionalMel(16000, 40, x, domain=domain, log=False, **SLANEY) for x in (0, 0.1)
    )
    np.testing.assert_allclose(still.augment(power, 0), plain(power), rtol=1e-3)
    assert warped.without_randomness()[0].settings == plain.settings
    # A filter of area 1 gathers the same from a flat spectrum, however wide it is.
    np.testing.assert_allclose(warped.augment(power * 0 + 16000 / 1024, 0), 1, atol=0.1)
