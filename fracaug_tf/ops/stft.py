"""The power spectrogram."""

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.dft import dft, hann
from fracaug_tf.ops.tensors import Size, as_float, dims

# Plain additions are several times faster than XLA's reduction over a short axis.
_MOST_UNROLLED = 8


def frames_per_group(samples: Size, hop_length: int, num_frames: int) -> Size:
    """How many frames are averaged into each of `num_frames`."""
    group = (1 + samples // hop_length) // num_frames
    return tf.maximum(group, 1) if tf.is_tensor(group) else max(group, 1)


def power_spectrogram(
    audio: tf.Tensor,
    *,
    fft_length: int = 1024,
    hop_length: int = 256,
    window_length: int | None = None,
    num_frames: int | None = None,
) -> tf.Tensor:
    """Power of centred, zero-padded, Hann-windowed frames.

    Args:
        audio: `(..., samples)`.
        fft_length: Samples per transform; even.
        hop_length: Samples between frames.
        window_length: Samples under the window; `fft_length` by default.
        num_frames: Averages frames in equal groups to give this many and drops the rest. A
            clip with fewer frames is padded with silence.

    Returns:
        `(..., frames, fft_length // 2 + 1)`, with `1 + samples // hop_length` frames by default.
    """
    if fft_length % 2:
        raise ValueError(f"fft_length must be even. Received {fft_length}; use {fft_length + 1}.")
    audio = as_float(audio)
    *leading, samples = dims(audio)
    if num_frames is None:
        frames, group = 1 + samples // hop_length, 1
    else:
        frames, group = num_frames, frames_per_group(samples, hop_length, num_frames)

    spare = fft_length - (window_length or fft_length)
    window = np.pad(hann(fft_length - spare), (spare // 2, spare - spare // 2))
    plan = dft(fft_length)
    spectra = plan.forward(
        tf.reshape(audio, [-1, samples]),
        frames=frames * group,
        hop=hop_length,
        lead=fft_length // 2,
        window=window,
    )
    squares = tf.reshape(tf.square(spectra), [plan.groups, -1, 2 * group, plan.columns])
    if isinstance(group, int) and group <= _MOST_UNROLLED:
        power = tf.add_n(tf.unstack(squares, 2 * group, axis=2)) / group
    else:
        power = tf.reduce_sum(squares, axis=2) / as_float(group)
    shape = [*leading, frames, plan.groups * plan.columns]
    unordered = tf.reshape(tf.transpose(power, [1, 0, 2]), shape)
    ordered = tf.gather(unordered, plan.bin_places, axis=len(shape) - 1)
    if not tf.executing_eagerly():
        ordered.before_ordering = unordered, plan.bin_places
    return ordered


def in_any_order(
    power: tf.Tensor, per_bin: np.ndarray, unused: float
) -> tuple[tf.Tensor, np.ndarray]:
    """A power spectrogram with its bins in whatever order is cheapest, and `per_bin` to match.

    Straight from `power_spectrogram`, that is the order of the DFT, and XLA then drops the
    reordering, a sixth of the work. Its spare places get the value `unused`.
    """
    if not hasattr(power, "before_ordering"):
        return power, per_bin
    unordered, places = power.before_ordering
    reordered = np.full(unordered.shape[-1], unused, per_bin.dtype)
    reordered[places] = per_bin
    return unordered, reordered
