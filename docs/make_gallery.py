"""Draws docs/gallery.md and the README's picture from generated sound."""

import inspect
from pathlib import Path

import numpy as np
from PIL import Image

import fracaug_tf as fa
from fracaug_tf import plots
from fracaug_tf.data.builtin import SAMPLE_RATE, generate_call
from fracaug_tf.layers.composers import Composer
from fracaug_tf.layers.core.recordings import BankLayer
from fracaug_tf.offline.preview import before_and_after

DOCS = Path(__file__).parent
# Stronger than the defaults, where those would be hard to see.
SETTINGS = {
    "pitch_shift": {"semitones": 7},
    "time_stretch": {"rate": 0.6},
    "speed": {"rate": 1.6},
    "frequency_swap": {"width_hz": 1500, "max_hz": 3600},
    "gain": {"gain_db": -15},
    "shift": {"fraction": 0.2},
    "background_noise": {"snr_db": 0},
    "colored_noise": {"snr_db": 0, "db_per_octave": -3},
    "equalizer": {"gain_db": [-25, 25]},
    "segment_swap": {"coverage": 0.8, "interval_seconds": 0.5},
    "fractional_mel": {"alpha": 0.2},
    "mel_warp": {"alpha": 0.2},
    "fractional_mask": {"alpha": 0.03},
    "vtlp": {"factor": 0.75},
    "mel_gain": {"drift_db": [-30, 30]},
    "mel_background": {"snr_db": 5},
    "mel_equalizer": {"gain_db": [-25, 25]},
    "mel_noise": {"snr_db": 0},
    "mel_mix_style": {"share": 1},
    "mel_tempo": {"rate": 0.7},
    "mel_crop": {"fraction": 0.3},
    "mixup": {"alpha": 50},
    "filter": {"kind": "telephone"},
    "air_absorption": {"distance_m": 800},
    "reverb": {"decay_seconds": 1.5, "distance_m": 4},
    "clipping": {"threshold_db": -15},
    "quantization": {"bits": 3},
    "aliasing": {"factor": 5},
    "codec": {"kbps": 8},
    "compression": {"threshold_db": -25},
    "loudness": {"level_db": -35},
    "clicks": {"below_peak_db": -6},
    "crop": {"seconds": 1.5},
    "trim": {"silence_db": 10, "fraction": 0.15},
    "channels": {"mode": "drop"},
}


def phrase(kinds, speaker):
    return np.concatenate([generate_call(kind, speaker, 0) for kind in kinds])


def save(figure, name):
    plots.save(figure, path := DOCS / "images" / f"{name}.png")
    Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


def bank_for(name):
    if name == "impulse_response":
        decay = np.random.RandomState(0).randn(SAMPLE_RATE) * np.exp(-np.arange(SAMPLE_RATE) / 3000)
        return fa.Bank([decay], SAMPLE_RATE)
    others = [fa.Recording(phrase(["pulsing", "steady", "breathy"], n), 0, n, n) for n in (1, 2)]
    return fa.Bank(others, SAMPLE_RATE, [] if name == "background_noise" else ["calls"])


def left_and_right(layer, audio):
    changed = layer.augment(audio.T[None], 1).numpy()[0].T
    images = fa.Recipe().build(sample_rate=SAMPLE_RATE).infer(changed).numpy()
    band_hz = fa.Mel(SAMPLE_RATE, images.shape[2]).scale(513).edge_hz[1:-1]
    return plots.before_and_after(("left", "right"), list(images), 3, band_hz, list(changed))


def main():
    audio = np.stack([phrase(["rising", "warbling", "falling"], 9), phrase(["steady"] * 3, 2)])
    page = [
        "# Gallery",
        "Every method on three generated calls, drawn by `make docs`. Settings are shown where "
        "they are\nstronger than the defaults.",
    ]
    for name, layer_class in sorted(fa.LAYERS.items()):
        if not layer_class.is_random or issubclass(layer_class, Composer):
            continue
        recipe = fa.load_recipe({"stages": [{name: SETTINGS.get(name, {}) | {"probability": 1}}]})
        features = layer_class.mixes_examples or not recipe.is_waveform
        layer = recipe.build(sample_rate=SAMPLE_RATE, features=features, banks=False)
        if issubclass(layer_class, BankLayer):
            layer.layers[0].attach(bank_for(name))
        labels = np.eye(2) if layer_class.mixes_examples else np.zeros(2, int)
        fields = {"audio": audio, "labels": labels, "speakers": np.zeros(2, int)}
        if name == "channels":
            save(left_and_right(layer, audio), name)
        else:
            save(before_and_after(layer, fields, SAMPLE_RATE, name, seed=1)[0], name)
        summary = inspect.getdoc(layer_class).splitlines()[0].split(" Default")[0]
        shown = "".join(f" `{key}={value}`" for key, value in SETTINGS.get(name, {}).items())
        page += [f"## {layer_class.__name__}", summary + shown, f"![{name}](images/{name}.png)"]
    (DOCS / "gallery.md").write_text("\n\n".join(page) + "\n", encoding="utf-8")

    power = fa.Spectrogram(1024, 128)(audio[0, : SAMPLE_RATE * 2])
    images = {"log-Mel": fa.Mel(SAMPLE_RATE)(power)}
    for alpha in (-0.2, 0.2):
        images[f"warped, alpha {alpha}"] = fa.RandomFractionalMel(SAMPLE_RATE, alpha=alpha).augment(
            power, 0
        )
    images["masked, alpha 0.03"] = fa.ops.fractional_mask(images["log-Mel"], 0.03)
    band_hz = fa.Mel(SAMPLE_RATE).scale(513).edge_hz[1:-1]
    figure = plots.before_and_after(list(images), [x.numpy() for x in images.values()], 2, band_hz)
    figure.set_size_inches(12, 2.4)
    save(figure, "fractional")


if __name__ == "__main__":
    main()
