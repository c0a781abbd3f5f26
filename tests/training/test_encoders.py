import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.models.encoders.whisper import WhisperEncoder
from fracaug_tf.studies.protocols import reproduce_edaudio
from tests.helpers import fracaug, noise, run_python, tone


def spectra(audio):
    """What the stand-ins embed: `(..., frames, 33)`, through a variable as real weights are."""
    return tf.math.log(tf.abs(tf.signal.stft(audio, 64, 512)) + 1e-3)


def stand_in(kind, folder):
    """A SavedModel with the published signature of that encoder."""
    module = tf.Module()
    module.scale = tf.Variable(2.0)

    def pooled(audio):
        return module.scale * tf.reduce_mean(spectra(audio), 1)

    def yamnet(waveform):
        return tf.zeros([1, 521]), module.scale * spectra(waveform), tf.zeros([1, 64])

    name, function, shape = {
        "yamnet": ("__call__", yamnet, [None]),
        "trillsson": ("__call__", lambda x: {"embedding": pooled(x)}, [None, None]),
        "perch": ("infer_tf", lambda x: (x[:, :9], pooled(x)), [1, 160000]),
        "images": ("__call__", lambda x: x[:, 0], [None, 96, 64]),
        "reader": (
            "__call__",
            lambda x: pooled(x) + tf.strings.to_number(tf.io.read_file("a")),
            [None, None],
        ),
    }[kind]
    setattr(module, name, tf.function(function, input_signature=[tf.TensorSpec(shape)]))
    tf.saved_model.save(module, str(folder))
    return folder


@pytest.mark.parametrize("kind, rate", [("yamnet", 16000), ("trillsson", 16000), ("perch", 32000)])
def test_a_published_signature_gives_the_mean_of_its_embeddings(kind, rate, tmp_path):
    encoder, audio = fa.load_encoder(stand_in(kind, tmp_path)), noise(2, 160000)
    assert (encoder.sample_rate, encoder.width) == (rate, 33)
    np.testing.assert_allclose(encoder(audio), 2 * np.mean(spectra(audio), 1), atol=1e-4)


@pytest.mark.parametrize(
    "kind, rate, cause",
    [
        ("images", None, r"input is \(None, 96, 64\)"),
        ("reader", None, "op ReadFile"),
        ("perch", 8000, "32000 Hz"),
    ],
)
def test_a_wrong_encoder_is_refused(kind, rate, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        fa.load_encoder(stand_in(kind, tmp_path), sample_rate=rate)


def test_what_does_not_fit_an_encoder_is_refused_before_training(corpus, tones, tmp_path):
    own, whisper = fa.load_encoder(stand_in("yamnet", tmp_path)), WhisperEncoder(8, 1, 2, 80)
    for data, options, cause in [
        (corpus, {"embedding": own, "recipe": "fractional"}, "takes waveforms"),
        (corpus, {"embedding": own, "model": "resnet18"}, "linear_head or"),
        (corpus, {"model": "linear_head"}, "without one"),
        (
            corpus,
            {"embedding": whisper, "recipe": {"features": {"num_mels": 40}, "stages": []}},
            "num_mels=80",
        ),
        (fa.load_corpus(tones, seconds=31), {"embedding": whisper}, "up to 30 s"),
        (corpus, {"embedding": "whisper-tiyn"}, "Did you mean 'whisper-tiny'"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=cause):
            fa.train(data, **options)


def test_without_a_network_the_error_says_what_to_fetch(monkeypatch):
    def unreachable(*_):
        raise ConnectionError

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "hf_hub_download", unreachable)
    with pytest.raises(OSError, match=r"model\.safetensors from .*openai/whisper-base"):
        fa.load_encoder("whisper-base")


@pytest.mark.slow
def test_the_saved_model_holds_a_users_encoder(tones, tmp_path):
    layers = [fa.Spectrogram(256), fa.Mel(8000, 16), keras.layers.Dense(12)]
    keras.Sequential([keras.Input((3000,)), *layers]).save(own := tmp_path / "own.keras")
    done = fa.train(
        tones, fa.RandomGain(), embedding=own, steps=200, validation=True, out=tmp_path / "run"
    )
    own.unlink()
    assert done.metrics["accuracy"] > 0.9 and done.metrics["embedding"] == "own.keras"
    assert (
        fracaug("predict", tmp_path / "run", tones / "low/s0/0.wav").stdout.split("\t")[1] == "low"
    )
    with zipfile.ZipFile(tmp_path / "run/model.keras") as stored:
        assert any(name.endswith("graph.pb") for name in stored.namelist())


@pytest.mark.slow
def test_seeds_share_the_embedded_copies(corpus, tmp_path, monkeypatch):
    encoder, heard = fa.load_encoder(stand_in("trillsson", tmp_path / "own")), []
    call = encoder.call
    monkeypatch.setattr(
        encoder,
        "call",
        lambda x: [
            tf.numpy_function(lambda x: heard.append(len(x)) or True, [x], tf.bool),
            call(x),
        ][1],
    )
    monkeypatch.setattr(
        "fracaug_tf.studies.protocols.edaudio_recipes",
        lambda _: {
            "time_reverse": fa.load_recipe("time_reverse"),
            "warp": fa.load_recipe("fractional"),
        },
    )
    found = reproduce_edaudio(
        corpus, tmp_path / "out", encoder=encoder, folds=[5], seeds=2, epochs=2
    )
    # Two copies of 60 training clips fill four batches.
    assert sum(heard) == len(corpus) + 4 * 32
    assert {run["recipe"]: run["steps"] for run in found.runs} == {"none": 4, "time_reverse": 12}


@pytest.mark.slow
def test_whisper_matches_the_reference_and_trains_predicts_and_exports(tones, tmp_path):
    audio = (
        0.3 * tone(440, 2, 16000) * np.linspace(0, 1, 32000, dtype=np.float32) + noise(32000) / 50
    )
    np.save(tmp_path / "audio.npy", audio)
    run_python(
        """
        import numpy as np, torch, transformers
        reader, audio = transformers.WhisperFeatureExtractor(), np.load("audio.npy")
        features = reader(audio, sampling_rate=16000, max_length=32000).input_features
        encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
        # It insists on 30 s, so its table of positions is cut to the clip.
        encoder.config.max_source_positions = 100
        positions = encoder.embed_positions.weight[:100]
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
        with torch.no_grad():
            states = encoder(torch.tensor(features), output_hidden_states=True).hidden_states[1:]
        np.savez("reference.npz", features=features[0].T, states=np.stack(states))
        """,
        cwd=tmp_path,
    )
    reference, encoder = np.load(tmp_path / "reference.npz"), fa.load_encoder("whisper-tiny")
    layers = fa.load_recipe({"features": encoder.features | {"range_db": 80}, "stages": []})
    mel = layers.build(sample_rate=16000)(audio[None])[:, :-1]
    np.testing.assert_allclose(mel[0], 40 * (reference["features"] - 1), atol=0.01)
    states = encoder.states(reference["features"][None])[1:]
    np.testing.assert_allclose(np.stack(states), reference["states"], atol=2e-3, rtol=1e-3)

    recipe = {"copies": 1, "stages": ["fractional_mel"]}
    assert (
        fa.train(tones, recipe, embedding=encoder, steps=60, out=tmp_path / "run").metrics[
            "accuracy"
        ]
        == 1
    )
    model = fa.load_model(tmp_path / "run")
    assert fa.predict(model, tones / "low/s0/0.wav")[0].label == "low"
    fa.export(model, tmp_path / "m.tflite")
    from ai_edge_litert.interpreter import Interpreter

    found = Interpreter(str(tmp_path / "m.tflite")).get_signature_runner()(audio=audio[None, :8000])
    np.testing.assert_allclose(found["probabilities"], model(audio[None, :8000]), atol=1e-3)
    fa.export(model, tmp_path / "int8.tflite", int8=tones)
    small = Interpreter(str(tmp_path / "int8.tflite")).get_signature_runner()
    np.testing.assert_allclose(
        small(audio=audio[None, :8000])["probabilities"], found["probabilities"], atol=0.05
    )
    assert (tmp_path / "int8.tflite").stat().st_size < (tmp_path / "m.tflite").stat().st_size / 2.5
    assert json.loads((tmp_path / "run/metrics.json").read_text())["model"] == "linear_head"
