"""FIR filtering with a different filter for every example."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.dft import dft, frame_length_for
from fracaug_tf.ops.tensors import ceil_div, dim, dims, fit_last, settled

# Half of this is the filters' length, which resolves edges of 100 Hz.
_DESIGN_SECONDS = 0.064
_KAISER_BETA = 4.8

Response = Callable[[np.ndarray], tf.Tensor]


def convolve(audio: tf.Tensor, taps: tf.Tensor, advance: int = 0) -> tf.Tensor:
    """Convolves `(batch, channels, samples)` with `(batch, taps)`, keeping the shape.

    The first `advance` outputs, at most `taps`, are dropped. Long filters are cut into parts whose
    products are summed before the one inverse transform (partitioned overlap-save).
    """
    batch, channels, samples = dims(audio)
    size = taps.shape[1]
    plan = dft(frame_length_for(2 * min(size, max(2048, min(size / 16, 8192)))))
    hop = plan.length // 2
    parts, frames = math.ceil(size / hop), ceil_div(samples, hop)

    cut = settled(tf.reshape(fit_last(taps, parts * hop), [-1, hop]))
    responses = plan.forward(cut, frames=1, hop=hop)
    responses = tf.reshape(responses, [plan.groups, batch, parts, 2, plan.columns])
    responses = tf.repeat(responses, channels, axis=1)
    signals = settled(tf.reshape(audio, [-1, samples]))
    framing = {"frames": frames + parts - 1, "hop": hop, "lead": parts * hop - advance}
    if parts == 1:
        blocks = plan.up(plan.filtered(plan.down(signals, **framing), responses), hop, plan.length)
    else:
        blocks = plan.inverse(
            _sum_of_parts(plan.forward(signals, **framing), responses), hop, plan.length
        )
    return tf.reshape(blocks, [batch, channels, frames * hop])[..., :samples]


def _sum_of_parts(spectra: tf.Tensor, responses: tf.Tensor) -> tf.Tensor:
    """Each frame times the first part, plus the frame before times the second, and so on."""
    parts, columns = responses.shape[2], responses.shape[4]

    def flat(values: tf.Tensor) -> tf.Tensor:
        return settled(tf.reshape(values, [*dims(values)[:3], 2 * columns]))

    # The complex product as two real ones on whole rows, which is the form that vectorises.
    real = flat(responses[..., :1, :] * np.array([[1], [1]], np.float32))
    imaginary = flat(responses[..., 1:, :] * np.array([[-1], [1]], np.float32))
    terms = [(flat(spectra), real), (flat(tf.reverse(spectra, [3])), imaginary)]
    total = sum(
        frames[:, :, parts - 1 - part : -part or None] * factor[:, :, part, None]
        for part in range(parts)
        for frames, factor in terms
    )
    return tf.reshape(total, [*dims(total)[:3], 2, columns])


def design_resolution_hz(sample_rate: int) -> float:
    """The spacing of the frequencies at which `filter_by` asks for a response."""
    return sample_rate / frame_length_for(_DESIGN_SECONDS * sample_rate)


def filter_by(
    audio: tf.Tensor, response: Response, sample_rate: int, quadrature: bool = False
) -> tf.Tensor:
    """Filters without delay. `response` maps `(points,)` hertz to `(batch, points)` gains.

    With `quadrature`, every component also lags by a quarter cycle (a Hilbert transform).
    """
    plan = dft(frame_length_for(_DESIGN_SECONDS * sample_rate))
    signed = plan.frequencies
    gains = response(np.abs(signed).ravel() * sample_rate)
    gains = tf.transpose(tf.reshape(gains, [dim(gains, 0), *signed.shape]), [1, 0, 2])

    size, centre = plan.length // 2, plan.length // 4
    phase = np.exp(-2j * np.pi * signed.astype(np.float64) * centre)
    if quadrature:
        phase *= -1j * np.sign(signed)
    rotation = np.stack([phase.real, phase.imag], axis=1).astype(np.float32)
    taps = plan.inverse(gains[:, :, None, None] * rotation[:, None, None], 0, size)[:, 0]
    window = np.kaiser(size + 1, _KAISER_BETA)[:size].astype(np.float32)
    return convolve(audio, taps * window, advance=centre)
