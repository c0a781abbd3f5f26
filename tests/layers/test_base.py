"""Inputs, seeds, errors and compilation, which the base classes handle for every layer."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.layers.core import compiling
from tests.helpers import noise, run_python


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: fa.RandomFractionalMel(alpha=(0.2, -0.2)), r"alpha must have its low end first"),
        (lambda: fa.RandomFractionalMel(alpha=3), r"alpha must be .* -0.5 to 0.5. Received 3"),
        (lambda: fa.RandomFractionalMask(alpha=float("nan")), "Received nan"),
        (lambda: fa.RandomGain(probability=1.5), "probability"),
        (lambda: fa.RandomFractionalMel(domain="bin"), "'bins', 'bands'"),
        (lambda: fa.Mel(8000, max_hz=5000), "half the sample rate"),
        (lambda: fa.Spectrogram(1023), "even"),
        (lambda: fa.RandomFrequencyMask(8000, 2500, 3), "must fit in 4000 Hz"),
        (lambda: fa.Compose([fa.Spectrogram(), fa.RandomGain()]), "waveform layers, Spectrogram"),
        (lambda: fa.Compose([fa.Mel(), fa.RandomVTLP()]), "one Mel layer"),
        (lambda: fa.Compose([fa.RandomSpeed(8000), fa.RandomSpeed(16000)]), "one sample_rate"),
        (lambda: fa.OneOf([fa.Mel(num_mels=64), fa.RandomVTLP()]), "same features"),
        (lambda: fa.SomeOf([fa.RandomGain()], 2), "at most the number of layers"),
        (lambda: fa.RandomGain()(np.zeros((44100, 2))), r"audio\[None\]"),
        (lambda: fa.RandomGain()(np.zeros((4, 2, 44100))), "channels last"),
        (lambda: fa.RandomGain()(np.zeros((4, 128, 128))), "looks like a spectrogram"),
        (lambda: fa.Mel()(np.zeros((4, 22050))), "looks like a waveform"),
        (lambda: fa.RandomGain()(np.zeros(99, np.int64)), "8, 16 or 32 bits"),
        (lambda: fa.RandomGain()({"sound": np.zeros(99)}), "the key 'audio'"),
        (lambda: fa.RandomGain().augment(np.zeros(99), 0.5), "seed must be"),
        (lambda: fa.Mel()(np.zeros((4, 513), complex)), r"abs\(x\) \*\* 2"),
        (lambda: fa.RandomMelBackground().augment(np.zeros((9, 9)), 0), "Batch first"),
        (lambda: fa.MixUp().augment({"audio": np.zeros(99), "labels": [1.0, 0]}, 0), "Batch first"),
        (lambda: fa.MixUp().augment({"audio": np.zeros((9, 9)), "labels": 1.0}, 0), "batch first"),
    ],
)
def test_mistakes_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_mapping_the_layer_itself_points_to_map_fn():
    with pytest.raises(TypeError, match="map_fn"):
        tf.data.Dataset.from_tensors((noise(100), 1)).map(fa.RandomGain())


def test_several_inputs_in_a_tuple_point_to_a_dict():
    with pytest.raises(TypeError, match="Put them in a dict"):
        fa.augment_dataset(tf.data.Dataset.from_tensors(((noise(99), 1.0), 1)), fa.RandomGain())


def test_settings_cannot_go_stale():
    with pytest.raises(AttributeError, match="Make a new RandomGain"):
        fa.RandomGain().probability = 0.1


@pytest.mark.parametrize(
    "pcm", [np.int16([16384] * 20), np.int32([2**30] * 20), np.uint8([192] * 20)]
)
def test_integer_pcm_is_scaled(pcm):
    np.testing.assert_array_equal(fa.RandomGain()(pcm), np.full(20, 0.5))


def test_other_shapes_keep_their_form():
    layer = fa.RandomGain(gain_db=20)
    for shape in [(100,), (100, 1), (1, 100), (3, 100, 2)]:
        np.testing.assert_allclose(layer.augment(np.ones(shape), 0), np.full(shape, 10), 1e-6)
    ragged = fa.RandomSegmentRemoval(1000).augment(tf.ragged.constant([[1.0] * 40, [1.0] * 20]), 0)
    assert ragged.row_lengths().numpy().tolist() == [20, 10]


def test_keras_mel_spectrograms_have_time_last():
    mel = keras.layers.MelSpectrogram(num_mel_bins=40, sampling_rate=16000)(noise(2, 16000))

    def layers(axis):
        return fa.Compose([fa.RandomMelWarp(16000, time_axis=axis), fa.SpecAugment(time_axis=axis)])

    expected = tf.transpose(layers(1).augment(tf.transpose(mel, [0, 2, 1]), 0), [0, 2, 1])
    np.testing.assert_allclose(layers(-1).augment(mel, 0), expected, atol=1e-4)


def test_a_seed_repeats_a_stream_and_children_differ():
    ones = np.ones((8, 20))
    runs = [fa.Compose([fa.RandomGain(seed=1)])(ones, training=True) for _ in range(2)]
    np.testing.assert_array_equal(*runs)
    _, drawn = fa.Compose([fa.RandomGain(seed=1), fa.RandomGain(seed=1)]).augment_and_report(
        ones, 0
    )
    assert (drawn["0_RandomGain.gain_db"] != drawn["1_RandomGain.gain_db"]).numpy().all()


def test_two_methods_given_one_seed_choose_their_rows_independently():
    layers = fa.RandomGain(probability=0.5), fa.RandomShift(probability=0.5)
    first, second = (x.augment_and_report(np.ones((2000, 20)), 0)[1]["applied"] for x in layers)
    assert np.mean(first == second) == pytest.approx(0.5, abs=0.05)


def test_composers_decide_per_example():
    doubling = [fa.RandomGain(20 * np.log10(factor)) for factor in (2, 3, 5)]

    def shares(layer):
        products = np.rint(layer.augment(np.ones((20000, 10)), 0)[:, 0])
        values, counts = np.unique(products, return_counts=True)
        return dict(zip(values, counts / 20000, strict=True))

    assert shares(fa.OneOf(doubling)) == pytest.approx({2: 1 / 3, 3: 1 / 3, 5: 1 / 3}, abs=0.03)
    assert shares(fa.SomeOf(doubling, 2)) == pytest.approx(
        {6: 1 / 3, 10: 1 / 3, 15: 1 / 3}, abs=0.03
    )
    assert shares(fa.Compose(doubling, probability=0.2)) == pytest.approx(
        {1: 0.8, 30: 0.2}, abs=0.03
    )


def test_alternative_mel_layers_each_serve_their_rows():
    power, choices = (
        noise(40, 3, 513) ** 2,
        [fa.RandomFractionalMel(alpha=0.2), fa.RandomVTLP(factor=1.2)],
    )
    result = fa.OneOf(choices).augment(power, 0).numpy()
    matches = [np.isclose(result, x.augment(power, 0), atol=1e-3).all(axis=(1, 2)) for x in choices]
    assert (matches[0] ^ matches[1]).all() and 8 < matches[0].sum() < 32


def test_chunks_and_gpu_style_whole_batches_agree(monkeypatch):
    def run():
        layers = [
            fa.RandomEqualizer(22050, probability=0.5),
            fa.Spectrogram(),
            fa.RandomFractionalMel(),
        ]
        return fa.Compose(layers).augment(noise(5, 66150), 3)

    chunked = run()
    monkeypatch.setattr("fracaug_tf.layers.core.tracing.runs_on_gpu", lambda: True)
    np.testing.assert_allclose(run(), chunked, atol=1e-3)


def test_unchosen_rows_are_not_worked_on():
    calls = tf.Variable(0)

    def count(batch, parameters):
        calls.assign_add(1)
        return {"audio": batch["audio"] + 1}

    chosen, batch = tf.range(10) % 5 == 0, {"audio": tf.zeros([10, 1, 4])}
    result = tf.function(lambda: compiling.on_chosen_rows(chosen, count, batch, {}))()
    assert int(calls) == 2 and (result["audio"][:, 0, 0].numpy() == chosen.numpy()).all()


def test_many_lengths_share_few_traces_and_shapes():
    traced = []

    class Probe(fa.RandomGain):
        def transform(self, batch, parameters):
            traced.append(1)
            return {
                "audio": tf.zeros_like(batch["audio"])
                + tf.cast(tf.shape(batch["audio"])[2], tf.float32)
            }

    probe = Probe()
    compiled_sizes = {float(probe.augment(np.ones(n, "f"), 0)[0]) for n in range(8000, 16000, 8)}
    assert len(traced) <= 2 and compiled_sizes == {8000, 16384}
    # A length that carries much of the work is no longer padded.
    assert float(probe.augment(np.ones((1200, 9000), "f"), 0)[0, 0]) == 9000


def test_padding_to_a_shared_size_keeps_the_frame_groups():
    layer = fa.Spectrogram(256, 64, num_frames=16)
    for samples in range(1500, 3300, 200):
        audio = noise(samples)
        np.testing.assert_allclose(
            layer(audio), fa.ops.power_spectrogram(audio, **layer.settings), 1e-3, 1e-5
        )


def test_fit_augments_and_evaluate_does_not():
    model = keras.Sequential(
        [
            keras.Input((20,)),
            fa.RandomGain(gain_db=20),
            keras.layers.Dense(1, kernel_initializer="ones"),
        ]
    )
    for compiled in (False, True):
        model.compile(keras.optimizers.SGD(0.0), "mae", jit_compile=compiled)
        x, y = np.ones((4, 20)), np.zeros(4)
        assert model.fit(x, y, verbose=0).history["loss"] == pytest.approx([200])
        assert model.evaluate(x, y, verbose=0) == pytest.approx(20)


def test_an_export_of_a_keras_pipeline_does_not_augment(tmp_path):
    model = keras.Sequential([keras.Input((20,)), keras.layers.Pipeline([fa.RandomGain(20)])])
    model.export(str(tmp_path))
    np.testing.assert_array_equal(tf.saved_model.load(str(tmp_path)).serve(tf.ones((1, 20))), 1)


def test_gradients_pass_through_the_features():
    audio = tf.Variable(noise(2, 3000))
    layer = fa.Compose(
        [fa.Spectrogram(256), fa.RandomFractionalMel(8000, 16), fa.RandomFractionalMask(0)]
    )
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(layer.augment(audio, 0))
    # Scaling the audio by 1 + e adds 20 e / ln 10 dB to each of the values.
    along_audio = tf.reduce_sum(tape.gradient(total, audio) * audio)
    assert float(along_audio) == pytest.approx(2 * 47 * 16 * 20 / np.log(10), rel=1e-3)


def test_a_copied_layer_works_alike():
    layer = fa.Compose([fa.RandomGain(), fa.Spectrogram(64)])
    expected = layer.augment(noise(500), 1)
    np.testing.assert_array_equal(copy.deepcopy(layer).augment(noise(500), 1), expected)


@pytest.mark.slow
def test_mirrored_replicas_draw_differently():
    run_python(
        """
        import tensorflow as tf
        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        import keras, numpy as np, fracaug_tf as fa
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        with strategy.scope():
            layer = fa.Compose([fa.RandomGain(seed=0)])
            model = keras.Sequential([keras.Input((20,)), layer, keras.layers.Dense(1)])
            model.compile("sgd", "mse")
        step = tf.function(lambda: strategy.run(lambda: layer(tf.ones((1, 20)), training=True)))
        gains = [float(x[0, 0]) for _ in range(3) for x in step().values]
        assert len(set(gains)) == 6, gains
        assert np.isfinite(model.fit(np.ones((8, 20)), np.ones(8), verbose=0).history["loss"][0])
        """
    )
