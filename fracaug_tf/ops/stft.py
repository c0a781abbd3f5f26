"""The power spectrogram."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.dft import dft, hann
from fracaug_tf.ops.tensors import (
    Size,
    as_float,
    between_zeros,
    ceil_div,
    dim,
    dims,
    fit_last,
    settled,
    transposed,
)
from fracaug_tf.ops.xla import is_compiling, matmul

# Plain additions are several times faster than XLA's reduction over a short axis.
_MOST_UNROLLED = 8
# With fewer tiles the whole is as fast. With more, it would need fresh pages on every call.
_TILE_VALUES, _FEWEST_TILES = 2**18, 10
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
    period, (count, samples) = tf.maximum(2 * (unpadded - 1), 1), dims(audio)

    def beyond(start: Size) -> tf.Tensor:
        place = (start + tf.range(margin)) % period
        return tf.gather(audio, tf.minimum(place, period - place), axis=1)

    if isinstance(unpadded, int):
        return tf.concat([beyond(-margin), audio, beyond(samples)], axis=1)
    # Gathering every sample is several times slower than sliding the end's margin into place.
    end = between_zeros(beyond(unpadded), samples, samples)
    end = tf.slice(end, [0, samples - unpadded], [count, samples + margin])
    rest = tf.where(tf.range(samples + margin) < unpadded, between_zeros(audio, 0, margin), end)
    return tf.concat([beyond(-margin), settled(rest)], axis=1)


def _native_power(
    signals: tf.Tensor, *, frames: Size, hop: int, lead: int, window: np.ndarray
) -> tf.Tensor:
    """As `Dft.power`."""
    padded = fit_last(signals, (frames - 1) * hop + len(window), before=lead)
    spectra = tf.signal.rfft(tf.signal.frame(padded, len(window), hop) * window.astype(np.float32))
    power = tf.square(tf.math.real(spectra)) + tf.square(tf.math.imag(spectra))
    return tf.transpose(power, [0, 2, 1])


def _matrix_power(
    signals: tf.Tensor, *, frames: Size, hop: int, lead: int, window: np.ndarray
) -> tf.Tensor:
    """`Dft.power`, on a long clip in tiles of time."""
    power = functools.partial(dft(len(window)).power, hop=hop, window=window)
    tiles = frames * len(window) // _TILE_VALUES if isinstance(frames, int) else 0
    if tiles < _FEWEST_TILES or not is_compiling():
        return power(signals, frames=frames, lead=lead)
    size, count = 16 * ceil_div(frames, 16 * tiles), dim(signals, 0)
    tiles, span = ceil_div(frames, size), (size - 1) * hop + len(window)

    @tf.custom_gradient
    def tiled(signals: tf.Tensor) -> tuple[tf.Tensor, Any]:
        padded = fit_last(signals, (tiles - 1) * size * hop + span, before=lead)
        parts = tf.map_fn(
            lambda start: power(tf.slice(padded, [0, start], [count, span]), frames=size, lead=0),
            tf.range(tiles) * size * hop,
            fn_output_signature=tf.float32,
        )
        shape = [count, len(window) // 2 + 1, tiles * size]

        # A loop's own gradient cannot leave XLA.
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.gradients(power(signals, frames=frames, lead=lead), signals, upstream)[0]

        return tf.reshape(transposed(parts, [1, 2, 0, 3]), shape)[..., :frames], gradient

    return tiled(signals)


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
    native_fft: bool = False,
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
        native_fft: Uses the FFT op, which suits a GPU. On a CPU it can deadlock under XLA.

    Returns:
        `(..., frames, fft_length // 2 + 1)`, with `1 + samples // hop_length` frames by default.
    """
    if fft_length % 2:
        raise ValueError(f"fft_length must be even. Received {fft_length}; use {fft_length + 1}.")
    audio = as_float(audio)
    *leading, samples = dims(audio)
    # Only a row whose length is open while tracing is ever padded to a shared size.
    unpadded = samples if unpadded is None or isinstance(samples, int) else unpadded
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
    signals, lead = tf.reshape(audio, [-1, samples]), fft_length // 2
    if padding == "reflect":
        signals, lead = _mirrored(signals, lead, unpadded), 0
    kernel = _native_power if native_fft else _matrix_power
    power = kernel(signals, frames=frames * group, hop=hop_length, lead=lead, window=window)
    bins = fft_length // 2 + 1
    if group > _MOST_UNROLLED:
        power = tf.reduce_sum(tf.reshape(power, [-1, group]), axis=1) / group
    elif group > 1:
        power = tf.add_n(tf.unstack(tf.reshape(power, [-1, group]), axis=1)) / group
    # XLA drops this transposition where the Mel projection undoes it.
    power = tf.transpose(tf.reshape(power, [-1, bins, frames]), [0, 2, 1])
    if uneven and num_frames:
        sounding = 1 + unpadded // hop_length
        bounds = group_bounds(sounding, num_frames, crop_frames)
        power = _group_means(power, bounds, ceil_div(frames, num_frames))
    return tf.reshape(power, [*leading, num_frames or frames, bins])
