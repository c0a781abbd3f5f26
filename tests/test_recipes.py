import numpy as np
import pytest

import fracaug_tf as fa
from fracaug_tf.recipes.presets import EDAUDIO_COPIES
from tests.helpers import noise, write_wav

CLEAN = """\
features:
  num_mels: 32
stages:
  - gain: {gain_db: [-3, 3], probability: 0.001}
  - one_of:
      - fractional_mel: {domain: bands}
      - fractional_mask
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "r.yaml").write_bytes(text.encode())
        return fa.load_recipe(tmp_path / "r.yaml")

    return read_text


def names(layer):
    return [inner.recipe_name for inner in layer.layers]


@pytest.mark.parametrize("name", fa.PRESETS)
def test_every_preset_builds_and_survives_saving(name, corpus, tmp_path):
    recipe = fa.load_recipe(name)
    recipe.save(tmp_path / "r.yaml")
    assert fa.load_recipe(tmp_path / "r.yaml") == recipe
    layer = recipe.build(corpus.split().train)
    assert layer.is_random == (name != "none")
    assert [type(x) for x in layer.without_randomness()] == [fa.Spectrogram, fa.Mel]


def test_edaudio_presets_have_the_slides_settings():
    assert len(EDAUDIO_COPIES) == 13
    for name, expected in {
        "pitch_shift": (2 / 3, 0.5, 4),
        "segment_swap": (0.5, 0.3, 0.3),
        "background_noise": (6 / 7, 0.5, 5),
    }.items():
        layer = fa.load_recipe(name).build(sample_rate=16000, banks=False).layers[0]
        assert (layer.probability, layer.coverage, layer.interval_seconds) == expected


@pytest.mark.parametrize("seconds", [0.6, 10, 20])
def test_edaudio_presets_cut_in_proportion_to_short_clips(seconds):
    audio = noise(1, round(16000 * seconds))
    for name in ("edaudio", "time_mask"):
        layer = fa.load_recipe(name).build(sample_rate=16000, features=False)
        _, drawn = layer.augment_and_report(audio, 0)
        (sizes,) = (value.numpy()[0] for key, value in drawn.items() if key.endswith("sizes"))
        assert sizes.max() == round(4800 * min(seconds / 10, 1))
        assert sizes.sum() / audio.size == pytest.approx(0.5, abs=0.021)


@pytest.mark.parametrize(
    "stages",
    [
        [{"one_of": ["vtlp", {"fractional_mel": {"num_mels": 20}}]}, "specaugment"],
        ["gain", {"spectrogram": {"fft_length": 128, "crop_frames": True}}, "mel_gain"],
    ],
)
def test_without_augmentation_the_features_stay(stages):
    recipe = fa.load_recipe({"copies": 2, "stages": stages})
    plain, off = (
        r.build(sample_rate=8000, seconds=3) for r in (recipe.without_augmentation(), recipe)
    )
    assert not plain.is_random
    assert plain.describe() == fa.Compose(off.without_randomness()).describe()


def test_features_are_added_and_everything_before_the_first_draw_is_fixed(read):
    assert names(read(CLEAN).build(sample_rate=8000)) == ["gain", "spectrogram", "one_of"]
    fixed, rest = read("- specaugment\n- mixup").build(sample_rate=8000).divided()
    assert (names(fixed), names(rest)) == (["spectrogram", "mel"], ["specaugment", "mixup"])


def test_default_features_are_the_papers():
    transform, mel = fa.load_recipe("none").build(sample_rate=22050, seconds=3).layers
    assert (transform.fft_length, transform.hop_length, transform.num_frames, mel.num_mels) == (
        1024,
        256,
        128,
        128,
    )


def test_layers_become_a_recipe_that_does_the_same(tmp_path):
    write_wav(tmp_path / "noise/a.wav", noise(9000), 8000)
    noisy = fa.RandomBackgroundNoise(
        8000, fa.load_bank(tmp_path / "noise", 8000), interval_seconds=None
    )
    layer = fa.Compose(
        [
            fa.SomeOf([noisy, fa.RandomFrequencyMask(8000)]),
            fa.Spectrogram(256),
            fa.RandomVTLP(8000, 20),
        ]
    )
    fa.load_recipe(layer).save(tmp_path / "r.yaml")
    rebuilt = fa.load_recipe(tmp_path / "r.yaml").build(seconds=3)
    np.testing.assert_array_equal(
        rebuilt.augment(noise(2, 24000), 0), layer.augment(noise(2, 24000), 0)
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("  ", "\t").replace(": 32", ':\xa0"32"'),
        "# My recipe\n\n---\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("0.001", "1e-3").replace("one_of", "One-Of"),
    ],
)
def test_a_recipe_as_people_type_it_equals_the_clean_one(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN.replace("gain_db", "gain_bd"), "'gain_bd'. Did you mean 'gain_db'"),
        (CLEAN.replace("fractional_mask", "fractonal_mask"), "Did you mean 'fractional_mask'"),
        (CLEAN.replace("stages", "stage"), "Did you mean 'stages'"),
        (CLEAN.replace("num_mels", "n_mels"), "Did you mean 'num_mels'"),
        (CLEAN.replace("[-3, 3]", "[3, -3]"), "in gain, gain_db must have its low end first"),
        ("- gain:\n    gain_db: (-3, 3)", r"Write a range as \[low, high\]"),
        ("- gain:\n  gain_db: 3", "indented under it"),
        ("- specaugment\n- gain", "gain takes a waveform, so it must come before specaugment"),
        (CLEAN + "stages: []", "line 8: 'stages' is given twice"),
        ("stages: [gain", "line 1"),
        ("", "stages must be a list"),
        ("version: 2\nstages: []", "Upgrade"),
        ("- &a gain\n- *a", "aliases"),
        ("[" * 5000, "nesting"),
        ("#" * 70000, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_its_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"r.yaml.*{cause}"):
        read(text)


def test_a_recipe_cannot_run_code(read, tmp_path):
    with pytest.raises(ValueError, match="constructor"):
        read(f"!!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    assert not (tmp_path / "ran").exists()


def test_an_unknown_preset_suggests_one():
    with pytest.raises(ValueError, match="Did you mean 'fractional'"):
        fa.load_recipe("fractionl")


def test_a_folder_is_read_again_only_when_it_changes(tmp_path, monkeypatch):
    reads, fingerprint = [], fa.storage.file_fingerprint
    monkeypatch.setattr(
        "fracaug_tf.storage.file_fingerprint", lambda paths: reads.append(1) or fingerprint(paths)
    )
    recipe = fa.load_recipe({"stages": [{"background_noise": {"folder": str(tmp_path)}}]})
    write_wav(tmp_path / "hum.wav", noise(800), 8000)
    first = recipe.fingerprint()
    assert recipe.fingerprint() == first and len(reads) == 1
    write_wav(tmp_path / "hum.wav", noise(900), 8000)
    assert recipe.fingerprint() != first


def test_a_file_without_alphas_means_the_papers_and_a_saved_recipe_states_its_own(tmp_path):
    def alphas(recipe):
        layers = fa.load_recipe(recipe).build(sample_rate=16000).walk()
        return [layer.alpha for layer in layers if "alpha" in layer.settings]

    (tmp_path / "old.yaml").write_text("- fractional_mel\n- fractional_mask")
    assert alphas(tmp_path / "old.yaml") == alphas("paper_3_3") == [(-0.2, 0.2), (0, 0.1)]
    fa.load_recipe("fractional").save(tmp_path / "new.yaml")
    usual = [fa.RandomFractionalMel().alpha, fa.RandomFractionalMask().alpha]
    assert alphas(tmp_path / "new.yaml") == alphas("fractional") == usual
