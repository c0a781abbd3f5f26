"""The power spectrogram."""

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.dft import dft, hann
from fracaug_tf.ops.tensors import Size, as_float, ceil_div, dims, settled
from fracaug_tf.ops.xla import matmul

# Plain additions are several times faster than XLA's reduction over a short axis.
_MOST_UNROLLED = 8
# The paper's 259 frames become 128 pairs.
MOST_DROPPED_FRAMES = 3


def group_bounds(frames: Size, num_frames: int, crop_frames: bool) -> tf.Tensor:
    """Where each of `num_frames` groups of frames begins, and where the last one ends."""
    equal = tf.maximum(frames // num_frames, 1) * num_frames
    used = equal if crop_frames else tf.where(frames - equal > MOST_DROPPED_FRAMES, frames, equal)
    bounds = tf.range(num_frames + 1, dtype=tf.int64) * tf.cast(used, tf.int64) // num_frames
    return tf.cast(bounds, tf.int32)


def _group_means(power: tf.Tensor, bounds: tf.Tensor, largest: Size) -> tf.Tensor:
    """Averages the middle axis of `power` between `bounds`, at most `largest` apart."""
    sizes, step = (bounds[1:] - bounds[:-1])[:, None], tf.range(largest)
    members = tf.gather(settled(power), bounds[:-1, None] + tf.minimum(step, sizes - 1), axis=1)
    weights = (as_float(step < sizes) / as_float(sizes))[:, None]
    # As a product this is several times faster than XLA's reduction over a short axis.
    weights = tf.broadcast_to(weights, [*dims(members)[:2], 1, largest])
    return matmul(weights, settled(members))[:, :, 0]


def _mirrored(audio: tf.Tensor, margin: int, unpadded: Size) -> tf.Tensor:
    """`(signals, samples)` with a `margin` at each end, mirrored about the outermost samples."""
    period = tf.maximum(2 * (unpadded - 1), 1)
    place = (tf.range(dims(audio)[1] + 2 * margin) - margin) % period
    return settled(tf.gather(audio, tf.minimum(place, period - place), axis=1))


def power_spectrogram(
    audio: tf.Tensor,
    *,
    fft_length: int = 1024,
    hop_length: int = 256,
    window_length: int | None = None,
    num_frames: int | None = None,
    crop_frames: bool = False,
    padding: str = "zeros",
    unpadded: tf.Tensor | None = None,
) -> tf.Tensor:
    """Power of centred, Hann-windowed frames.

    Args:
        audio: `(..., samples)`.
        fft_length: Samples per transform; even.
        hop_length: Samples between frames.
        window_length: Samples under the window; `fft_length` by default.
        num_frames: Averages frames in groups to give this many. At most three are dropped, to
            make the groups equal. A clip with fewer frames is padded with silence.
        crop_frames: Keeps the groups equal, however many frames that drops from the end.
        padding: What lies beyond the ends: `"zeros"`, or their mirror image with `"reflect"`.
        unpadded: The samples to share among the groups, where the rest is padding.

    Returns:
        `(..., frames, fft_length // 2 + 1)`, with `1 + samples // hop_length` frames by default.
    """
    if fft_length % 2:
        raise ValueError(f"fft_length must be even. Received {fft_length}; use {fft_length + 1}.")
    audio = as_float(audio)
    *leading, samples = dims(audio)
    frames, group, uneven = 1 + samples // hop_length, 1, False
    if num_frames is not None:
        known = isinstance(frames, int)
        uneven = not known or (
            not crop_frames and frames > num_frames and frames % num_frames > MOST_DROPPED_FRAMES
        )
        if not uneven:
            frames, group = num_frames, max(frames // num_frames, 1)
        elif not known:
            frames = tf.maximum(frames, num_frames)

    spare = fft_length - (window_length or fft_length)
    window = np.pad(hann(fft_length - spare), (spare // 2, spare - spare // 2))
    plan = dft(fft_length)
    signals, lead = tf.reshape(audio, [-1, samples]), fft_length // 2
    if padding == "reflect":
        signals, lead = _mirrored(signals, lead, samples if unpadded is None else unpadded), 0
    spectra = plan.forward(
        signals,
        frames=frames * group,
        hop=hop_length,
        lead=lead,
        window=window,
    )
    squares = tf.reshape(tf.square(spectra), [plan.groups, -1, 2 * group, plan.columns])
    if group <= _MOST_UNROLLED:
        power = tf.add_n(tf.unstack(squares, 2 * group, axis=2)) / group
    else:
        power = tf.reduce_sum(squares, axis=2) / group
    places = plan.groups * plan.columns
    power = tf.reshape(tf.transpose(power, [1, 0, 2]), [-1, frames, places])
    if uneven and num_frames:
        sounding = 1 + (samples if unpadded is None else unpadded) // hop_length
        bounds = group_bounds(sounding, num_frames, crop_frames)
        power = _group_means(power, bounds, ceil_div(frames, num_frames))
    unordered = tf.reshape(power, [*leading, num_frames or frames, places])
    return tf.gather(unordered, plan.bin_places, axis=len(leading) + 1)


def in_any_order(
    power: tf.Tensor, per_bin: np.ndarray, unused: float
) -> tuple[tf.Tensor, np.ndarray]:
    """A power spectrogram with its bins in whatever order is cheapest, and `per_bin` to match.

    Straight from `power_spectrogram`, that is the order of the DFT, and XLA then drops the
    reordering, a sixth of the work. Its spare places get the value `unused`.
    """
    if not (tf.is_symbolic_tensor(power) and power.op.type == "GatherV2"):
        return power, per_bin
    unordered, *indexing = power.op.inputs
    places, axis = map(tf.get_static_value, indexing)
    reorders = np.shape(places) == np.unique(places).shape == per_bin.shape
    if not (reorders and axis == power.shape.rank - 1 and unordered.shape[-1]):
        return power, per_bin
    reordered = np.full(unordered.shape[-1], unused, per_bin.dtype)
    reordered[places] = per_bin
    return unordered, reordered
